"""All that the regression tests ask of neuri. No other module here imports it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from neuri.cli.cases import MODEL_MEMORY, read_case
from neuri.cli.check import _word
from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.gpu import Gpus
from neuri.graph import Graph, read_graph
from neuri.libraries.common.library import Library
from neuri.libraries.registry import known_library
from neuri.oracle import Case
from neuri.process import Limits
from neuri.rules import load_rules
from neuri.stages.observation import Phase, Place, Role
from neuri.stages.stage import Blame, Claim
from neuri.triage import identity
from neuri.triage.check import Check, Refused, check
from neuri.triage.executor import RemoteExecutor
from neuri.triage.finding import Fault
from neuri.triage.identity import identifier
from neuri.triage.reduction import Reduction
from neuri.triage.released_ids import released_ids
from tests.pipelines import through

_rules = cache(load_rules)


@dataclass(frozen=True)
class Report:
    """What `neuri check --json` says. The verdict is `error` where the command refuses the file."""

    verdict: str
    message: str
    kind: str = ""
    stage: str = ""
    variant: str = ""
    reason: str = ""
    # Only for a fault of a graph: what triage calls it, unreduced, and what its script must show.
    signature: str = ""
    id: str = ""
    released: Sequence[str] = ()  # Other ids that suppress it.
    claim: dict | None = None


class _RemoteExecutor(RemoteExecutor):
    only_variant = ""

    def variants(self, target: str, case: Case, seconds: float) -> list[str]:
        applicable = super().variants(target, case, seconds)
        return [each for each in applicable if self.only_variant in ("", each)]

    def end_worker(self) -> None:
        with self._running() as (_, pool):
            pool.close()


class Checker:
    """Checks one file after another, as the command does, but with one fork server."""

    def __init__(self, library: str, targets: Sequence[str]) -> None:
        self._library = known_library(library).set_up_for(targets, "cpu")
        self._executor = _RemoteExecutor(
            self._library, compile_cache(), [], Limits(memory=MODEL_MEMORY)
        )

    def check(self, file: Path, target: str, variant: str = "", backward: bool = False) -> Report:
        """Given a variant, it tries no other."""
        self._executor.warm_up(target)
        self._executor.only_variant = variant
        try:
            case = read_case(file, self._library, backward)
            result = check(self._executor, case, target, lambda: _rules(self._library.name))
            return self._report(case, target, result)
        except (Refused, UserError) as error:
            return Report("error", str(error))
        finally:
            self._executor.end_worker()  # The case may have corrupted its memory.

    def close(self) -> None:
        self._executor.close()

    def _report(self, case: Case, target: str, result: Check) -> Report:
        verdict = result.verdict
        named = self._finding(case, target, result) if verdict.fault else {}
        kind, stage, reason = str(verdict.kind or ""), result.stage or "", verdict.dismissed or ""
        return Report(_word(result), verdict.message, kind, stage, verdict.variant, reason, **named)

    def _finding(self, case: Case, target: str, result: Check) -> dict:
        if not isinstance(case, Graph):
            return {}
        verdict, library = result.verdict, self._executor.library
        description = library.targets[target]
        stage = description.stages[-1].name if verdict.blame else result.stage
        pipeline = through(library, stage, verdict.variant) if result.variants else None
        fault = Fault(case, target, pipeline, verdict)
        reduction = Reduction(self._executor, _rules(case.library), fault, description.time_limit)
        reduction.find_overlooked_argument()
        named = identity.signature(reduction.fault, library)
        parts = {"place": verdict.place, "other": verdict.other, "blame": verdict.blame}
        claim = {name: _as_toml(part) for name, part in parts.items() if part}
        return {
            "signature": named,
            "id": identifier(named),
            "released": released_ids(fault),
            "claim": claim,
        }


def _as_toml(fields: tuple) -> list:
    """TOML has neither tuples nor None, which only a blame's last fields can be."""
    known = (each for each in fields if each is not None)
    return [list(each) if isinstance(each, tuple) else each for each in known]


def targets(library: str, gpu: bool = False) -> dict[str, dict]:
    """The stages and variants of each target, and the names of each variant's voters, if any."""
    return {
        name: {
            "stages": [stage.name for stage in target.stages],
            "variants": target.variants,
            "voters": {
                key: [voter.name for voter in panel] for key, panel in target.panels.items()
            },
        }
        for name, target in _library(library, gpu).targets.items()
    }


def reproducer(
    file: Path,
    target: str,
    kind: str,
    stage: str,
    variant: str,
    *,
    place: Sequence | None = None,
    other: Sequence | None = None,
    blame: Sequence | None = None,
    baseline: bool = False,
    gpu: bool = False,
) -> str:
    """The script for a claim about a graph. With no variant, the plain eager run is what fails.

    A place is a call, a role and a number. A blame is voters, witnesses, phase, API and node.
    """
    graph = read_graph(file)
    library = _library(graph.library, gpu)
    places = [each and Place(each[0], Role(each[1]), each[2]) for each in (place, other)]
    blamed = None
    if blame:
        voters, witnesses, *step = blame
        blamed = Blame(tuple(voters), tuple(witnesses), *map(Phase, step[:1]), *step[1:])
        stage = library.targets[target].stages[-1].name
    pipeline = through(library, stage, variant) if variant else None
    return library.reproducer(graph, Claim(file.stem, pipeline, kind, *places, baseline, blamed))


@cache
def _library(library: str, gpu: bool) -> Library:
    gpus = Gpus(("0",)) if gpu else None
    known = known_library(library)
    return type(known)(list(known.targets), gpus)
