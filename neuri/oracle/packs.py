"""Judges several graphs by one compile of their pack.

A pack can only pass its members, or show them unsupported. One that seems wrong is judged again
alone, and a pack that raises or falls back is split. A fault that no member shows alone is reported
on the pack's own graph.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

from neuri.graph import Graph
from neuri.graph.packing import can_pack, packed
from neuri.libraries.common.executor import Executor
from neuri.oracle.trial import Trial
from neuri.oracle.verdict import Verdict
from neuri.stages.observation import Failure, Observation, Place, Role, Run
from neuri.stages.stage import Job, Stage

# One graph in this many is compiled alone, since a fault may need a graph with nothing else in it.
_ALONE_EVERY = 16
_FEW = 4  # Halving a pack of so few costs more than compiling each member alone.

Watching: TypeAlias = Callable[[], AbstractContextManager[object]]


class PackObserver(Protocol):
    """What a caller of `Judge.judge` gives to have its graphs packed."""

    def around(
        self, positions: tuple[int, ...], graph: Graph, variant: str
    ) -> AbstractContextManager[object]:
        """A context to hold around each compile of `graph`, the pack of those at `positions`."""

    def report(self, positions: tuple[int, ...], graph: Graph, verdict: Verdict) -> None:
        """Their pack has a fault that none of them has alone."""


class Member(NamedTuple):
    position: int  # In its batch.
    graph: Graph
    trial: Trial
    watching: Watching  # For a compile of it alone.


@dataclass
class _Group:
    """The members of one compile. Only a pack has a `graph` and `owners`."""

    members: Sequence[Member]
    trial: Trial
    graph: Graph | None = None
    # For each role, the member that each numbered place belongs to.
    owners: Mapping[Role, Sequence[int]] = field(default_factory=dict)

    @property
    def positions(self) -> tuple[int, ...]:
        return tuple(member.position for member in self.members)


def _is_packable(graph: Graph, trial: Trial) -> bool:
    tuning, variant = trial.target.tuning, trial.pipeline.variant
    return (
        2 * len(graph) <= tuning.pack_nodes
        and variant in tuning.packed_variants
        and (graph.digest >> 32) % _ALONE_EVERY != 0  # The lower bits draw other things.
        and not trial.expected.blank
        and can_pack(graph.program())
    )


class PackJudge:
    def __init__(self, executor: Executor, observer: PackObserver, quick: bool) -> None:
        self._executor = executor
        self._observer = observer
        self._quick = quick
        self._verdicts: dict[int, Verdict] = {}

    def verdicts(self, members: Sequence[Member]) -> dict[int, Verdict]:
        """By position. The members that are not packable run in the same batch, each alone."""
        self._settle([group for each in _bundles(members) for group in _groups(each)])
        return self._verdicts

    def _settle(self, groups: Sequence[_Group]) -> list[Run]:
        """Gives every member a verdict. What must run again shares a batch too."""
        if not groups:
            return []
        runs = self._executor.run_jobs([self._job(group) for group in groups])
        parts = [self._judge(group, run) for group, run in zip(groups, runs, strict=True)]
        later = iter(self._settle([part for each in parts for part in each]))
        for group, run, its_parts in zip(groups, runs, parts, strict=True):
            part_runs = [next(later) for _ in its_parts]
            if isinstance(run, Observation) and not run.fell_back:
                self._examine_results(group, run, its_parts)
            elif isinstance(run, Failure) and not any(isinstance(r, Failure) for r in part_runs):
                self._report(group, run)
        return runs

    def _job(self, group: _Group) -> tuple[Stage, Job]:
        stage, variant = group.trial.pipeline
        job = Job(group.trial.loaded, variant, self._quick, group.members[0].watching)
        if group.graph is None:
            return stage, job
        watching = partial(self._observer.around, group.positions, group.graph, variant)
        return stage, job._replace(watching=watching, is_pack=True)

    def _judge(self, group: _Group, run: Run) -> list[_Group]:
        """Notes the verdicts that the run settles, and returns the groups that must run again."""
        members = group.members
        if group.graph is None:
            self._verdicts[members[0].position] = group.trial.verdict(run)
            return []
        if isinstance(run, Failure) and run.refusals:
            return _groups(self._not_refused(members, run))
        if not isinstance(run, Observation) or run.fell_back:
            return [part for each in _split(group, run) for part in _groups(each)]
        again = []
        for member, share in zip(members, _shares(group, run), strict=True):
            verdict = self._verdicts[member.position] = member.trial.verdict(share)
            if verdict.fault or verdict.unexamined:
                again.append(_Group([member], member.trial))
        return again

    def _not_refused(self, members: Sequence[Member], run: Failure) -> list[Member]:
        """A member with a refused node is unsupported, which needs no compile of its own."""
        owners = _node_owners(members)
        messages: dict[int, list[str]] = defaultdict(list)
        for node, message in run.refusals.items():
            messages[owners[node].position].append(message)
        for member in members:
            if own := messages.get(member.position):
                refusal = replace(run, message="; ".join(dict.fromkeys(own)))
                self._verdicts[member.position] = member.trial.verdict(refusal)
        return [each for each in members if each.position not in messages]

    def _examine_results(self, group: _Group, run: Observation, again: list[_Group]) -> None:
        if group.graph is None:
            return
        guilty = {at for each in again for at in each.positions if self._verdicts[at].fault}
        if len(guilty) == len(again) and not _has_strays(group, run):
            return
        if guilty:  # Their faults would hide the pack's own.
            self._settle(_groups([each for each in group.members if each.position not in guilty]))
        else:
            self._report(group, run)

    def _report(self, group: _Group, run: Run) -> None:
        if group.graph is not None and (verdict := group.trial.verdict(run)).fault:
            self._observer.report(group.positions, group.graph, verdict)


def _bundles(members: Sequence[Member]) -> Iterator[list[Member]]:
    """Members with one pipeline and one plan, as many as a pack has room for."""
    bundles: dict[object, list[Member]] = defaultdict(list)
    for member in members:
        if not _is_packable(member.graph, member.trial):
            yield [member]
            continue
        key = member.trial.pipeline, repr(member.graph.program().plan)
        nodes = sum(len(each.graph) for each in [*bundles[key], member])
        if nodes > member.trial.target.tuning.pack_nodes:
            yield bundles.pop(key)
        bundles[key].append(member)
    yield from bundles.values()


def _groups(members: Sequence[Member]) -> list[_Group]:
    """Their pack, without each member that it changes in eager mode, as by a random stream."""
    if len(members) < 2:
        return [_Group([each], each.trial) for each in members]
    first = members[0].trial
    pack = packed([each.graph.program() for each in members])
    loaded = first.executor.load(graph := Graph(pack.program))
    expected = first.executor.eager(loaded)
    if isinstance(expected, Failure):
        return [group for half in _halves(members) for group in _groups(half)]
    trial = replace(first, loaded=loaded, expected=expected)
    group = _Group(members, trial, graph, first.executor.owners(loaded, pack))
    pairs = zip(members, _shares(group, expected), strict=True)
    changed = [each for each, share in pairs if not _is_same(share, each.trial.expected)]
    if not changed:
        return [group]
    return [each for part in _without(members, changed) for each in _groups(part)]


def _split(group: _Group, run: Run) -> list[Sequence[Member]]:
    """Takes out the members that the run blames, or else divides the pack."""
    if not run.nodes_to_blame:
        if len(group.members) <= _FEW:
            return [[each] for each in group.members]
        return _halves(group.members)
    owners = _node_owners(group.members)
    blamed = {owners[node].position: owners[node] for node in run.nodes_to_blame}
    return _without(group.members, list(blamed.values()))


def _node_owners(members: Sequence[Member]) -> list[Member]:
    return [each for each in members for _ in range(len(each.graph))]


def _halves(members: Sequence[Member]) -> list[Sequence[Member]]:
    return [members[: len(members) // 2], members[len(members) // 2 :]]


def _without(members: Sequence[Member], taken: Sequence[Member]) -> list[Sequence[Member]]:
    """The other members together, and then each of those taken by itself."""
    positions = {each.position for each in taken}
    return [[each for each in members if each.position not in positions], *([x] for x in taken)]


def _places(group: _Group, run: Observation) -> dict[Place, tuple[int, Place]]:
    """For each place of a pack's run, its member and the place that it has in that alone."""
    own: dict[tuple[Role, int], tuple[int, int]] = {}
    for role, owners in group.owners.items():
        counts: Counter[int] = Counter()
        for number, owner in enumerate(owners):
            own[role, number] = owner, counts[owner]
            counts[owner] += 1
    return {
        place: (found[0], place._replace(number=found[1]))
        for place in run.values
        if (found := own.get((place.role, place.number)))
    }


def _shares(group: _Group, run: Observation) -> list[Observation]:
    """What each member showed of a pack's run."""
    places, shares = _places(group, run), []
    same_draws = run.random_states == group.trial.expected.random_states
    for number, member in enumerate(group.members):
        own = {place: there for place, (owner, there) in places.items() if owner == number}
        share = replace(
            run,
            values={there: run.values[place] for place, there in own.items()},
            aliases={(own[a], own[b]) for a, b in run.aliases if a in own and b in own},
            views={(own[a], own[b]) for a, b in run.views if a in own and b in own},
            written={own[place] for place in run.written if place in own},
            random_states=(member.trial.expected if same_draws else run).random_states,
        )
        shares.append(share)
    return shares


def _has_strays(group: _Group, run: Observation) -> bool:
    """Whether a result belongs to no member, or shares its storage with another member's."""
    places = _places(group, run)
    if len(places) < len(run.values):
        return True
    return any(places[first][0] != places[second][0] for first, second in run.aliases)


def _is_same(first: Observation, second: Observation) -> bool:
    def bits(run: Observation) -> dict[Place, object]:
        return {at: (v.dtype, v.data.shape, v.data.tobytes()) for at, v in run.values.items()}

    return first.aliases == second.aliases and bits(first) == bits(second)
