import os
import subprocess
import sys

import pytest

from neuri.coverage import Numbering
from neuri.coverage.build import build_of
from neuri.process.watched import watching
from tests.builds import patches
from tests.coverage.sample import needs_traps

SCRIPTS = patches.HERE.parents[1] / "scripts"


@needs_traps
@pytest.mark.parametrize(
    ("coverage", "sanitize", "option"),
    [
        ("guard,llvm", "", "trace-pc-guard"),
        ("trace-pc", "address", "trace-pc"),
        ("counters", "address,undefined", "inline-8bit-counters"),
    ],
)
def test_the_flags_give_a_library_that_is_detected_and_loads(coverage, sanitize, option, tmp_path):
    patches.require(option)
    build = '. "$0" && $CXX $CXXFLAGS -std=c++20 -fPIC -I"$1" -c "$2" && $CXX -shared *.o $LDFLAGS'
    inputs = [
        SCRIPTS / "flags.sh",
        patches.torch_folder() / "include",
        patches.HERE / "kernels.cpp",
    ]
    choices = {"COVERAGE": coverage, "SANITIZE": sanitize, "XDG_CACHE_HOME": f"{tmp_path}/cache"}
    subprocess.run(
        ["bash", "-c", build, *inputs], cwd=tmp_path, env=os.environ | choices, check=True
    )
    file = tmp_path / "a.out"
    assert Numbering.of([file]).instrumented() == {"a.out": option}
    assert build_of(file).relocates_counters == ("llvm" in coverage)
    with watching([file] if sanitize else []):
        load = [sys.executable, "-c", f"import ctypes, os; ctypes.CDLL({str(file)!r}); os._exit(0)"]
        subprocess.run(load, check=True)


@pytest.mark.parametrize("script", ["build-pytorch.sh", "build-tensorflow.sh"])
def test_a_folder_that_is_no_checkout_is_refused(script, tmp_path):
    done = subprocess.run([SCRIPTS / script, tmp_path, tmp_path], capture_output=True, text=True)
    assert done.returncode == 2 and "is not a checkout" in done.stderr
