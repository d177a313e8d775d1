"""The operators that watched files register with a framework, which graphs may then call."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from neuri.errors import UserError
from neuri.graph.program import Node, Program
from neuri.graph.uses import arguments_of
from neuri.process import sanitizers
from neuri.process.watched import imports_of, is_module, watched_files

_VERSION = 1  # Raise it to discard the cached lists of operators.
_LOADING_SECONDS = 600
# The script ends with `os._exit`, so that a build with gcov writes no counters.
_LISTING = """import json, os, pathlib, pkgutil, sys
lister, file, answer, *sys.path[:] = sys.argv[1:]
pathlib.Path(answer).write_text(json.dumps(pkgutil.resolve_name(lister)(file)))
os._exit(0)"""


class CustomOperators(NamedTuple):
    framework: str
    linked: tuple[str, ...]  # A file is loaded only if it links to a library with such a prefix.
    # Imports the framework, loads a file, and gives each of its APIs with its allow-list line.
    lister: Callable[[str], dict[str, str]]
    takes_modules: bool = False  # A Python module can define its operators.

    def operators(self, watched: tuple[Path, ...] | None = None) -> dict[str, str]:
        return _of_files(self, watched_files() if watched is None else watched)

    def files(self, program: Program | None = None) -> dict[str, list[str]]:
        """Each file to load, with its APIs: all of them, or those that the program calls."""
        called = {node.api for node in program.nodes} if program else self.operators().keys()
        own = {str(file): sorted(_of_file(self, file).keys() & called) for file in watched_files()}
        return {file: apis for file, apis in own.items() if apis}

    def refusal(self, node: Node) -> str | None:
        """Nobody has vetted these operators, so a string may be a word, but no path or host."""
        if node.api in self.operators():
            for each in arguments_of(node):
                if isinstance(each, str) and not re.fullmatch(r"[\w-]*", each):
                    return "the strings of a custom operator must be single words"
        return None


@cache
def _of_files(custom: CustomOperators, files: tuple[Path, ...]) -> dict[str, str]:
    return {api: line for file in files for api, line in _of_file(custom, file).items()}


@cache
def _of_file(custom: CustomOperators, file: Path) -> dict[str, str]:
    if is_module(file):  # What it imports may change, so its list is not kept.
        return _ask_framework(custom, file) if custom.takes_modules else {}
    if not any(name.startswith(custom.linked) for name in imports_of(file).libraries):
        return {}
    from neuri.coverage.site_map import cache_folder  # It imports numpy.

    status = file.stat()
    identity = (_VERSION, custom.framework, sys.prefix, file, status.st_size, status.st_mtime_ns)
    cached = cache_folder() / "operators" / hashlib.sha256(repr(identity).encode()).hexdigest()
    with suppress(OSError, ValueError):
        return dict(json.loads(cached.read_bytes()))
    found = _ask_framework(custom, file)
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(found))
    return found


def _ask_framework(custom: CustomOperators, file: Path) -> dict[str, str]:
    """Lists the file's operators in a new process, since the coordinator imports no framework."""
    lister = f"{custom.lister.__module__}:{custom.lister.__name__}"
    with tempfile.NamedTemporaryFile() as answer:
        try:
            done = subprocess.run(
                [sys.executable, "-c", _LISTING, lister, file, answer.name, *sys.path],
                env=os.environ | sanitizers.options(for_people=True),
                capture_output=True,
                timeout=_LOADING_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise UserError(f"{custom.framework} hangs as it loads {file}") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            causes = [line for line in lines if re.match(r"\S+Error: ", line)] or lines[-3:]
            raise UserError("\n".join([f"{custom.framework} cannot load {file}:", *causes]))
        return dict(json.load(answer))
