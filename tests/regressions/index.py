"""Reads the regression cases and what is expected of them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Finding:
    """A published fault, as a graph. `graphs.toml` explains the fields."""

    name: str
    target: str
    kind: str
    stage: str
    signature: str = ""
    released: str = ""
    variant: str = ""
    id: str = ""
    claim: dict = field(default_factory=dict)
    flaky: str = ""

    @property
    def file(self) -> Path:
        return _FOLDER / "graphs" / f"{self.name}.graph"


@dataclass(frozen=True)
class Case:
    """A model whose right verdict is known. `cases.toml` explains the fields."""

    name: str
    target: str
    right: str
    why: str
    given: str
    backward: bool = False
    source: str = ""

    @property
    def file(self) -> Path:
        return _FOLDER / "cases" / self.name


def _read(name: str) -> dict[str, dict]:
    return tomllib.loads((_FOLDER / name).read_text())


FINDINGS = [Finding(name, **fields) for name, fields in _read("graphs.toml").items()]
CASES = [Case(name, **fields) for name, fields in _read("cases.toml").items()]
