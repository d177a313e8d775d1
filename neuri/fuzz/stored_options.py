"""The options of a campaign's latest run on which the triage of its suspects depends."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.fuzz.settings import Settings
from neuri.store import Store

_KEY = "options"


def store_options(store: Store, settings: Settings) -> None:
    options: dict[str, object] = {
        "target": settings.targets,
        "device": settings.device,
        "watch": [str(path.absolute()) for path in settings.watch],
        "ops": settings.ops,
        "dtypes": settings.dtypes,
        "variant": settings.variants,
        "set": settings.overrides,  # Each suspect has its own too, and triage goes by those.
        "rules": [str(path.absolute()) for path in settings.rules],
    }
    if settings.suppressions:
        options["suppress"] = str(settings.suppressions.absolute())
    store.put(_KEY, options)


def recall_options(store: Store, overridden: Collection[str]) -> dict[str, Any] | None:
    """By the names of their flags. None if the campaign has not stored any."""
    options: dict[str, Any] | None = store.get(_KEY)
    for key in {"watch", "rules", "suppress"}.intersection(options or ()).difference(overridden):
        assert options is not None
        for path in [options[key]] if key == "suppress" else options[key]:
            if not Path(path).exists():
                raise UserError(
                    f"the campaign was run with --{key} {path}, which is gone. "
                    f"Say where it is now with --{key}."
                )
    return options
