"""Which of Inductor's patterns and passes change a graph, for `neuri patterns`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from neuri.libraries.torch.inductor import compat


def label(entry: Any) -> str:
    """A short name, which several patterns may share."""
    if handler := getattr(entry, "handler", None):
        return f"{handler.__module__.rpartition('.')[2]}.{handler.__name__}"
    return getattr(entry, "pattern_name", None) or "replacement"


def identity(entry: Any) -> str:
    return getattr(entry, "pattern_name", None) or f"{label(entry)} {entry.pattern!r}"


@contextmanager
def noting(fired: set[str]) -> Iterator[None]:
    def noted(apply: Any) -> Any:
        def call(entry: Any, *args: Any) -> Any:
            fired.add(identity(entry))
            return apply(entry, *args)

        return call

    counters = compat.require(compat.COUNTERS)
    with ExitStack() as stack:
        for kind in compat.require(compat.PATTERN_ENTRY).__subclasses__():
            stack.enter_context(mock.patch.object(kind, "apply", noted(kind.apply)))
        try:
            yield
        finally:
            fired.update(name for name, count in counters["inductor"].items() if count)
