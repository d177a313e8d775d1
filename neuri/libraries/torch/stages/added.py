"""The `torch.compile` backends that other packages add as targets, through an entry point."""

import importlib.util
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from neuri import gpu
from neuri.errors import UserError
from neuri.runtimes import onnx

GROUP = "neuri.targets"
# An added backend gives its name to a target and to a stage.
_TAKEN = frozenset(
    {"eager", "aot_eager", "inductor", "script", "export", "onnx"}
    | {"dynamo", "decompositions", "torchscript", gpu.STAGE, *onnx.STAGES}
)


@cache
def _entries() -> Mapping[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=GROUP):
        found.setdefault(entry.name, []).append(entry)
    return dict(sorted(found.items()))


def names() -> list[str]:
    """None of their packages is imported."""
    return [name for name in _entries() if name not in _TAKEN]


def check_name(name: str) -> None:
    """Raises UserError if a package adds this name, and it means something else too."""
    entries = _entries().get(name, [])
    if len(entries) + (name in _TAKEN) > 1:
        owners = ["neuri"] * (name in _TAKEN) + sorted(map(_owner, entries))
        raise UserError(
            f"the name of torch.{name} is taken by {' and by '.join(owners)}. Rename the entry "
            f"point in the group {GROUP}, or uninstall its package."
        )


def backend(name: str) -> Callable[..., Any]:
    check_name(name)
    [entry] = _entries()[name]
    try:
        function: Callable[..., Any] = entry.load()
        if not callable(function):
            raise TypeError("it is not a function")
    except Exception as error:
        raise UserError(
            f"{_owner(entry)} adds torch.{name} as {entry.value}, which does not load: {error!r}"
        ) from error
    return function


def spelling(name: str) -> tuple[str, str]:
    """The statement that imports the backend, and then the expression for it."""
    [entry] = _entries()[name]
    return f"import {entry.module}", f"{entry.module}.{entry.attr}"


def folders(name: str) -> list[Path]:
    """Those of the backend's package. A lone module has none."""
    top = _package(name)
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    return [Path(each) for each in spec.submodule_search_locations or ()] if spec else []


def packages() -> set[str]:
    return set(map(_package, names()))


def _package(name: str) -> str:
    return _entries()[name][0].value.replace(":", ".").partition(".")[0].strip()


def _owner(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.value
