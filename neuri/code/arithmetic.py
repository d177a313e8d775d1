"""Random arithmetic on extents and scalars, whose value in each call of the model is known.

Knowing the values lets a caller fit an expression to the place where it goes, such as an index.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from random import Random
from typing import Any, NamedTuple, TypeAlias

Number: TypeAlias = bool | int | float

_LARGEST = 1 << 20  # A product of two such numbers is still exact in a float.
_EXACT_STEP = 2.0**-10  # Sums and products of its multiples are exact, in any order.
_NUDGE, _STABLE = 1e-6, 1e-4
_TRIES = 12
_CONSTANTS: dict[type, Sequence[Number]] = {
    int: (1, 2, 2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 16, 0, -1, -1, -2, -2, -3, -4, -7),
    float: (0.5, 0.5, 0.25, 1.5, 2.0, 2.5, 1.0, 3.0, 0.75, 0.0, -0.5, -1.5, -2.0, 0.1, 0.3, 1.7),
    bool: (True, False),
}
_TYPES: dict[str, tuple[type, ...]] = {
    "i": (int,),
    "f": (float,),
    "b": (bool,),
    "n": (int, int, float),
}


class Term(NamedTuple):
    text: str  # It needs no brackets around it.
    values: tuple[Any, ...]  # One for each call, all of one type.
    exact: bool = True  # No rounding went into it.

    @property
    def type(self) -> type:
        return type(self.values[0])


class Operation(NamedTuple):
    gives: type
    takes: str  # A letter for each operand: i, f, b, n (int or float), or s (a small constant).
    form: str  # With {0}, {1} and so on for the operands.
    weight: float = 1
    meaning: str = ""  # The same in plain Python, if the form names a library.


def _table(gives: type, rows: str) -> list[Operation]:
    split = (row.split(maxsplit=2) for row in rows.replace("\n", ";").split(";") if row.strip())
    return [Operation(gives, takes, form.strip(), float(weight)) for weight, takes, form in split]


# Nested divisions and remainders have forms of their own, since compilers simplify just those.
PYTHON = (
    *_table(
        int,
        """5 ii ({0} + {1}); 7 ii ({0} - {1}); 5 ii ({0} * {1}); 7 ii ({0} // {1})
        7 ii ({0} % {1}); 2 is ({0} ** {1}); 0.4 si ({0} ** {1}); 3 i (-{0}); 0.2 i (+{0})
        3 i abs({0}); 1 is ({0} << {1}); 1 is ({0} >> {1}); 0.4 si ({0} << {1})
        0.7 ii ({0} & {1}); 0.7 ii ({0} | {1}); 0.7 ii ({0} ^ {1})
        3 ii min({0}, {1}); 3 ii max({0}, {1}); 0.5 iii max({0}, {1}, {2})
        0.5 iii min([{0}, {1}, {2}]); 0.5 iii sum([{0}, {1}, {2}]); 0.3 ii math.prod([{0}, {1}])
        0.2 is pow({0}, {1})
        1 iii ({0} // {1} // {2}); 1 iii ({0} % {1} // {2}); 1 iii ({0} // {1} % {2})
        1 iii ({0} % {1} % {2}); 1 iii ({0} * {1} // {2}); 1 iii ({0} * {1} % {2})
        1 iii (({0} * {1} + {2}) // {1}); 1 iii (({0} * {1} + {2}) % {1})
        1 ii (({0} + {1} - 1) // {1}); 1 ii (-(-{0} // {1})); 1 ii ({0} // {1} * {1})
        3 f int({0}); 3 f round({0}); 3 f math.floor({0}); 3 f math.ceil({0}); 2 f math.trunc({0})
        0.3 i round({0}); 0.3 is round({0}, -{1}); 0.3 i math.ceil({0}); 0.3 i int({0})
        1 b int({0}); 0.7 bi ({0} * {1}); 0.7 ib ({0} + {1}); 0.4 bb ({0} - {1})
        2 bii ({1} if {0} else {2}); 0.4 ii ({0} or {1}); 0.4 ii ({0} and {1})""",
    ),
    *_table(
        float,
        """9 ii ({0} / {1}); 2 fn ({0} / {1}); 1 if ({0} / {1}); 2 fn ({0} + {1}); 2 fn ({0} - {1})
        1 if ({0} - {1}); 2 fn ({0} * {1}); 4 if ({0} * {1}); 1.5 fn ({0} // {1}); 1 if ({0} // {1})
        1.5 fn ({0} % {1}); 1 if ({0} % {1}); 1 fs ({0} ** {1}); 1 nf ({0} ** {1})
        0.5 is ({0} ** -{1}); 1.5 f (-{0}); 1.5 f abs({0}); 2 i float({0}); 0.3 b float({0})
        1 ff min({0}, {1}); 1 ff max({0}, {1}); 0.3 fi max({0}, {1}); 0.3 if min({0}, {1})
        1.5 fs round({0}, {1}); 2 n math.sqrt({0}); 0.6 n math.log2({0}); 0.2 n math.log({0})
        0.2 n math.sin({0}); 0.2 n math.cos({0}); 0.1 n math.tan({0}); 0.2 n math.tanh({0})
        0.2 ns math.pow({0}, {1}); 0.2 n math.fabs({0}); 0.2 nn math.fmod({0}, {1})
        1 bff ({1} if {0} else {2}); 0.3 bf ({0} * {1})""",
    ),
    *_table(
        bool,
        """3 nn ({0} < {1}); 3 nn ({0} <= {1}); 3 nn ({0} > {1}); 3 nn ({0} >= {1})
        2 nn ({0} == {1}); 2 nn ({0} != {1}); 3 ii ({0} % {1} == 0); 1 iii ({0} < {1} <= {2})
        0.5 iii ({0} >= {1} != {2}); 1.5 bb ({0} and {1}); 1.5 bb ({0} or {1}); 1.5 b (not {0})
        1 bb ({0} & {1}); 1 bb ({0} | {1}); 0.3 bb ({0} ^ {1}); 0.5 bb ({0} == {1}); 1 n bool({0})
        0.5 f {0}.is_integer(); 0.5 iii ({0} in ({1}, {2})); 0.3 bb all([{0}, {1}])
        0.3 bb any([{0}, {1}]); 0.5 iiii (({0}, {1}) < ({2}, {3}))""",
    ),
)


class Arithmetic:
    """Makes terms over `atoms`, such as the inputs' extents. A caller may add to those."""

    def __init__(
        self, atoms: Sequence[Term], random: Random, added: Iterable[Operation] = ()
    ) -> None:
        self.atoms = list(atoms)
        self._random = random
        self._calls = len(atoms[0].values)
        operations = (*PYTHON, *added)
        self._operations = {
            kind: [each for each in operations if each.gives is kind] for kind in _CONSTANTS
        }

    def constant(self, value: Number) -> Term:
        text = repr(value)
        return Term(f"({text})" if "-" in text else text, (value,) * self._calls, _is_round(value))

    def term(self, kind: type, depth: int) -> Term:
        """Nested about so deep. It names an atom, unless no operation on the atoms is defined."""
        random, operations = self._random, self._operations[kind]
        atoms = [each for each in self.atoms if each.type is kind]
        if depth <= 0 and atoms:
            return random.choice(atoms)
        for operation in random.choices(operations, [each.weight for each in operations], k=_TRIES):
            # At the bottom only ints are sure to be at hand.
            if depth > 0 or set(operation.takes) <= set("ins"):
                operands = self._operands(operation.takes, depth - 1)
                if operands and (term := apply(operation, operands)):
                    return term
        return random.choice(atoms or [self.constant(random.choice(_CONSTANTS[kind]))])

    def _operands(self, takes: str, depth: int) -> list[Term]:
        random = self._random
        # The first operand is most often the nested one, as in `(n - 7) // 2`.
        places = [place for place, letter in enumerate(takes) if letter != "s"]
        nested = places[0] if random.random() < 0.6 else random.choice(places)
        operands = []
        for place, letter in enumerate(takes):
            if letter == "s":
                operands.append(self.constant(random.choice((0, 1, 1, 2, 2, 2, 3))))
                continue
            kind = int if depth < 0 else random.choice(_TYPES[letter])
            if place == nested:
                operands.append(self.term(kind, depth))
            elif kind is not bool and random.random() < 0.55:
                operands.append(self.constant(random.choice(_CONSTANTS[kind])))
            else:
                operands.append(self.term(kind, min(depth, random.choice((0, 0, 1)))))
        return operands

    def within(self, low: Term, high: Term, depth: int) -> Term:
        """A whole number from `low` to `high` in every call, or `low` if that range is empty."""
        term = self.term(int, depth)
        shift = max(least - value for least, value in zip(low.values, term.values, strict=True))
        fits = ["{0}", f"({{0}} {'-' if shift < 0 else '+'} {abs(shift)})"]
        wraps = [
            "({0} % ({2} + 1))" if not any(low.values) else "({1} + {0} % ({2} - {1} + 1))",
            "max({1}, min({0}, {2}))",
            "min(abs({0}) + {1}, {2})",
        ]
        for form in (*fits, self._random.choice(wraps)):
            fitted = apply(Operation(int, "iii", form), [term, low, high])
            if fitted and all(
                least <= value <= most
                for least, value, most in zip(low.values, fitted.values, high.values, strict=True)
            ):
                return fitted
        return low

    def starting_at(self, value: int | float, depth: int) -> Term | None:
        """A term that has this value in the first call."""
        terms = [self.term(type(value), depth) for _ in range(_TRIES)]
        nearest = min(terms, key=lambda each: abs(each.values[0] - value))
        first = nearest.values[0]
        forms = [("{0}", value), ("({0} + {1})", value - first)]
        if isinstance(value, float) and first:
            forms.insert(1, ("({0} * {1})", value / first))
        for form, other in forms:
            term = apply(Operation(type(value), "nn", form), [nearest, self.constant(other)])
            if term and term.values[0] == value:
                return term
        return None


def apply(operation: Operation, operands: Sequence[Term]) -> Term | None:
    """None if in some call it is undefined, too large, of another type, or hangs on rounding."""
    function = _function(operation.meaning or operation.form, len(operands))
    values: list[Number] = []
    for given in zip(*(each.values for each in operands), strict=True):
        value = _evaluate(function, given)
        is_right: bool = type(value) is operation.gives
        if not is_right or not abs(value) <= _LARGEST:
            return None
        for place, operand in enumerate(operands):
            if not (operand.exact or _is_stable(function, given, place, value)):
                return None
        values.append(value)
    is_exact = all(each.exact for each in operands) and all(map(_is_round, values))
    text = operation.form.format(*(each.text for each in operands))
    return Term(text, tuple(values), is_exact or operation.gives is not float)


def _is_round(value: Number) -> bool:
    return value % _EXACT_STEP == 0


def _is_stable(
    function: Callable[..., Any], given: Sequence[Number], place: int, value: Number
) -> bool:
    """Whether another rounding of one operand leaves the result, unlike `int(0.1 * 30)`."""
    step = _NUDGE * max(abs(given[place]), 1)
    for nudged in (given[place] - step, given[place] + step):
        other = _evaluate(function, [*given[:place], nudged, *given[place + 1 :]])
        if type(other) is not type(value) or not math.isclose(other, value, rel_tol=_STABLE):
            return False
    return True


def _evaluate(function: Callable[..., Any], given: Sequence[Number]) -> Any:
    try:
        return function(*given)
    except (ArithmeticError, ValueError):
        return None


@cache
def _function(form: str, operands: int) -> Callable[..., Any]:
    """The forms are our own tables', and never text from a graph."""
    names = "abcd"[:operands]
    return eval(f"lambda {', '.join(names)}: {form.format(*names)}", {"math": math})  # type: ignore[no-any-return]
