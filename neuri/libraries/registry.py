"""Finds libraries and targets by name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from neuri.errors import UserError, unknown
from neuri.libraries.common import plugins
from neuri.libraries.common.library import Library
from neuri.libraries.keras import KerasLibrary
from neuri.libraries.tf import TensorFlowLibrary
from neuri.libraries.torch import TorchLibrary

_libraries: dict[str, Library] = {
    each.name: each for each in (TorchLibrary(), TensorFlowLibrary(), KerasLibrary())
}


def _add_installed_packages() -> dict[str, UserError]:
    """Adds the libraries of entry points. Gives the reason for each that cannot be used."""
    broken = {}
    for entry in plugins.library_entries():
        try:
            kind = plugins.load(entry, type, f"the library {entry.name}")
            if Library not in kind.__mro__:
                raise UserError(f"the library {entry.name}, {entry.value}, is not a Library")
            _libraries.setdefault(kind.name, kind())
        except UserError as error:
            broken[entry.name] = error
    return broken


_broken = _add_installed_packages()


def libraries() -> list[Library]:
    """Every library that neuri knows, installed or not."""
    return list(_libraries.values())


def known_library(name: str) -> Library:
    """The library of this name, for work that does not need it installed."""
    if name not in _libraries:
        raise _broken.get(name) or unknown("library", name, _libraries)
    return _libraries[name]


def library(name: str) -> Library:
    """The library of this name. Raises UserError unless it is installed."""
    found = known_library(name)
    if found.version() is None:
        raise UserError(f"{name} is not installed. Install it with: {found.install_command}")
    return found


def library_of(target: str) -> Library:
    """The installed library that a target such as `torch.inductor` tests."""
    owners = {name: each.name for each in libraries() for name in each.targets}
    if target not in owners:
        missing = {name: why for each in libraries() for name, why in each.missing_targets.items()}
        if target in missing:
            raise UserError(missing[target])
        if problem := _broken.get(target.partition(".")[0]):
            raise problem
        raise unknown("target", target, [*owners, *missing, *_libraries])
    return library(owners[target])


def expand_targets(names: Iterable[str]) -> list[str]:
    """Checks `--target` values, without repeats.

    A library's name stands for all its targets, unless it is the name of one of them.
    """
    targets: list[str] = []
    for name in names:
        if name in _libraries and not _is_target(name):
            targets += library(name).targets
        else:
            library_of(name)
            targets.append(name)
    return list(dict.fromkeys(targets))


@contextmanager
def registered(extra: Library) -> Iterator[Library]:
    """Makes a further library, such as a test's fake, known to this process for a while.

    Other processes learn of it by receiving the object, so it must be picklable.
    """
    before = dict(_libraries)
    _libraries[extra.name] = extra
    try:
        yield extra
    finally:
        _libraries.clear()
        _libraries.update(before)


def _is_target(name: str) -> bool:
    return any(name in (*each.targets, *each.missing_targets) for each in libraries())
