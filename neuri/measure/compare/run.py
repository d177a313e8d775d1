"""Runs the trials that a comparison still lacks, each in a process of its own."""

import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from neuri.errors import UserError
from neuri.files import move_aside, write_whole
from neuri.fuzz.corpus import build_of
from neuri.libraries import registry
from neuri.measure.compare.campaign import campaign_trial
from neuri.measure.compare.command import command_trial
from neuri.measure.compare.folder import Folder, Terms
from neuri.measure.compare.meter import Meter, Trial
from neuri.measure.compare.nnsmith import nnsmith_trial
from neuri.measure.compare.sides import NNSMITH, Side
from neuri.process.limits import die_with

OUR_BUG = "a bug in neuri stopped it"


def run_comparison(
    folder: Folder,
    meter: Meter,
    sides: Sequence[Side],
    budget: float,
    seeds: int,
    jobs: int = 1,
    corpus: Sequence[Path] = (),
    rules: Sequence[Path] = (),
    tell: Callable[[str], None] = lambda message: None,
) -> None:
    """A trial that failed in an earlier run is tried again."""
    library = meter.library
    terms = Terms(
        meter.target,
        budget,
        "Python arcs" if meter.counts_arcs else "native sites",
        f"{library.name} {library.version()}",
        build_of(library, meter.numbering),
        os.environ.get("ATEN_CPU_CAPABILITY", ""),
        [str(path.resolve()) for path in corpus],
        [str(path.resolve()) for path in rules],
        seeds,
        {side.name: side.label for side in sides},
    )
    with folder.claimed(terms):
        # Seed by seed, so that a comparison that is cut short has every side.
        trials = [(side, seed) for seed in range(1, seeds + 1) for side in sides]
        left = [(s, seed) for s, seed in trials if not folder.file(s.name, seed, ".cover").exists()]
        tell(f"{len(left)} of {len(trials)} trials to run, of {budget:,.0f} CPU seconds each.")
        running: dict[int, tuple[BaseProcess, Side, int]] = {}
        try:
            while left or running:
                while left and len(running) < jobs:
                    side, seed = left.pop(0)
                    process = _start(folder, meter, terms, side, seed)
                    running[process.sentinel] = process, side, seed
                for sentinel in wait(list(running)):
                    tell(_conclude(folder, terms, *running.pop(sentinel)))  # type: ignore[arg-type]
        finally:
            for process, _, _ in running.values():
                process.terminate()
                process.join()


def _start(folder: Folder, meter: Meter, terms: Terms, side: Side, seed: int) -> BaseProcess:
    folder.file(side.name, seed, ".failed").unlink(missing_ok=True)
    write_whole(folder.file(side.name, seed, ".log"), "")
    arguments = (os.getpid(), folder, meter, terms, side, seed)
    process = multiprocessing.get_context("spawn").Process(target=_main, args=arguments)
    process.start()
    return process


def _conclude(folder: Folder, terms: Terms, process: BaseProcess, side: Side, seed: int) -> str:
    process.join()
    result = folder.trial(side.name, seed)
    if result is None:
        result = f"its process ended with status {process.exitcode}"
        write_whole(folder.file(side.name, seed, ".failed"), result)
    said = f"failed: {result}" if isinstance(result, str) else f"{len(result.sites):,} {terms.unit}"
    return f"{side.name}, seed {seed}: {said}"


def _main(parent: int, folder: Folder, meter: Meter, terms: Terms, side: Side, seed: int) -> None:
    die_with(parent)
    os.setsid()  # Ctrl-C is the parent's to handle, or a command cut short would get a score.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    log = folder.file(side.name, seed, ".log")
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    try:
        with registry.registered(meter.library):
            folder.save(side.name, seed, meter, _trial(folder, meter, terms, side, seed))
        return
    except UserError as error:
        reason = str(error)
    except Exception:
        traceback.print_exc()
        reason = OUR_BUG
    reason += f"; see trials/{log.name}" if log.stat().st_size else ""
    write_whole(folder.file(side.name, seed, ".failed"), reason)


def _trial(folder: Folder, meter: Meter, terms: Terms, side: Side, seed: int) -> Trial:
    if side.command:
        return command_trial(meter, side, seed, terms.budget)
    if side.name == NNSMITH:
        return nnsmith_trial(meter, seed, terms.budget)
    out = folder.file(side.name, seed, "")
    move_aside(out)  # A trial that was cut short may have findings.
    return campaign_trial(meter, side, seed, terms, out)
