"""Where an installed package keeps its files, found without importing it."""

import importlib.metadata
import importlib.util
from contextlib import suppress
from pathlib import Path


def package_folder(package: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def package_version(*distributions: str) -> str | None:
    """That of the first one that is installed."""
    for name in distributions:
        with suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
    return None


def package_files(package: str, *patterns: str) -> list[Path]:
    """The package's files that match the globs.

    An editable install imports its Python from the checkout, and may keep what was built in
    site-packages. As torch itself does, we look there for what the checkout lacks.
    """
    folder = package_folder(package)
    if folder is None:
        return []
    homes = [folder]
    with suppress(importlib.metadata.PackageNotFoundError):
        homes.append(Path(str(importlib.metadata.distribution(package).locate_file(package))))
    found = []
    for pattern in patterns:
        found += next(filter(None, (sorted(home.glob(pattern)) for home in homes)), [])
    return found
