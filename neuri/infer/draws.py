"""Calls that a rule accepts, drawn by the solver that campaigns use."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from random import Random

from neuri._core import Rules
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import Form, Query, Row, read_case
from neuri.infer.worker import Answer
from neuri.rules.spec import RuleSpec

_LARGE = 100  # Past every vector width and unrolled loop, and below the 130 that campaigns draw.


@dataclass(frozen=True)
class Draw:
    form: Form
    query: Query
    shapes: tuple[tuple[int, ...] | None, ...]  # Predicted.
    # If the draw was made to reach an edge, the constraint that would rule that edge out.
    remedy: str | None = None

    def predicted(self, seen: Answer) -> bool:
        """Whether the call passed, with the predicted shapes."""
        if seen.outputs is None or len(seen.outputs) != len(self.shapes):
            return False
        pairs = zip(self.shapes, seen.outputs, strict=True)
        return all(got and want in (None, got.shape) for want, got in pairs)

    def working_rows(self, executor: QueryExecutor, rows: Iterable[Row]) -> list[Row]:
        """The rows of dtypes in which the call passes as predicted."""
        distinct = list(dict.fromkeys(rows))
        seen = executor.each(self.form, (self.query._replace(row=row) for row in distinct))
        return [row for row, each in zip(distinct, seen, strict=True) if self.predicted(each)]

    @property
    def _extents(self) -> list[int]:
        shapes = (*self.form.shapes(self.query.point), *self.shapes)
        return [extent for shape in shapes for extent in shape or ()]

    @property
    def empty(self) -> bool:
        return 0 in self._extents

    @property
    def richness(self) -> tuple[bool, float, int]:
        """Greatest for a small call in which no extent is 0 or 1, which shows the most."""
        return not self.empty, -self._extents.count(1), -sum(self._extents)


def edges(rule: RuleSpec, random: Random) -> list[tuple[str, str]]:
    """Conditions that the solver seldom meets by chance, each with its opposite."""
    extents = {name for shape in rule.tensors.values() for name in shape}
    symbols = list(rule.examples[0]) if rule.examples else []
    found = []
    for name in symbols:
        if name in extents:
            found.append((f"{name} == 0", f"{name} > 0"))
        else:
            found += [(f"{name} == 0", f"{name} != 0"), (f"{name} < 0", f"{name} >= 0")]
            found.append((f"{name} > 2", f"{name} <= 2"))
    if symbols:
        name = random.choice(symbols)
        found.append((f"{name} == {_LARGE + random.randrange(30)}", f"{name} < {_LARGE}"))
    if sized := [name for name in symbols if name in extents]:
        ones = " and ".join(f"{name} == 1" for name in sized)
        found.append((ones, " or ".join(f"{name} != 1" for name in sized)))
    return found


def draw(
    library: str, rule: RuleSpec, count: int, at: list[tuple[str, str]], random: Random
) -> list[Draw]:
    """Up to `count` calls at random and one `at` each edge, in the rule's first dtype row."""
    pinned = {name: real.pinned() for name, real in rule.reals.items()}
    text = replace(rule, rows=rule.rows[:1], reals=pinned, traits=()).text()
    rules = Rules(library)
    variants = "".join(f"{text}  require {condition}\n" for condition, _ in at)
    rules.add(f'neuri-rules 1 {library} ""\n{text}{variants}')
    wanted = [(0, None)] * count + [(index + 1, remedy) for index, (_, remedy) in enumerate(at)]
    draws: dict[object, Draw] = {}
    form = None
    for index, remedy in wanted:
        if (graph := rules.instance(index, random.getrandbits(32))) is None:
            continue
        program = graph.program()
        found, query = read_case(program)
        form = form or found
        shapes = tuple(output and output.shape for output in program.nodes[0].outputs)
        draws[query.point] = Draw(form, query, shapes, remedy)
    return list(draws.values())
