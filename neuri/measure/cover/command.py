"""The coverage of any Python command, its child processes included."""

import json
import math
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuri.coverage import Numbering, Sites, SiteSet, _native
from neuri.coverage.site_map import Layer
from neuri.errors import UserError
from neuri.process import procfs

_LEAST_STEP_SECONDS = 0.25
_STEP_SHARE = 0.02  # Of the time so far, so that a day has a few hundred points.


class Point(NamedTuple):
    seconds: float
    cpu_seconds: float
    sites: int  # Without LLVM's. Python arcs, if no native site is measured.


@dataclass(frozen=True)
class CommandCoverage:
    sites: Sites
    exit_status: int  # Negative for a signal.
    cpu_seconds: float
    problems: list[str]  # Why some of its processes were not measured in full.
    curve: list[Point]


def measure_command(
    numbering: Numbering,
    command: Sequence[str],
    stdout: int | None = None,
    environment: Mapping[str, str] | None = None,
    cpu_limit: float = math.inf,
    python_folders: Sequence[Path] = (),
) -> CommandCoverage:
    """Raises UserError if no process of the command could be measured.

    What runs while the library is imported does not count, here or in a replay. A command
    that reaches the limit, in CPU seconds, is killed with its children. The arcs under
    `python_folders` follow the native sites.
    """
    if not numbering.maps and not python_folders:
        reason = numbering.unavailable or "the library has no native code to cover"
        raise UserError(f"native coverage is unavailable: {reason}")
    watched = [*numbering.files, *(each / "__init__.py" for each in python_folders)]
    packages = sorted({package.name for package in map(_package_of, watched) if package})
    if not packages:
        raise UserError(f"{watched[0]} is in no Python package, so nothing would arm it")
    with tempfile.TemporaryDirectory(prefix="neuri-cover-") as name:
        folder = Path(name)
        seen = _prepare(folder, numbering, packages, python_folders)
        arcs = np.memmap(folder / "arcs", np.uint8, "w+", shape=_native.PYTHON_SITES)

        def count() -> int:
            return int(
                seen.count_below(numbering.own_sites) if numbering.maps else np.count_nonzero(arcs)
            )

        path = os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")]))
        variables = {**os.environ, **(environment or {}), "PYTHONPATH": path}
        status, curve = _run(command, variables, stdout, count, cpu_limit)
        seen.claim((np.flatnonzero(arcs) + numbering.native_sites).astype(np.uint32))
        notes = folder / "problems"
        problems = sorted(set(notes.read_text().splitlines())) if notes.exists() else []
        if not (folder / "armed").exists():
            if problems:
                raise UserError(f"the command could not be measured: {'; '.join(problems)}")
            raise UserError(
                f"the command ended with status {status} and never imported "
                f"{' or '.join(packages)}. It must start Python without -E, -I or -S, and must "
                "leave PYTHONPATH in place."
            )
        return CommandCoverage(seen.sites(), status, curve[-1].cpu_seconds, problems, curve)


def _package_of(file: Path) -> Path | None:
    packages = [folder for folder in file.parents if (folder / "__init__.py").is_file()]
    return packages[-1] if packages else None


def _prepare(
    folder: Path, numbering: Numbering, packages: list[str], python_folders: Sequence[Path]
) -> SiteSet:
    shutil.copyfile(Path(__file__).with_name("hook.py"), folder / "sitecustomize.py")
    maps = []
    for site_map in numbering.maps:
        # Relative, because the command may have its own copy of the same build.
        package = _package_of(site_map.path)
        name = site_map.path.relative_to(package.parent) if package else site_map.path
        maps.append([name, *site_map.stored_at(), len(site_map), site_map.layer is Layer.EDGES])
    settings = {
        "packages": packages,
        "extension": _native.__file__,
        "maps": maps,
        "folders": list(python_folders),
    }
    (folder / "settings.json").write_text(json.dumps(settings, default=os.fspath))
    return SiteSet.create(folder / "sites", numbering.native_sites)


def _run(
    command: Sequence[str],
    variables: dict[str, str],
    stdout: int | None,
    count: Callable[[], int],
    cpu_limit: float,
) -> tuple[int, list[Point]]:
    start, cpu_before = time.monotonic(), _cpu_seconds_of_children()
    curve = [Point(0.0, 0.0, 0)]

    def note(cpu_seconds: float) -> None:
        # A child that is being reaped is missed for a moment.
        cpu_seconds = max(round(cpu_seconds, 2), curve[-1].cpu_seconds)
        curve.append(Point(round(time.monotonic() - start, 2), cpu_seconds, count()))

    try:
        process = subprocess.Popen(command, env=variables, stdout=stdout)
    except OSError as error:
        raise UserError(f"cannot run {command[0]}: {error.strerror}") from error
    try:
        # The terminal sends Ctrl-C to the command too, and what it has reached is worth showing.
        with suppress(KeyboardInterrupt):
            while process.poll() is None:
                try:
                    step = curve[-1].seconds * _STEP_SHARE if cpu_limit == math.inf else 0
                    process.wait(max(_LEAST_STEP_SECONDS, step))
                except subprocess.TimeoutExpired:
                    grew = count() > curve[-1].sites
                    if not grew and cpu_limit == math.inf:
                        continue  # Reading the CPU time takes milliseconds.
                    spent = procfs.tree_cpu_seconds(process.pid)
                    if grew or spent >= cpu_limit:
                        note(spent)
                    if spent >= cpu_limit:
                        _kill_tree(process.pid)
        status = process.wait()
    finally:
        process.kill()
    note(_cpu_seconds_of_children() - cpu_before)
    return status, curve


def _kill_tree(root: int) -> None:
    for pid in [root, *procfs.descendants(root)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
