"""Runs a finding's script under another Python, to see whether that build has the fault."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from neuri.errors import UserError
from neuri.oracle.verdict import DEATHS, WRONG_RESULTS, Kind
from neuri.process import Death, DeathKind, Server
from neuri.stages.stage import HANG_SECONDS
from neuri.triage import scripts

# A crash is tried several times, since corrupted memory does not end every run.
CRASH_RUNS = 3
_SECONDS = 2 * HANG_SECONDS  # A new build first compiles its headers.
_VERSION = """import importlib.metadata as metadata, sys
print(metadata.version(metadata.packages_distributions()[sys.argv[1]][0]))"""
_MODULES = {"tf": "tensorflow"}
_ERROR = re.compile(r"^([\w.]*(?:Error|Exception|Failed|Unsupported))\b:? ?(.*)", re.MULTILINE)
# The script could not get as far as the fault.
_LACKS = re.compile(r"ModuleNotFoundError|ImportError|has no attribute|does not exist")


@dataclass(frozen=True)
class Answer:
    has_it: bool | None  # None if the run tells nothing.
    remark: str = ""


def version(python: Path, library: str) -> str | None:
    """Of the library in that Python's environment. None if it is not installed there."""
    command = [os.path.abspath(python), "-c", _VERSION, _MODULES.get(library, library)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except OSError as error:
        raise UserError(f"cannot run {python}: {error.strerror}") from error
    if done.returncode and "KeyError" not in done.stderr:
        raise UserError(f"{python} is no Python of version 3.10 or later")
    return None if done.returncode else done.stdout.strip()


def run(
    python: Path, script: Path, kind: Kind, environment: dict[str, str]
) -> tuple[int, str] | Death:
    """In a worker with limits and a scratch folder. A crash may not show in every run."""
    with Server(scripts.preload, (), env=environment) as server:
        for _ in range(CRASH_RUNS if kind is Kind.CRASH else 1):
            job = script.resolve(), environment, str(python)
            ending = server.run(scripts.in_new_interpreter, *job, seconds=_SECONDS)
            if isinstance(ending, Death) or ending[0] != 0:
                break
    return ending


def answer(kind: Kind, signature: str, is_plain: bool, ending: tuple[int, str] | Death) -> Answer:
    """`is_plain` means that the plain eager run is what fails."""
    if isinstance(ending, Death):
        is_same = kind is (Kind.HANG if ending.kind is DeathKind.HANG else Kind.MEMORY)
        return Answer(True) if is_same else Answer(None, f"the script ended with a {ending.kind}")
    status, errors = ending
    if status == 0:
        return Answer(False)
    raised = _ERROR.findall(errors)
    if status < 0 or not raised:
        return Answer(True) if kind in DEATHS else Answer(None, f"the script died ({status})")
    name, message = raised[-1]
    last = f"{name}: {message}"[:200]
    if kind in WRONG_RESULTS:
        frames = re.findall(r'^  File "(.*?)"', errors, re.MULTILINE)
        by_comparison = frames and re.search(r"repro\.py$|testing|gradcheck", frames[-1])
        if by_comparison and name.endswith(("AssertionError", "GradcheckError")):
            return Answer(True)
    elif _is_same_error(kind, signature, errors):
        return Answer(True)
    elif is_plain and not _LACKS.search(last):  # The usual fix is an ordinary error.
        return Answer(False, f"it now raises {last}")
    return Answer(None, f"the script raises {last}")


def _is_same_error(kind: Kind, signature: str, errors: str) -> bool:
    if kind in DEATHS:
        return "MemoryError" in errors or "Timeout" in errors or "died with" in errors
    if named := re.search(r"(\w+(?:Error|Exception)|Unsupported):(.*)", signature):
        # A signature has `N`, `T` and `_` for what varies, and may end inside a word.
        words = re.findall(r"\b[a-z]{4,}\b(?!$)", named[2])
        return named[1] in errors and all(word in errors for word in words)
    return kind is Kind.ASSERTION and bool(re.search("INTERNAL ASSERT|InternalError|CHECK", errors))
