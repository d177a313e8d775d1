"""What rule inference needs from a library, beyond running a call."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from neuri.graph.program import Argument, Node, TensorType
from neuri.rules.spec import RuleSpec
from neuri.stages.observation import Array

# The name of a trait, and the number of the tensor that it is about, if any.
Trait: TypeAlias = tuple[str, int | None]
# Inference's own trait, never written to a file: an output is sparse, quantised or the like.
OPAQUE: Trait = ("opaque", None)


class Trace(NamedTuple):
    """One call that some code made, valid or not. `Ref(i)` in the node is tensor `i`."""

    node: Node
    types: tuple[TensorType, ...]
    values: tuple[Array, ...]


class Spelling(NamedTuple):
    """Another way to write a function, which takes the same arguments.

    `same` returns what the function does, `in_place` puts that into the first tensor, and `out`
    into the tensors of an extra keyword, `out`.
    """

    api: str
    kind: Literal["same", "in_place", "out"]


# The API that a suite is about, and what makes its calls. None is a call that no graph can hold.
Suite: TypeAlias = tuple[str, Callable[[], Iterable[Trace | None]]]


class Inspector(Protocol):
    """A library, imported for inference. Derive from it for the defaults.

    Its methods that run an operator are called in a worker.
    """

    def suites(self) -> Mapping[str, Suite]:
        """The library's own sources of traces, by name. Each lists its main dtype's calls first."""

    def tracing(self, keep: Callable[[Trace], None]) -> AbstractContextManager[object]:
        """Gives `keep` each call of the library that is made meanwhile."""

    def array(self, tensor: Any) -> Array:
        """A numpy copy of the tensor's values, in 64 bits."""

    def tracked(self, tensor: Any) -> Any:
        """A copy that gets a gradient. It is no leaf, so that a call may still write to it."""

    def watch(
        self, call: Callable[[], list[Any]], inputs: Sequence[Any]
    ) -> tuple[list[Any], set[Trait]]:
        """Makes the call, and gives its outputs with the traits that it showed."""
        return call(), set()

    def leaves_values_unset(self, call: Callable[[], list[Any]]) -> bool:
        """Whether the outputs hold uninitialised memory. May make the call several times."""
        return False

    def finite(self, tensors: Sequence[Any]) -> bool:
        return all((abs(self.array(tensor)) < math.inf).all() for tensor in tensors)

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        """Runs the backward pass. False if no output has a gradient."""


class Catalogue(Protocol):
    """What is known of a library's operators without importing it. Must be picklable.

    Derive from it for the defaults.
    """

    # The traits that no run can show, since one implementation always gives the same answer. Each
    # has regular expressions, separated by spaces, for the last word of its operators' names.
    unspecified: Mapping[str, str] = {}

    def operator(self, api: str) -> str:
        """The one API that stands for all the spellings of an operator."""
        return api

    def spellings(self, api: str) -> list[Spelling]:
        return []

    def declared_traits(self, api: str) -> list[str]:
        name = self.operator(api).rpartition(".")[2]
        choices = {trait: "|".join(words.split()) for trait, words in self.unspecified.items()}
        return [trait for trait, names in choices.items() if re.fullmatch(names, name)]

    def families(self) -> Mapping[str, Callable[[], Iterator[RuleSpec]]]:
        """For each API of a known family, what makes its templates."""

    def is_studied(self, suite: str) -> bool:
        """Whether rules are learned from the suite. A suite of guessed calls gives only records."""
        return True

    def options(self, api: str) -> Mapping[str, Sequence[Argument]]:
        """Keywords of a layer that may leave its types as they are, with the values to try."""
        return {}

    def inspector(self) -> Inspector:
        """Imports the library."""
