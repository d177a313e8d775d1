"""Rules and records, and their text in a file. `docs/rules.md` explains each part."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from types import CodeType
from typing import NamedTuple, Self


class DtypeRow(NamedTuple):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    grad: bool = False

    def text(self) -> str:
        line = f"  row {', '.join(self.inputs)} -> {', '.join(self.outputs)}"
        return f"{line.rstrip()}{' grad' * self.grad}\n"


class Real(NamedTuple):
    """The bounds of a float argument, and a value between them that is known to work."""

    low: float
    typical: float
    high: float

    @property
    def inner(self) -> float:
        """A value that is no special case, as a probability of 0 or 1 is."""
        return 0.3 if self.low < 0.3 < self.high else (self.low + self.high) / 2

    def pinned(self) -> "Real":
        return Real(self.typical, self.typical, self.typical)


@dataclass(frozen=True)
class RuleSpec:
    """A rule or record, by its `grade`. `tensors` and `reals` are in the order of the call."""

    grade: str
    call: str
    tensors: dict[str, tuple[str, ...]]
    yields: tuple[tuple[str, ...] | None, ...]
    rows: tuple[DtypeRow, ...]
    requires: tuple[str, ...] = ()
    examples: tuple[dict[str, int], ...] = ()
    reals: dict[str, Real] = field(default_factory=dict)
    dtypes: tuple[str, ...] = ()
    needs: dict[str, str] = field(default_factory=dict)
    prefers: dict[str, str] = field(default_factory=dict)
    traits: tuple[str, ...] = ()

    @property
    def api(self) -> str:
        return self.call.partition("(")[0]

    def requiring(self, conditions: Iterable[str]) -> Self:
        """With further constraints, and only the examples that meet them."""
        new = tuple(each for each in dict.fromkeys(conditions) if each not in self.requires)
        examples = (one for one in self.examples if all(evaluate(each, one) for each in new))
        return replace(self, requires=self.requires + new, examples=tuple(examples))

    def text(self, table: str | None = None) -> str:
        """With `table`, the rule names that shared table of dtypes instead of listing its rows."""
        lines = [f"{self.grade} {self.call}\n"]
        for name, extents in self.tensors.items():
            values = f" needs {self.needs[name]}" if name in self.needs else ""
            values = values or (f" prefers {self.prefers[name]}" if name in self.prefers else "")
            lines.append(f"  tensor {name}[{', '.join(extents)}]{values}\n")
        lines += [f"  real {n} from {r.low!r} to {r.high!r}\n" for n, r in self.reals.items()]
        lines += [f"  dtype {name}\n" for name in self.dtypes]
        lines += [f"  require {condition}\n" for condition in self.requires]
        for shape in self.yields:
            lines.append("  yields ?\n" if shape is None else f"  yields [{', '.join(shape)}]\n")
        lines.append(f"  dtypes {table}\n" if table else _table(self.rows)[1])
        if self.traits:
            lines.append(f"  traits {', '.join(self.traits)}\n")
        for example in filter(None, self.examples):
            lines.append(f"  example {', '.join(f'{k}={v}' for k, v in example.items())}\n")
        return "".join(lines)


@lru_cache(maxsize=256)  # The rules of one operator share a few tables.
def _table(rows: tuple[DtypeRow, ...]) -> tuple[str, str]:
    """A name that only these rows have, and their text."""
    text = "".join(row.text() for row in rows)
    return f"t{hashlib.sha256(text.encode()).hexdigest()[:10]}", text


@dataclass
class RuleFile:
    """The text of some rules, which share their tables of dtypes."""

    tables: dict[str, str] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, rules: Iterable[RuleSpec]) -> Self:
        file = cls()
        for rule in rules:
            name = None
            if len(rule.rows) > 1:
                name, text = _table(rule.rows)
                file.tables[name] = text
            file.entries.append(rule.text(name))
        return file

    def extend(self, other: "RuleFile") -> None:
        self.tables |= other.tables
        self.entries += other.entries

    def text(self, library: str, version: str) -> str:
        tables = (f"table {name}\n{rows}" for name, rows in self.tables.items())
        header = f"neuri-rules 1 {library} {json.dumps(version)}\n"
        return "\n".join([header, *tables, *dict.fromkeys(self.entries)])


# All that a rule's expressions may call.
FUNCTIONS = {"__builtins__": {}, "min": min, "max": max, "pick": lambda i, *items: items[i]}


@cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<rule>", "eval")


def evaluate(expression: str, symbols: Mapping[str, int]) -> int | None:
    """The value of an expression that neuri itself wrote; None where it has none."""
    try:
        return int(eval(_compiled(expression), FUNCTIONS, symbols))
    except (ZeroDivisionError, IndexError):
        return None
