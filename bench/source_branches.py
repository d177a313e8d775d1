"""Sets testers' source branches side by side, on a PyTorch built with `COVERAGE=counters,llvm`.

    python -m bench.source_branches [--relations] guided=CAMPAIGN opinfo=opinfo.info

A side is a file from `neuri cover --lcov`, or a campaign from any build. The valid graphs of a
campaign are replayed on the targets that kept them, and the result is kept as CAMPAIGN.info.
With --relations, each graph also runs in the relations that the campaign had tried on it.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from neuri.coverage import Numbering, SiteSet
from neuri.graph import Graph
from neuri.libraries import registry
from neuri.measure.cover.compiled import replay_compiled
from neuri.measure.cover.lcov import branches_by_file
from neuri.measure.cover.lines import LineCounters
from neuri.measure.cover.replay import Corpus, replay, replay_to_exit
from neuri.oracle import Judge
from neuri.oracle.judge import Reference
from neuri.process import Channel, Death, Pool, Server
from neuri.store import Store

# NeuRI's build leaves ATen/native out, and so the headers' templates that only kernels instantiate.
KERNELS = re.compile(r"/ATen/(native/|cpu/|Ufunc|(Dispatch|Parallel)[^/]*\.h|TensorIterator\.h)")


def _judge(cache: Path, arrays: list[Path]) -> Judge:
    judge = Judge(registry.library("torch"), cache, array_folders=arrays)
    judge.warm_up("torch.eager")
    return judge


def _compare(judge: Judge, channel: Channel, case: tuple[Graph, tuple[str, ...]]) -> None:
    graph, relations = case
    if isinstance(reference := judge.reference("torch.eager", graph), Reference):
        for relation in reference.suitable(relations):
            reference.judge(relation)


def replayed(campaign: Path, relations: bool) -> str:
    library, arrays = registry.library("torch"), [campaign / "arrays"]
    with Store(campaign) as store:
        kept = {
            target: [entry.graph for entry, *_ in store.entries.of(target, print)]
            for target in store.status().targets
        }
        tried = {each.digest: each.tried for each in store.entries.compared(library.eager)}
    with tempfile.TemporaryDirectory() as scratch:
        counters = LineCounters(library.native_files(), Path(scratch))
        variables, seen = counters.environment(), SiteSet.create(Path(scratch, "sites"), 0)
        for target, graphs in kept.items():
            valid = replay(library, Numbering.of([]), graphs, arrays, need_sites=False).valid
            print(f"{target}: {len(valid):,} of {len(graphs):,} are valid", file=sys.stderr)
            if target != library.eager:
                replay_compiled(library, target, valid, arrays, seen, environment=variables)
            elif death := replay_to_exit(library, Corpus(valid, arrays), variables):
                sys.exit(f"the replay ended in: {death}")
            elif relations:
                cases = [(each, tried[each.digest]) for each in valid if tried.get(each.digest)]
                with (
                    Server(_judge, Path(scratch), arrays, env=variables) as server,
                    Pool(server, 1) as pool,
                ):
                    lost = sum(isinstance(end, Death) for _, end in pool.map(_compare, cases, 5))
                print(f"relations: {len(cases):,} graphs, {lost} cut short", file=sys.stderr)
        return counters.lcov()


def counts(path: Path, relations: bool) -> tuple[int, int, int, int]:
    """The branches taken and all that exist, with the kernels and without them."""
    lcov = path.with_suffix(".relations.info" if relations else ".info") if path.is_dir() else path
    if not lcov.exists():
        lcov.write_text(replayed(path.resolve(), relations))
    files = list(branches_by_file(lcov.read_text()))
    scope = [each for each in files if not KERNELS.search(each.name)]
    return (
        sum(each.sites for each in files),
        sum(each.total for each in files),
        sum(each.sites for each in scope),
        sum(each.total for each in scope),
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--relations", action="store_true")
    parser.add_argument("sides", nargs="+", metavar="NAME=PATH")
    given = parser.parse_args()
    named = (each.split("=", 1) for each in given.sides)
    sides = {name: counts(Path(path), given.relations) for name, path in named}
    first, total, first_in_scope, total_in_scope = next(iter(sides.values()))
    print(f"| Side | All {total:,} | Ratio | Without the kernels, {total_in_scope:,} | Ratio |")
    print("|---|---|---|---|---|")
    for name, (taken, _, in_scope, _) in sides.items():
        ratios = first / taken, first_in_scope / in_scope
        print(f"| {name} | {taken:,} | {ratios[0]:.2f} | {in_scope:,} | {ratios[1]:.2f} |")


if __name__ == "__main__":
    from bench import source_branches  # Under a name that a fork server can import.

    source_branches.main()
