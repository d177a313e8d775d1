"""A spoilt result, as plain data that any version of neuri can replay."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple


class Spoil(NamedTuple):
    way: str
    place: tuple[int, str, int] | None = None  # Call, role and number.
    elements: tuple[int, ...] = ()  # In row-major order.
    values: tuple[str, ...] = ()  # What they become. As text, since JSON has no complex numbers.
    dtype: str = ""  # What the dtype becomes.
    error: str = ""  # What the run raises instead.

    def applied(self, observation: Any) -> Any:
        """A spoilt copy. Not for an `error`."""
        place = next(each for each in observation.values if each == tuple(self.place))
        value = observation.values[place]
        data = value.data.copy()
        parse = {"c": complex, "f": float, "b": "True".__eq__}.get(data.dtype.kind, int)
        for element, text in zip(self.elements, self.values, strict=True):
            data.flat[element] = parse(text)
        spoilt = replace(value, data=data, dtype=self.dtype or value.dtype)
        return replace(observation, values=observation.values | {place: spoilt})


class Case(NamedTuple):
    library: str
    graph: str
    spoil: Spoil
    missed: str | None = None  # The oracle's excuse, once it has missed the case.


def write(path: Path, cases: Iterable[Case]) -> None:
    rows = (case._asdict() | {"spoil": case.spoil._asdict()} for case in cases)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def read(path: Path) -> list[Case]:
    rows = map(json.loads, path.read_text().splitlines())
    return [Case(row["library"], row["graph"], Spoil(**row["spoil"])) for row in rows]
