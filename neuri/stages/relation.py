"""A relation: several ways to compute, in eager mode, what must be the same thing.

Each is a variant of an eager target. A way is written as Python expressions over a few helper
modules. The executor evaluates those and the reproducer quotes them, so the two cannot drift apart.
Like a stage, a relation is pickled, and its module imports neither the library nor NumPy.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from neuri.graph.program import Program
from neuri.stages.observation import Array, Observation, Place, Run

T = TypeVar("T")
# Pairs of a reason, as users see it, and a mask of the elements that it clears. True is all.
Cleared: TypeAlias = Iterator[tuple[str, Array | bool]]


class Way(NamedTuple):
    """How one side departs from the plain eager run."""

    name: str  # For messages, such as "central differences".
    wrap: str = ""  # Gives what is called in place of the model `{}`, as in "looped({}, axis=0)".
    context: str = ""  # Gives a context to hold around the calls and their backward passes.
    convert: str = ""  # Names a function that is applied to each input and weight.
    # For a graph only: another model that takes the same inputs and has the same weights.
    program: Program | None = None

    @property
    def is_plain(self) -> bool:
        return not any(self[1:])


class Sides(NamedTuple):
    """What a relation's own excuses may consult."""

    ways: Sequence[Way]
    expected: Observation  # Of `ways[0]`.
    actual: Observation  # Of `ways[1]`.
    run: Callable[[Way], Run]  # Runs the case in any further way.
    load: Callable[[Way], Any]  # Gives the library's loaded case, to look into its model.
    remarks: list[str]  # An excuse that fails may add a sentence to the report.
    culprits: list[str]  # It may also name the API of a call that goes wrong by itself.


class Relation:
    name: str  # Of the variant. Findings store it.
    quantity = ""  # What it compares, for titles, if that is not the results' values.
    # The modules whose functions and classes the ways may name. Scripts carry their text, so they
    # may use only the library, `imports` and each other, and no constant of their module.
    helpers: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    # Each way makes one forward call, and only what that returns is compared.
    outputs_only = False
    one_call = False  # Only the first call is compared, with its backward pass.
    same_dtypes = True  # Whether the two sides must give the same dtypes.
    # Whether it is a fault if the way under test raises. Most ways may be refused.
    must_run = False
    # If not, only its own `excuses` apply to a wrong value that is more than negligible.
    shares_excuses = True
    # False if the reference has the same mistakes in float64, which then cannot vouch for it.
    trusts_float64 = True
    # What its way under test adds to a graph, in the words of `triage.needs`, such as `strided`.
    brings_in: tuple[str, ...] = ()

    def suits(self, features: Any) -> bool:
        """Whether it applies to the case, and makes a difference. `features` is the library's."""
        return True

    def ways(self, program: Program | None) -> Sequence[Way]:
        """The reference, the way under test, and any that can tell which of the two is wrong.

        The oracle looks for excuses in runs of the reference. `program` is None for a model file.
        """
        raise NotImplementedError

    def subject(self, place: Place) -> str:
        """What a message calls the result in this place."""
        return str(place)

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        """The wrong values that this relation alone allows, as where there is no derivative."""
        yield from ()


_latest: list[Any] = [None, None]


def features_of(case: Any, make: Callable[[Any], T]) -> T:
    """`make(case)`, kept for the latest case, since its relations are asked about one by one."""
    if _latest[0] is not case:
        _latest[:] = case, make(case)
    return cast(T, _latest[1])
