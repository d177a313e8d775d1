import os
import shutil
import signal
import sys

import pytest

from neuri.coverage import Numbering
from neuri.coverage.instrument import instrument
from neuri.errors import UserError
from neuri.measure.cover.command import measure_command
from tests.coverage.sample import compiled, needs_traps
from tests.measure.cover.toy import install_toy, marked

pytestmark = needs_traps

NEGATIVE = "import toy; toy.native.call_sign(-1)"


def measure(numbering, code, *flags):
    return measure_command(numbering, [sys.executable, *flags, "-c", code])


def test_what_runs_after_the_import_counts(numbering):
    result = measure(numbering, f"import importlib.util as u; u.find_spec('toy'); {NEGATIVE}")
    assert marked(numbering, result.sites) == {"sign", "negative"}
    assert (result.exit_status, result.problems) == (0, [])


def test_children_count_and_a_crash_loses_nothing(numbering):
    code = f"""import os, subprocess, sys
subprocess.run([sys.executable, "-c", {NEGATIVE!r}], check=True)
import toy
toy.native.call_sign(0)
os.kill(os.getpid(), 9)"""
    result = measure(numbering, code)
    assert marked(numbering, result.sites) == {"sign", "negative", "not_negative", "zero"}
    assert result.exit_status == -signal.SIGKILL


def test_python_arcs_count_in_any_process_but_not_during_an_import(toy, numbering):
    folder = toy.file.parents[1] / "compiler"
    folder.mkdir()
    source = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n\n\nsign(1)\n"
    (folder / "__init__.py").write_text(source)
    code = """import os, toy.compiler
if os.fork() == 0:
    toy.compiler.sign(-1)
    os.kill(os.getpid(), 9)
os.wait()
toy.native.call_sign(-1)"""
    _, arcs, first = instrument(folder / "__init__.py")
    for native, sites in ((numbering, 2), (Numbering.of([]), 0)):
        result = measure_command(native, [sys.executable, "-c", code], python_folders=[folder])
        taken = result.sites[sites:] - native.native_sites - first
        assert {arcs[each] for each in taken} == {(-1, 2), (2, 3)}
        assert result.curve[-1].sites == 2


def test_a_file_that_is_loaded_after_the_import_counts(toy):
    late = shutil.copy(compiled(), toy.file.with_name("late.so"))
    numbering = Numbering.of([late, toy.file])
    result = measure(numbering, f"import toy, ctypes; ctypes.CDLL({str(late)!r}).call_sign(-1)")
    assert marked(numbering, result.sites) == {"sign", "negative"}


def test_the_environments_own_sitecustomize_still_runs(numbering, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.own = 7")
    result = measure(numbering, f"{NEGATIVE}; import sys; sys.exit(sys.own)")
    assert (result.exit_status, len(result.sites)) == (7, 2)


def test_the_command_may_use_neuri_too(numbering):
    assert measure(numbering, f"{NEGATIVE}; import neuri.coverage").exit_status == 0


def test_another_copy_of_the_library_is_measured_and_another_build_is_not(
    numbering, tmp_path, monkeypatch
):
    other = install_toy(tmp_path / "elsewhere")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "elsewhere"))
    assert marked(numbering, measure(numbering, NEGATIVE).sites) == {"sign", "negative"}
    other.file.write_bytes(compiled("-O0").read_bytes())
    with pytest.raises(UserError, match="differs"):
        measure(numbering, NEGATIVE)


def test_a_replaced_handler_is_reported(numbering):
    code = f"{NEGATIVE}; import signal; signal.signal(signal.SIGTRAP, print)"
    assert measure(numbering, code).problems == ["the command replaced the SIGTRAP handler"]


@pytest.mark.parametrize(("code", "flags"), [("pass", []), (NEGATIVE, ["-S"])])
def test_a_command_that_was_never_measured_is_an_error(numbering, code, flags):
    with pytest.raises(UserError, match="never imported toy"):
        measure(numbering, code, *flags)


def test_a_missing_program_or_map_is_an_error(numbering, tmp_path):
    with pytest.raises(UserError, match="cannot run"):
        measure_command(numbering, [os.fspath(tmp_path / "absent")])
    with pytest.raises(UserError, match="unavailable"):
        measure(Numbering.of([tmp_path / "absent.so"]), "pass")
