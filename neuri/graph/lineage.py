"""How a graph came about: where it began, and each step since. It is one line of text."""

from pathlib import Path

SEED = "seed"
_THEN = " > "


def of_seed(path: Path) -> str:
    name = "/".join(path.absolute().parts[-2:]).encode(errors="replace").decode()
    return " ".join([SEED, *name.replace(">", "_").split()])


def extended(lineage: str, step: str) -> str:
    return f"{lineage}{_THEN}{step}"


def steps(lineage: str) -> list[str]:
    return lineage.split(_THEN) if lineage else []


def origin(lineage: str) -> str:
    """The kind of its last step."""
    return lineage.rpartition(_THEN)[2].partition(" ")[0]
