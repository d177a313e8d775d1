"""How long are the scripts that triage writes?

    python -m bench.script_lengths [--run] [--only PATTERN] [--out DIR] [FINDINGS ...]

It writes a script for each regression graph, or for each finding in a campaign's `findings` folder,
and prints the median and the ninth decile of their lines, with blank lines and the title.

Without `--run`, it takes the short script with readable values, and trusts that it shows the fault.
With it, the oracle judges the values and the scripts are run, as in triage, but each in a fork of
one interpreter. `--run --out` renews the scripts of a campaign's findings.
"""

import argparse
import json
import math
import re
import statistics
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from neuri.fuzz.settings import compile_cache
from neuri.graph import read_graph
from neuri.libraries.registry import known_library
from neuri.oracle.verdict import DEATHS
from neuri.process import Death
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim, Pipeline
from neuri.triage import confirmation
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault

_REGRESSIONS = Path(__file__).parents[1] / "tests" / "regressions"
_IMPORTS = {"torch": ("torch._inductor.compile_fx",), "tf": ("tensorflow",)}
_SECONDS = 120


class Entry(NamedTuple):
    name: str
    graph: Path
    title: str
    fields: dict[str, Any]  # As in `graphs.toml`.


def regressions() -> Iterator[Entry]:
    for name, fields in tomllib.loads((_REGRESSIONS / "graphs.toml").read_text()).items():
        yield Entry(name, _REGRESSIONS / "graphs" / f"{name}.graph", name, fields)


def _title(script: Path) -> str:
    lines = script.read_text().splitlines() if script.exists() else [f"# {script.parent.name}"]
    return " ".join(each[2:] for each in takewhile(lambda x: x.startswith("# "), lines))


def found(folder: Path) -> Iterator[Entry]:
    for file in sorted(folder.glob("*/known.json")):
        if (graph := file.with_name("reduced.graph")).exists():
            known = json.loads(file.read_text())
            fields = known | {"kind": known["symptom"]}
            yield Entry(file.parent.name, graph, _title(file.with_name("repro.py")), fields)


def _pipeline(executor: RemoteExecutor, fields: dict[str, Any]) -> Pipeline | None:
    stages = {each.name: each for each in executor.library.targets[fields["target"]].stages}
    return Pipeline(stages[fields["stage"]], fields["variant"]) if fields.get("variant") else None


def unconfirmed(executor: RemoteExecutor, entry: Entry) -> tuple[str, str]:
    graph, fields = read_graph(entry.graph), entry.fields
    pipeline, kind = _pipeline(executor, fields), fields["kind"]
    given = (fields.get("claim", {}).get(key) for key in ("place", "other"))
    place, other = (each and Place(each[0], Role(each[1]), each[2]) for each in given)
    if pipeline and "claim" not in fields and kind not in DEATHS:
        [verdict] = executor.judge(fields["target"], pipeline, [graph], _SECONDS)
        kind, place, other = verdict.kind, verdict.place, verdict.other
        if not verdict.fault:
            return "", "no fault"
    claim = Claim(entry.title, pipeline, kind, place, other, baseline=kind == "wrong-value")
    readable, drawn = executor.readable(graph, _SECONDS) or (graph, ())
    short = executor.short_script(readable, claim._replace(drawn=drawn), _SECONDS)
    return short or executor.library.reproducer(graph, claim), "not run"


def confirmed(executor: RemoteExecutor, entry: Entry, scratch: Path) -> tuple[str, str]:
    graph, target = read_graph(entry.graph), entry.fields["target"]
    if pipeline := _pipeline(executor, entry.fields):
        [verdict] = executor.judge(target, pipeline, [graph], _SECONDS)
    else:
        verdict = executor.plain(graph, _SECONDS)
    if not verdict.fault:
        return "", "no fault"
    fault, path = Fault(graph, target, pipeline, verdict), scratch / f"{entry.name}.py"
    tries = confirmation.scripts(executor, fault, entry.title, _SECONDS)
    for number, (script, is_short) in enumerate(tries):
        path.write_text(script)
        ending = executor.run_script(path, _SECONDS, _IMPORTS[graph.library])
        if isinstance(ending, Death):  # Here the script's death is that of its fork.
            shown = verdict.kind in DEATHS
        else:
            shown = confirmation.shows(verdict, ending, is_short)
        if shown:
            return script, "the first script" if number == 0 else "a later script"
        path.replace(path.with_suffix(f".failed{number}"))
        path.with_suffix(f".errors{number}").write_text(f"{verdict.message}\n\n{ending}")
    return "", "no script"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("findings", nargs="*", type=Path)
    parser.add_argument("--run", action="store_true")
    parser.add_argument("--only", default="", help="A regular expression for `TARGET NAME`.")
    parser.add_argument("--out", type=Path, help="Where to write the scripts.")
    parser.add_argument("--scratch", type=Path, help="Where to keep those that did not fail.")
    options = parser.parse_args()
    entries = [x for each in options.findings for x in found(each)] or [*regressions()]
    lengths, outcomes = [], Counter[str]()
    with ExitStack() as stack:
        scratch = options.scratch or Path(stack.enter_context(tempfile.TemporaryDirectory()))

        @cache
        def executor_of(library: str) -> RemoteExecutor:
            known = known_library(library)
            in_use = type(known)(list(known.targets))
            return stack.enter_context(RemoteExecutor(in_use, compile_cache(), []))

        for entry in entries:
            target = entry.fields["target"]
            library = target.partition(".")[0]
            if library not in _IMPORTS or not re.search(options.only, f"{target} {entry.name}"):
                continue
            executor = executor_of(library)
            if target not in executor.library.targets:
                continue
            script, outcome = (
                confirmed(executor, entry, scratch) if options.run else unconfirmed(executor, entry)
            )
            outcomes[outcome] += 1
            lengths += [script.count("\n")] if script else []
            variant = entry.fields.get("variant", "")
            print(entry.name, target, variant, script.count("\n"), outcome, flush=True)
            if script and options.out:
                (options.out / f"{entry.name}.py").write_text(script)
    decile = sorted(lengths)[math.ceil(0.9 * len(lengths)) - 1]
    print(f"{len(lengths)} scripts: median {statistics.median(lengths):g}, ninth decile {decile}")
    print(", ".join(f"{outcome}: {count}" for outcome, count in outcomes.most_common()))


if __name__ == "__main__":
    main()
