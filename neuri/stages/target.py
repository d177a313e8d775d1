"""A target: what `--target` names. It is a list of stages, and the variants to test them in."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from neuri.stages.stage import LoadedCase, Pipeline, Stage, Voter

# One graph gets this share of the time limit of a whole batch.
ALONE = 0.25


class Route(NamedTuple):
    """How far a campaign wants a graph to run, and in which variant if that suits the graph."""

    stage: str = ""  # The name of an earlier stage. Empty for the last.
    variant: str = ""  # Empty to have one drawn.


@dataclass(frozen=True, slots=True)
class Tuning:
    """How campaigns and triage spend their time on a target. None of it changes a verdict."""

    # Its share of a campaign's time, against the library's other targets. It follows the faults
    # worth fixing that it gives in a minute.
    weight: float = 10
    usual_seconds: float = 0.2  # To judge one graph, for a campaign that must not read the clock.
    # If it compiles in Python: the CPU seconds after which a campaign gives up on one graph.
    patience: float | None = None
    batch_size: int = 16  # How many graphs a campaign judges at once.
    # False if the graphs of a batch share no cost but that of their packs. They are then judged one
    # at a time, so that a death loses only one: always without packs, and else after a death.
    batched: bool = True
    # Above 0, a campaign joins graphs of a batch into packs of up to this many nodes, and compiles
    # each pack as one model. It does so only in `packed_variants`.
    pack_nodes: int = 0
    packed_variants: frozenset[str] = frozenset({"default"})
    reduction_batch: int = 1  # How many candidates a reduction judges at once.
    # In a campaign's graphs. Each node adds to the cost, while faults seldom need more than a few.
    most_nodes: int = 10
    # Of a graph that is made of independent calls. More pay if starting a compile is the dear part.
    joined_nodes: int = 4
    # The target declares many operators and dtypes unsupported. A campaign learns which from the
    # first variant, and avoids them in all variants.
    has_limits: bool = False
    # Variants that cost several times as much as the first. A campaign keeps them for small graphs.
    costly: frozenset[str] = frozenset()
    # The variants that its earlier stages know. If it has any, a campaign may stop a graph at the
    # cheapest stage that can show its kind of fault.
    early_variants: frozenset[str] = frozenset()
    # The most that the sources of such graphs get of its time.
    early_share: float = 1.0
    # Variants that differ from the first only in quick settings, so `check` leaves them out.
    only_quick: frozenset[str] = frozenset()
    # Variants that suit few graphs. Where one does, it is drawn as often as the first variant.
    preferred: frozenset[str] = frozenset()
    # Variants that cost as much as dozens of graphs. With a limit of 600, the variant runs on the
    # first graph that draws it, and then on one in 600.
    rate_limits: Mapping[str, int] = field(default_factory=dict)
    # A stage that imitates a part of the compiler at little more than eager mode's cost. A campaign
    # tries many hazards on it, and compiles only those that go wrong there.
    prefilter: Stage | None = None
    # Above 0 if quick settings replace a part of the compiler. A campaign then gives this share of
    # one-node graphs the user's settings, and fewer of larger ones. Triage gives them to all.
    thorough_share: float = 0.0
    # A campaign calls each compiled graph once more for each of these families of boundary values.
    value_families: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Target:
    name: str
    # A case is tested on the last. A fault is then blamed on the first one that shows it.
    stages: tuple[Stage, ...]
    # The settings that it is tested with, the plainest first. An earlier stage is given them too,
    # and ignores those that it does not know.
    variants: tuple[str, ...] = ("default",)
    time_limit: float = 120  # CPU seconds after which one batch counts as hung.
    tuning: Tuning = field(default_factory=Tuning)
    # The variants that everyday use amounts to. A fault that needs another ranks lower.
    everyday: frozenset[str] = frozenset({"default", "dynamic"})
    # The name of a target whose faults it may inherit. A campaign gives those to that target.
    builds_on: str = ""

    @property
    def eager(self) -> bool:
        """Whether it is the reference too. All its variants are then tried on every case."""
        return self.stages[0].name == "eager"

    @property
    def panels(self) -> Mapping[str, tuple[Voter, ...]]:
        return self.stages[-1].panels

    @property
    def is_compiler(self) -> bool:
        """Whether it is compared with eager mode, and not with itself or by a vote."""
        return not (self.eager or self.panels)

    @property
    def culprits(self) -> set[str]:
        """The names of the stages and voters that a fault can be blamed on."""
        voters = (voter.name for panel in self.panels.values() for voter in panel)
        return {*(stage.name for stage in self.stages), *voters}

    def pipeline(self, variant: str, stage: str = "") -> Pipeline:
        """Its stages in this variant: as far as the named one, or else all."""
        named = (each for each in self.stages if each.name == stage)
        return Pipeline(next(named, self.stages[-1]), variant)

    def may_stop_at(self, stage: str | None) -> bool:
        """Whether a campaign may run a graph only as far as this stage, which is not the last."""
        return bool(self.tuning.early_variants) and stage in [x.name for x in self.stages[:-1]]

    def suitable(self, case: LoadedCase) -> list[str]:
        """The variants that can run the case, and make a difference to it."""
        return self.stages[-1].suitable(case, self.variants)

    def on_gpu(self, cuda: Stage) -> "Target":
        """The target as a GPU runs it. The stage `cuda` is the plain eager run there.

        The eager target compares that run with the CPU's. In the others it comes first, so that a
        compiler is not blamed for the GPU's kernels.
        """
        if self.eager:
            return replace(self, stages=(*self.stages, cuda), variants=("default",))
        if not self.stages[-1].uses_gpu:
            return self
        tuning = replace(self.tuning, pack_nodes=0, reduction_batch=1, prefilter=None)
        return replace(self, stages=(cuda, *self.stages), tuning=tuning)
