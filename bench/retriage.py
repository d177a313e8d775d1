"""Runs published graphs through triage again, and leaves the findings in a folder.

    python -m bench.retriage FOLDER [ID | TARGET ...]

For each it prints the title, the place and the CPU seconds, in all and for the diagnosis alone.
It ends with the share of Inductor's wrong results that name a place.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from neuri.fuzz.settings import compile_cache
from neuri.graph import read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Kind, Verdict
from neuri.oracle.verdict import WRONG_RESULTS
from neuri.rules import load_rules
from neuri.triage import Finding, Investigator, Suspect, investigator
from neuri.triage.diagnosis import Diagnosis, diagnoses
from tests.regressions import index

_REDUCTION_SECONDS = 10


def retriage(triage: Investigator, published: index.Finding) -> tuple[float, str]:
    """The seconds of its diagnosis, without the third opinions, and the place that it names."""
    seconds, place = 0.0, ""

    def timed(*arguments: Any) -> Iterator[Diagnosis]:
        nonlocal seconds, place
        start = triage.executor.cpu_seconds()
        for each in diagnoses(*arguments):
            seconds += triage.executor.cpu_seconds() - start
            place = ", ".join(each.location.parts) or each.location.remainder
            yield each
            start = triage.executor.cpu_seconds()

    verdict = Verdict(Outcome.FAULT, Kind(published.kind), variant=published.variant)
    suspect = Suspect(read_graph(published.file), published.target, verdict)
    triage.executor.warm_up(published.target)
    start = triage.cpu_seconds()
    with mock.patch.object(investigator, "diagnoses", timed):
        result = triage.reduce(suspect, _REDUCTION_SECONDS)
    print(f"{published.name}: {result.title if isinstance(result, Finding) else result.reason}")
    if isinstance(result, Finding):
        total, validity = triage.cpu_seconds() - start, "" if result.valid else ", perhaps invalid"
        print(f"    {result.id}{validity}; {seconds:.1f} of {total:.1f} s; {place}", flush=True)
    return seconds, place if isinstance(result, Finding) else ""


def main() -> None:
    folder, wanted = Path(sys.argv[1]), set(sys.argv[2:])
    chosen = [x for x in index.FINDINGS if not wanted or wanted & {x.name, x.target}]
    results = {}
    for name in dict.fromkeys(each.target.partition(".")[0] for each in chosen):
        own = [each for each in chosen if each.target.partition(".")[0] == name]
        library = known_library(name).set_up_for(sorted({each.target for each in own}), "cpu")
        with Investigator(library, folder, compile_cache(), load_rules(name)) as triage:
            results |= {each.name: retriage(triage, each) for each in own}
    wrong = [x for x in chosen if x.target == "torch.inductor" and x.kind in WRONG_RESULTS]
    if wrong:
        seconds, places = zip(*(results[each.name] for each in wrong), strict=True)
        print(f"{sum(map(bool, places))} of Inductor's {len(wrong)} wrong results name a place.")
        print(f"Diagnosis: median {median(seconds):.1f} s, at most {max(seconds):.1f} s.")


if __name__ == "__main__":
    main()
