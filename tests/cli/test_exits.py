"""Status 1 is for a fault in the library alone."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import neuri
from neuri.store import Status, Store

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(neuri.__file__).parents[1])}
_PATCHED = """import runpy, sys, typer, neuri.store
def fail(*_):
    print("a line")
    raise {error}
neuri.store.Store = fail
{before}
sys.argv[1:] = ["status", "."]
runpy.run_module("neuri")"""


def python(*arguments, **streams):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=ENVIRONMENT, text=True, timeout=300, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("arguments", [["findings"], ["status", "--json"], ["findings", "--help"]])
def test_a_closed_pipe_is_no_error(tmp_path, closed_pipe, arguments):
    with Store(tmp_path, write=True) as store:
        store.commit(Status())
    done = python("-m", "neuri", *arguments, tmp_path, stdout=closed_pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("error", "before", "status"),
    [
        ("typer.Exit(1)", "", 1),
        ("neuri.errors.UserError()", "", 2),
        ("EOFError", "", 3),
        ("BrokenPipeError(32, 'to a worker')", "", 3),
        ("SystemExit('from a package')", "", 3),
        ("KeyboardInterrupt", "", 130),
        ("None", "sys.modules['rich.console'] = None", 2),
    ],
)
def test_each_ending_keeps_its_status_when_nobody_reads(closed_pipe, error, before, status):
    script = _PATCHED.format(error=error, before=before)
    assert python("-c", script, stdout=closed_pipe, stderr=closed_pipe).returncode == status
