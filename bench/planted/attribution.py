"""Which planted faults a finding's script shows."""

import contextlib
import multiprocessing
import os
import runpy
import sys
import tempfile
from functools import cache
from pathlib import Path

import torch

from bench.planted import backend, faults, log
from bench.planted.campaign import SITE
from bench.planted.verify import planting
from neuri.process.limits import Limits, limit_worker

_SECONDS = 120  # A script that takes longer has failed: the finding may be a hang.


def faults_shown(script: Path, name: str) -> list[str]:
    """The labels of those in the set `name`. Empty for a fault of PyTorch's own."""
    _warm_up()
    with planting(name) as path:
        if not _fails(script):
            return []
        reached = log.labels(log.read(path), "reached")
    every = [each.label for each in faults.load(name)]

    @cache
    def fails(*only: str) -> bool:
        with planting(name, list(only)):
            return _fails(script)

    def is_shown(label: str) -> bool:
        if not fails(*(each for each in every if each != label)):
            return True
        return len(reached) > 1 and not fails() and fails(label)

    # An edit that makes compiling fail is never run, so it is not in the log.
    if not reached and not fails():
        edits = [each.label for each in faults.load(name) if each.level == "step"]
        return [label for label in edits if fails(label)]
    return [label for label in every if label in reached and is_shown(label)]


@cache
def _warm_up() -> None:
    """The first compile costs seconds of imports, which each fork would pay again."""
    torch.set_num_threads(1)  # A thread pool does not survive a fork.
    with planting("open", only=[]):
        compiled = torch.compile(lambda x: x.sin() * 2, backend=backend.compile, dynamic=True)
        compiled(torch.ones(3, requires_grad=True))


def _fails(script: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=_execute, args=(script.resolve(), folder))
        child.start()
        child.join(_SECONDS)
        child.kill()
        child.join()
    return child.exitcode != 0


def _execute(script: Path, folder: str) -> None:
    limit_worker(Limits())
    with open(os.devnull, "w") as nowhere:
        for stream in (1, 2):  # What a script prints would describe a held-out fault.
            os.dup2(nowhere.fileno(), stream)
    sys.path.insert(0, str(SITE))
    sys.argv[:] = [str(script)]
    torch.compiler.reset()
    with contextlib.chdir(folder):
        runpy.run_path(str(script), run_name="__main__")
