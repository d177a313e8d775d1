"""Checks what a campaign is aimed at, and works out what that means for each library."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from neuri.coverage import Numbering
from neuri.errors import UserError
from neuri.fuzz.aim import names
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.aim.marking import changes_of
from neuri.fuzz.settings import Settings
from neuri.libraries.common import overrides
from neuri.libraries.common.library import Library
from neuri.process.watched import is_module, watched_files


class Aimed(NamedTuple):
    settings: Settings  # With names in full, and only the targets that the aim concerns.
    libraries: list[Library]  # Those that it concerns, with their overrides.
    focuses: dict[str, Focus]  # By library.


def aimed(
    settings: Settings, libraries: list[Library], numbering_of: Callable[[Library], Numbering]
) -> Aimed:
    """Raises UserError for a name or a patch that none of the libraries has."""
    dtypes = frozenset(map(names.dtype_named, names.listed(settings.dtypes)))
    apis = names.apis_matching(settings.ops, libraries)
    if not (settings.ops or settings.patch) and any(map(is_module, watched_files())):
        apis = {library.name: library.custom_apis() for library in libraries}
    if any(apis.values()):
        libraries = [library for library in libraries if apis[library.name]]
    changes = changes_of(settings.patch, libraries, numbering_of) if settings.patch else {}
    libraries = [each for each in libraries if each.name in changes or not changes]

    targets = [x for library in libraries for x in library.targets.values()]
    targets = [each for each in targets if not settings.leaves_out(each.name)]
    suited = [x for x in targets if any(x.name in each.region.targets for each in changes.values())]
    if is_chosen := bool(suited and not settings.targets):
        targets = suited
    if variants := names.variants_named(settings.variants, targets):
        targets = [each for each in targets if not set(variants).isdisjoint(each.variants)]
    if settings.overrides:
        libraries = with_overrides(libraries, settings.overrides)
        targets = [
            x for x in targets if not x.eager and any(x.name in y.targets for y in libraries)
        ]
        if not targets:
            raise UserError("--set changes a compiler's settings, and no target is a compiler")
    if settings.targets or is_chosen or variants or settings.overrides:
        settings = replace(settings, targets=tuple(each.name for each in targets))
    libraries = [x for x in libraries if any(each.name in x.targets for each in targets)]
    focuses = {
        x.name: replace(Focus.on(x, apis[x.name], dtypes), change=changes.get(x.name))
        for x in libraries
    }
    return Aimed(replace(settings, variants=variants), libraries, focuses)


def with_overrides(libraries: Sequence[Library], texts: Sequence[str]) -> list[Library]:
    """The libraries that have any of the settings, each with its own."""
    known = [library.settings() for library in libraries]
    values = overrides.resolved(texts, [setting for each in known for setting in each])
    owned = [{x.name: values[x.name] for x in each if x.name in values} for each in known]
    return [x.overriding(own) for x, own in zip(libraries, owned, strict=True) if own]
