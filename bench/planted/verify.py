"""Checks each fault against its witness."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from bench.planted import backend, faults, log
from bench.planted.faults import Fault, InternalError


@contextmanager
def planting(name: str, only: list[str] | None = None) -> Iterator[Path]:
    """Switches a set on, or only some of it, and gives a new log."""
    with tempfile.NamedTemporaryFile() as file, mock.patch.dict(os.environ):
        os.environ.pop(faults.ONLY, None)
        os.environ.update({faults.SET: name, log.FILE: file.name})
        if only is not None:
            os.environ[faults.ONLY] = " ".join(only)
        yield Path(file.name)


def problem(name: str, fault: Fault) -> str | None:
    """What is wrong with a fault of this set, in words that do not describe the fault."""
    if fault.program is None:
        return "it has no witness"
    expected = _run(fault, lambda function, **_: function)
    compile = partial(torch.compile, backend=backend.compile)
    with planting(name, only=[]) as path:
        if not _agree(_run(fault, compile), expected):
            return "its witness goes wrong with no fault on"
        if not log.labels(log.read(path), "ran"):
            return "its witness compiles nothing"
    with planting(name) as path:
        try:
            is_right = _agree(_run(fault, compile), expected)
        except InternalError:
            is_right = False
        events = log.read(path)
    if failed := log.labels(events, "error"):
        return f"its witness makes the code of {sorted(failed)} fail"
    if (reached := log.labels(events, "reached")) != {fault.label}:
        return f"its witness reaches {sorted(reached)}"
    return "its witness gives the right result" if is_right else None


def _run(fault: Fault, compile: Any) -> Any:
    torch.compiler.reset()
    torch.manual_seed(0)
    return fault.program(compile)


def _agree(actual: Any, expected: Any) -> bool:
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True)
    except AssertionError:
        return False
    return True
