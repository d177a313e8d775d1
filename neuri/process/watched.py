"""The shared objects and modules that `--watch` names, and what loading them takes.

They are kept in the environment, so that every process of a run knows them.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from neuri.errors import UserError
from neuri.process import sanitizers

_FILES = "_NEURI_WATCHED"
_PRELOAD = "LD_PRELOAD"
# A symbol that an instrumented file imports, with clang's runtime for it.
_RUNTIMES = {b"__asan_init": "asan", b"__ubsan_handle_": "ubsan_standalone"}
_RESTART = """\
import os
import sys

# These take effect only as a process starts.
SETTINGS = {{
{settings}}}
if __name__ == "__main__" and not SETTINGS.items() <= os.environ.items():
    os.execve(sys.executable, sys.orig_argv, os.environ | SETTINGS)

"""


class Imports(NamedTuple):
    libraries: list[str]
    symbols: list[bytes]  # Those that are reserved for compilers' runtimes.


def watched_files() -> tuple[Path, ...]:
    return tuple(map(Path, os.environ.get(_FILES, "").splitlines()))


def watched_objects() -> tuple[Path, ...]:
    """Those that have native code to cover."""
    return tuple(file for file in watched_files() if not is_module(file))


def is_module(file: Path) -> bool:
    return file.suffix == ".py"


def module_place(file: Path) -> tuple[Path, str]:
    """The folder from which a watched module is imported, and its name there."""
    parts, folder = [] if file.stem == "__init__" else [file.stem], file.parent
    while (folder / "__init__.py").is_file():
        parts.insert(0, folder.name)
        folder = folder.parent
    return folder, ".".join(parts)


@contextmanager
def watching(files: Sequence[Path]) -> Iterator[None]:
    """Adds the files for this process and those that it starts. Raises UserError."""
    added = [file for file in map(Path.resolve, files) if file not in watched_files()]
    before = {name: os.environ.get(name) for name in (_FILES, _PRELOAD)}
    for file in filter(is_module, added):
        if not file.is_file():
            raise UserError(f"cannot watch {file}: no such file")
    preloads = [name for file in added if not is_module(file) for name in _preloads(file)]
    if preloads:
        # ASan insists on being the first.
        preloads += re.split("[: ]", before[_PRELOAD] or "")
        preloads.sort(key=lambda name: "asan" not in os.path.basename(name))
        os.environ[_PRELOAD] = ":".join(dict.fromkeys(filter(None, preloads)))
    if added:
        os.environ[_FILES] = "\n".join(map(str, dict.fromkeys([*watched_files(), *added])))
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def standalone(script: str, message: str = "") -> str:
    """The script, restarting itself with this run's runtimes if it loads a watched file, or shows a
    crash or a sanitizer's report, as `message` tells."""
    preloads, is_report = os.environ.get(_PRELOAD, ""), sanitizers.is_report(message)
    sanitized = is_report or any(name in preloads for name in sanitizers.RUNTIME_FILES)
    loads_one = preloads and any(str(file) in script for file in watched_files())
    if not (is_report or loads_one or (sanitized and message.startswith("crash"))):
        return script
    settings = {_PRELOAD: preloads} if preloads else {}
    settings |= sanitizers.options(for_people=True) if sanitized else {}
    lines = "".join(f'    "{name}": {json.dumps(value)},\n' for name, value in settings.items())
    title = re.match(r"(#.*\n)*", script)
    assert title is not None
    return title[0] + _RESTART.format(settings=lines) + script[title.end() :]


def imports_of(file: Path) -> Imports:
    from elftools.common.exceptions import ELFError  # Most runs watch nothing.
    from elftools.elf.elffile import ELFFile

    try:
        with file.open("rb") as stream:
            elf = ELFFile(stream)
            table, strings = (elf.get_section_by_name(name) for name in (".dynsym", ".dynstr"))
            if table is None or strings is None or elf.elfclass != 64:
                raise ELFError("it has no dynamic symbols")
            names, rows = strings.data(), memoryview(table.data()).cast("I")
            needed = [
                tag.needed
                for section in elf.iter_sections("SHT_DYNAMIC")
                for tag in section.iter_tags("DT_NEEDED")  # type: ignore[attr-defined]
            ]
    except OSError as error:
        raise UserError(f"cannot watch {file}: {error.strerror}") from error
    except ELFError as error:
        raise UserError(f"cannot watch {file}: it is not a shared library ({error})") from error
    # A row has six words: the name's offset, then one whose upper half is the section.
    undefined = (at for at, kind in zip(rows[::6], rows[1::6], strict=True) if kind >> 16 == 0)
    symbols = [names[at : names.index(0, at)] for at in undefined if names.startswith(b"__", at)]
    return Imports(needed, symbols)


def _preloads(file: Path) -> list[str]:
    """The runtimes that the file expects of the program, which Python lacks."""
    needed, symbols = imports_of(file)
    linked = [name for name in needed if name.startswith(sanitizers.RUNTIME_FILES)]
    preloads = []
    for prefix, runtime in _RUNTIMES.items():
        if any(symbol.startswith(prefix) for symbol in symbols):
            preloads += [_runtime(file, name) for name in linked] or [_clang_runtime(file, runtime)]
            # ASan looks for the C++ runtime as it starts, and without it dies at the first throw.
            preloads.append("libstdc++.so.6")
            break  # clang's ASan has UBSan in it.
    if any(symbol.startswith((b"__sanitizer_cov_", b"__sancov_")) for symbol in symbols):
        callbacks = importlib.util.find_spec("neuri._sancov")
        assert callbacks and callbacks.origin, "the extensions are not built"
        preloads.append(callbacks.origin)
    return preloads


def _runtime(file: Path, name: str) -> str:
    listing = subprocess.run(["ldd", file], capture_output=True, text=True, check=False).stdout
    if found := re.search(rf"{re.escape(name)} => (/.*) \(0x", listing):
        return found[1]
    return _ask_compiler(file, "clang" if "clang" in name else "gcc", name)


def _clang_runtime(file: Path, runtime: str) -> str:
    """clang links no runtime into a shared library unless it is asked to."""
    return _ask_compiler(
        file, "clang", f"libclang_rt.{runtime}-x86_64.so", f"libclang_rt.{runtime}.so"
    )


def _ask_compiler(file: Path, compiler: str, *names: str) -> str:
    for name in re.split("[: ]", os.environ.get(_PRELOAD, "")):
        if os.path.basename(name) in names:
            return name
    for name in names if shutil.which(compiler) else ():
        path = subprocess.check_output([compiler, f"-print-file-name={name}"], text=True).strip()
        if os.path.isabs(path):
            return os.path.realpath(path)
    raise UserError(
        f"{file} needs {names[0]}, which was not found. Put {compiler} on PATH, or name that file "
        f"in {_PRELOAD}."
    )
