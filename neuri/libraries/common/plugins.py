"""The targets and libraries that other packages add, through entry points.

- `neuri.targets`: `mine = "package:compile"` names a `torch.compile` backend. It adds `torch.mine`.
- `neuri.stages`: `"tf.mine" = "package:TARGET"` names a `Target` of new stages. It adds `tf.mine`.
- `neuri.runtimes`: `mine = "package:RUNTIME"` names a `Runtime`, which runs ONNX models. It adds
  `torch.mine` and `keras.mine`.
- `neuri.libraries`: `mine = "package:MyLibrary"` names a subclass of `Library`. It adds `mine`.

An entry that is broken stops only the runs that use it.
"""

import importlib.metadata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint
from typing import Any, NamedTuple, TypeAlias, cast

from neuri import gpu
from neuri.errors import UserError
from neuri.runtimes.runtime import Runtime
from neuri.stages.target import Target

BACKENDS, STAGES, RUNTIMES = "neuri.targets", "neuri.stages", "neuri.runtimes"
LIBRARIES = "neuri.libraries"

# For each group, a function that makes the named target from an entry. It may raise UserError.
Groups: TypeAlias = Mapping[str, Callable[[str, EntryPoint], Target]]


class Offer(NamedTuple):
    targets: dict[str, Target]  # Those that can be tested.
    problems: dict[str, str]  # By target, why a run that names it is refused.


def offer(library: str, own: Sequence[Target], groups: Groups) -> Offer:
    """A library's own targets, and then the added ones in the order of their names."""
    declared = {target.name: target for target in own}
    # An added backend gives its name to a stage too, so it may not take one of our stages' names.
    stages = {gpu.STAGE, *(stage.name for target in own for stage in target.stages)}
    taken = {*declared, *(f"{library}.{name}" for name in stages)}
    problems = {}
    for name, entries in _by_target(library, groups).items():
        owners = ["neuri"] * (name in taken) + sorted(map(_owner, entries))
        if len(owners) > 1:
            problems[name] = (
                f"the name of {name} is taken by {' and by '.join(owners)}. Rename the entry "
                f"point in the group {entries[0].group}, or uninstall its package."
            )
            continue
        try:
            declared[name] = groups[entries[0].group](name, entries[0])
        except UserError as error:
            problems[name] = str(error)
    usable = {}
    for name, target in declared.items():
        if command := next(filter(None, (stage.missing() for stage in target.stages)), None):
            problems[name] = f"{name} is not installed. Install it with: {command}"
        else:
            usable[name] = target
    return Offer(usable, problems)


def declared_target(name: str, entry: EntryPoint) -> Target:
    """For the group `neuri.stages`."""
    return replace(cast(Target, load(entry, Target, name)), name=name)


def of_runtimes(target: Callable[[str, Runtime], Target]) -> Groups:
    """The group `neuri.runtimes`, for a library whose exporter makes targets by `target`."""
    return {RUNTIMES: lambda name, entry: target(name, load(entry, Runtime, name))}


def load(entry: EntryPoint, kind: Any, adds: str) -> Any:
    """Imports the entry's object, which must be of this kind. `adds` is its name for a user."""
    try:
        found = entry.load()
        if not isinstance(found, kind):
            raise TypeError(f"it is not a {kind.__name__}")
    except Exception as error:
        raise UserError(
            f"{_owner(entry)} adds {adds} as {entry.value}, which does not load: {error!r}"
        ) from error
    return found


def library_entries() -> list[EntryPoint]:
    return [entry for entry in _entries() if entry.group == LIBRARIES]


def package_of(entry: EntryPoint) -> str:
    return entry.value.replace(":", ".").partition(".")[0].strip()


def packages() -> set[str]:
    """The top-level packages of all entries."""
    return set(map(package_of, _entries()))


@cache
def _entries() -> list[EntryPoint]:
    every = importlib.metadata.entry_points()
    groups = (BACKENDS, STAGES, RUNTIMES, LIBRARIES)
    return [entry for group in groups for entry in every.select(group=group)]


def _by_target(library: str, groups: Groups) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for entry in _entries():
        name = entry.name if entry.group == STAGES else f"{library}.{entry.name}"
        if entry.group in groups and name.startswith(f"{library}."):
            found.setdefault(name, []).append(entry)
    return dict(sorted(found.items()))


def _owner(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.value
