"""What a source of graphs is given, and what it must provide."""

# The feedback methods are empty on purpose, since most sources need none.
# ruff: noqa: B027

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple, TypeAlias

from neuri._core import MUTATORS, Diversity, Mutator
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.heuristics.scheduler import Scheduler
from neuri.fuzz.heuristics.supported_rules import SupportedRules
from neuri.fuzz.heuristics.yields import Yields
from neuri.fuzz.sources.catalogue import Catalogue
from neuri.graph import Graph, lineage
from neuri.libraries.common.library import Backend, Library
from neuri.stages.target import Route, Target

# Without retries, a mutator that suits few places of a graph would seldom get to act.
_TRIES = 4


class Candidate(NamedTuple):
    graph: Graph
    origin: str  # The mutator or source that made it, as the status names it.
    checked: bool  # It is expected to run: the rules accept it, or it has run before.
    parent: int | None = None  # An index into the target's corpus.
    descent: str = ""  # Its lineage, if that is more than its origin.
    # These override its source's. An empty string asks for the last stage, or for any variant.
    stage: str | None = None
    variant: str | None = None

    @property
    def lineage(self) -> str:
        return self.descent or self.origin

    @property
    def route(self) -> Route:
        """Of a candidate that a `Chooser` has taken, and so has settled the stage and variant."""
        return Route(self.stage or "", self.variant or "")


class Parent(NamedTuple):
    graph: Graph
    lineage: str
    place: int | None = None  # Its index in the target's corpus.

    def child(self, graph: Graph, origin: str, checked: bool) -> Candidate:
        return Candidate(graph, origin, checked, self.place, lineage.extended(self.lineage, origin))

    def mutant(
        self, mutator: Mutator, kind: int, donor: Graph, places: int = 0
    ) -> Candidate | None:
        """A child by `MUTATORS[kind]`, or None if that mutator declines."""
        mutant = mutator.mutate(self.graph, kind, donor, places)
        return mutant and self.child(mutant[0], MUTATORS[kind], mutant[1])

    def changed(self, origin: str, mutator: Mutator, kinds: Iterable[str]) -> Candidate | None:
        """A child by all of the named mutators in a row, or None if they all decline."""
        graph, checked, steps = self.graph, True, []
        for kind in kinds:
            tries = (mutator.mutate(graph, MUTATORS.index(kind), graph) for _ in range(_TRIES))
            if mutant := next(filter(None, tries), None):
                # Putting a graph under a mode changes none of its calls, so it stays checked.
                graph, checked = mutant[0], checked and (mutant[1] or kind == "probe_mode")
                steps.append(kind)
        if not steps:
            return None
        child = self.child(graph, origin, checked)
        return child._replace(descent=" ".join([child.descent, *steps]))


def unrehearsed(candidate: Candidate) -> Graph | None:
    return candidate.graph


@dataclass(frozen=True)
class Context:
    """What the sources of one target share."""

    library: Library
    backend: Backend
    catalogue: Catalogue
    seeds: list[Graph]
    eager_corpus: list[Parent] | None  # For a judged target. None in the fast loop itself.
    diversity: Diversity
    yields: Yields
    places: Callable[[str, int], Iterator[int]]  # See `Stats.places`.
    guided: bool  # Whether finds may steer the search.
    mcmc: bool  # If not, mutators are drawn evenly.
    largest_parent: int  # In nodes. Of a larger parent, only a piece is mutated.
    most_nodes: int  # Of a generated graph.
    # Runs a graph eagerly, and gives it with its types, unless it fails or is to be avoided.
    rehearse: Callable[[Candidate], Graph | None] = unrehearsed
    joined_nodes: int = 4  # See `Tuning`.
    supported: SupportedRules | None = None  # For a target that refuses many operators.
    focus: Focus = field(default_factory=Focus)
    corpus: list[Parent] = field(default_factory=list)
    scheduler: Scheduler = field(default_factory=Scheduler)  # Draws places in `corpus`.

    def mutator(self, random: Random) -> Mutator:
        rules, idioms = self.catalogue.rules, self.library.idioms
        return Mutator(rules, idioms, self.diversity, random.getrandbits(64))


# None stands for a failed attempt, so that a source with nothing to offer cannot block the search.
Candidates: TypeAlias = Iterator[Candidate | None]


class Source(ABC):
    """Proposes graphs for one target, and takes feedback.

    A source is made in the fork server, and each worker has a copy. What it learns from
    `note_taken` and `note_result` ends with that worker, unless it is kept in `shared` memory.
    """

    # The origins that it gives its candidates. The status counts each of them apart.
    origins: tuple[str, ...]
    # It seeks a compiler's faults, and not new code. So only compilers use it, it keeps its share
    # when it finds no new sites, and its graphs need not be small or beat more novel ones.
    aims_at_faults = False
    # Whether a compiler's prefilter chooses among its graphs.
    prefiltered = False
    # Whether the fast loop may drop its graphs when their bucket has long found nothing.
    droppable = True
    # The name of the cheapest stage that can show its kind of fault: "dynamo" or "aot_eager".
    stage: str | None = None
    # A variant, such as "dynamic", in which about half of its graphs run if it suits them.
    variant: str | None = None
    # Whether `note_parent` is called for graphs with code too. The scheduler draws those only
    # `among` the places that it is given.
    takes_code = False

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def suits(cls, library: Library, target: Target) -> bool:
        """Whether the target can take its graphs."""
        return True

    @abstractmethod
    def candidates(self, random: Random) -> Candidates:
        """Called anew for each time slice. It may go on without end."""

    def least_share(self) -> float:
        """The share of all proposals that it gets however little it has found."""
        return 0.0

    def note_parent(self, parent: Parent, is_seed: bool) -> None:
        """Called for each graph that joins the corpus."""

    def note_taken(self, candidate: Candidate) -> None:
        """Called for each candidate, of any source, before it runs or is turned down for good."""

    @property
    def takes_feedback(self) -> bool:
        """If so, the fast loop runs each of its candidates before it asks for another."""
        return type(self).note_result is not Source.note_result

    def note_result(self, candidate: Candidate, new_sites: int, diverse: bool) -> None:
        """Called after each run. `diverse` means that it added to COMET's measures."""
