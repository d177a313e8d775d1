"""The files that `neuri cover` writes, and how it knows its earlier ones."""

import os
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from neuri.errors import UserError
from neuri.files import Output, stamped

LCOV_HEADING = "TN:neuri\n"  # The test name, which tells our lcov files from those of other tools.


def require_writable(
    saved: Path | None, lcov: Path | None, coverage_file: Path | None, target: str | None
) -> None:
    arcs = Output("a file from `neuri cover --coverage-file`", partial(_has_arcs_of, target or ""))
    wanted = ((saved, _MEASUREMENT), (lcov, LCOV), (coverage_file, arcs))
    outputs = [(path, kind) for path, kind in wanted if path]
    if len({os.path.realpath(path) for path, _ in outputs}) < len(outputs):
        raise UserError("--out, --lcov and --coverage-file each need a file of their own")
    for path, kind in outputs:
        if path.is_dir() or not os.access(path.parent, os.W_OK | os.X_OK):
            raise UserError(f"cannot write {path}: name a file in a folder that you can write to")
        kind.require(path)


def _is_measurement(path: Path) -> bool:
    from neuri.measure.cover.measurement import read_saved

    try:
        read_saved(path)
    except UserError:
        return False
    return True


def _has_arcs_of(target: str, path: Path) -> bool:
    """The `.coverage` of the user's own tests has files from outside the library's compilers."""
    from neuri.libraries import registry

    folders = registry.library_of(target).python_folders()
    endings = [f"/{each.parent.name}/{each.name}/" for each in map(Path.resolve, folders)]
    try:
        uri = f"{path.resolve().as_uri()}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as data:
            files = data.execute("SELECT path FROM file, coverage_schema").fetchall()
    except sqlite3.DatabaseError:
        return False
    return all(any(ending in file for ending in endings) for [file] in files)


_MEASUREMENT = Output("a file from `neuri cover --out`", _is_measurement)
LCOV = Output("a file from `neuri cover --lcov`", stamped(LCOV_HEADING))
