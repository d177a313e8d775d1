"""Operator knowledge: finding and loading rule files."""

import lzma
from collections.abc import Iterable
from pathlib import Path

from neuri._core import Rules
from neuri.errors import UserError

__all__ = ["Rules", "add_file", "load_rules", "load_stamped", "shipped", "shipped_version"]

_SUFFIXES = (".rules", ".rules.xz")


def shipped(library: str) -> Path:
    """The folder of the knowledge that comes with neuri."""
    return Path(__file__).parent / "data" / library


def rule_files(path: Path) -> list[Path]:
    """The file itself, or the rule files in a folder such as `neuri infer` writes."""
    if not path.is_dir():
        return [path]
    found = sorted(each for each in path.iterdir() if each.name.endswith(_SUFFIXES))
    if not found:
        raise UserError(f"{path} holds no rule files. `neuri infer` writes them.")
    return found


def add_file(rules: Rules, path: Path) -> str:
    """Adds a file, and gives the library version that it is stamped with."""
    try:
        text = path.read_bytes()
        if path.suffix == ".xz":
            text = lzma.decompress(text)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except lzma.LZMAError as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it, or make it again with `neuri infer`."
        ) from error
    return rules.add(text, str(path))


def load_stamped(library: str, paths: Iterable[Path]) -> tuple[Rules, dict[Path, str]]:
    """The rules of these files and folders alone, and the version stamp of each file."""
    rules = Rules(library)
    return rules, {file: add_file(rules, file) for path in paths for file in rule_files(path)}


def load_rules(library: str, extra: Iterable[Path] = (), inferred: bool = True) -> Rules:
    """The `extra` files and folders, then the shipped knowledge if the library has any."""
    own = rule_files(shipped(library)) if shipped(library).is_dir() else []
    own = [path for path in own if inferred or not path.name.startswith("inferred.")]
    return load_stamped(library, [*extra, *own])[0]


def shipped_version(library: str) -> str | None:
    """The version of the library that the shipped knowledge came from. Reads one line."""
    if not shipped(library).is_dir():
        return None
    path = rule_files(shipped(library))[0]
    try:
        with lzma.open(path) as file:
            return Rules(library).add(file.readline(), str(path))
    except (lzma.LZMAError, EOFError):
        return add_file(Rules(library), path)  # Raises the error that explains the damage.
