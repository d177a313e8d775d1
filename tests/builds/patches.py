"""A small library of custom operators for PyTorch, built with each kind of instrumentation."""

import functools
import importlib.util
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
KINDS = {
    "plain": "g++",
    "trace-pc": "g++ -fsanitize-coverage=trace-pc",
    "trace-pc-guard": "clang++ -fsanitize-coverage=trace-pc-guard",
    "inline-8bit-counters": "clang++ -fsanitize-coverage=inline-8bit-counters,pc-table",
    "asan": "clang++ -fsanitize=address -fsanitize-coverage=inline-8bit-counters,pc-table",
    "ubsan": "g++ -fsanitize=undefined",
    "gcov": "g++ --coverage",
    "llvm": "clang++ -fprofile-instr-generate -fcoverage-mapping",
}
_READERS = {"gcov": ["gcov"], "llvm": ["llvm-cov", "llvm-profdata"]}


def graph(shape="3, 4, 7", arguments="3, 1, 0, 1", operator="unfold"):
    call = f"torch.ops.patches.{operator}(x, {arguments})"
    return f"neuri-graph 1 torch\ninput x: float32[{shape}]\ny = {call}\nreturn y\n"


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="neuri-patches-")


def torch_folder():
    spec = importlib.util.find_spec("torch")
    if spec is None:
        pytest.skip("torch is not installed")
    return Path(spec.origin).parent


def _compile(compiler, source, output):
    options = ["-std=c++20", "-fPIC", f"-I{torch_folder() / 'include'}", "-c"]
    subprocess.run([*compiler, *options, HERE / source, "-o", output], check=True)
    return output


@functools.cache
def _operators():
    return _compile(["g++"], "operators.cpp", Path(_scratch().name, "operators.o"))


def require(kind):
    for tool in ("g++", KINDS[kind].split()[0], *_READERS.get(kind, ())):
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed; .ci/run installs clang and llvm from Debian")


@functools.cache
def built(kind, *flags, operators=True):
    """Without `operators`, it has the kernels alone, and needs no PyTorch to be loaded."""
    require(kind)
    compiler = [*KINDS[kind].split(), "-O1", *flags]
    folder = Path(tempfile.mkdtemp(dir=_scratch().name))
    inputs = [_compile(compiler, "kernels.cpp", folder / "kernels.o")]
    if operators:
        home = torch_folder() / "lib"
        inputs += [_operators(), f"-L{home}", f"-Wl,-rpath,{home}", "-lc10", "-ltorch_cpu"]
    subprocess.run([*compiler, "-shared", *inputs, "-o", folder / "libpatches.so"], check=True)
    return folder / "libpatches.so"
