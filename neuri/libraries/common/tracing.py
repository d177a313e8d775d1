"""What rule inference needs from a library, beyond running a call."""

import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from neuri.errors import UserError
from neuri.graph.program import Argument, Node, TensorType
from neuri.rules.spec import RuleSpec
from neuri.stages.observation import Array

# The name of a trait, and the number of the tensor that it is about, if any.
Trait: TypeAlias = tuple[str, int | None]
# No trait of the rule format: an output is of a kind, such as sparse, that a type does not tell.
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


class Inspector(Protocol):
    """A library, imported for inference. Whatever runs an operator is called in a worker."""

    def suites(self) -> dict[str, str]:
        """The library's own sources of traces, each with the API that it is about."""

    def trace_suite(self, suite: str) -> Iterator[Trace]:
        """The calls of a suite, those in its main dtype first."""

    def trace_script(self, path: Path, keep: Callable[[Trace], None]) -> None:
        """Runs a user's script, and hands over each call before it is made."""

    def array(self, tensor: Any) -> Array:
        """A numpy copy of the tensor's values, in 64 bits."""

    def tracked(self, tensor: Any) -> Any:
        """A copy that asks for a gradient, and that a call may still write to."""

    def watch(
        self, call: Callable[[], list[Any]], inputs: Sequence[Any]
    ) -> tuple[list[Any], set[Trait]]:
        """Makes the call, and gives its outputs with the traits that it showed."""

    def leaves_values_unset(self, call: Callable[[], list[Any]]) -> bool:
        """Whether the outputs hold uninitialised memory. May make the call several times."""

    def finite(self, tensors: Sequence[Any]) -> bool: ...

    def differentiate(self, outputs: Sequence[Any]) -> bool:
        """Runs the backward pass. False if no output has a gradient."""


class Catalogue(Protocol):
    """What is known of a library's operators without importing it. Must be picklable.

    Derive from it for the defaults.
    """

    def operator(self, api: str) -> str:
        """The one API that stands for all the spellings of an operator."""

    def spellings(self, api: str) -> list[Spelling]: ...

    def declared_traits(self, api: str) -> list[str]:
        """What the documentation leaves unspecified, which no run can show."""

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        """For each API of a known family, what makes its templates."""

    def is_studied(self, suite: str) -> bool:
        """Whether its calls lead to rules. That a guessed call runs is worth only a record."""
        return True

    def options(self, api: str) -> Mapping[str, Sequence[Argument]]:
        """Keywords of a layer that may leave its types as they are, with the values to try."""
        return {}

    def inspector(self) -> Inspector:
        """Imports the library."""


def run_script(path: Path) -> None:
    """Runs a user's script as Python would, in its own folder. Its errors are the user's."""
    os.chdir(path.parent)
    sys.argv = [str(path)]
    sys.path.insert(0, str(path.parent))
    try:
        runpy.run_path(str(path), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise UserError(f"{path} exited with {stop.code}") from stop
    except Exception as error:
        cause = "".join(traceback.format_exception_only(error)).strip()
        raise UserError(f"{path} failed: {cause}") from error
