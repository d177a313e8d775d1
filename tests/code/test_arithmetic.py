import math
from random import Random

import pytest

from neuri.code.arithmetic import Arithmetic, Operation, Term, apply

ATOMS = [Term("n", (3, 8, 1)), Term("k", (-5, 0, 12)), Term("s", (0.5, -1.5, 3.0))]


def evaluated(term):
    calls = zip(*(atom.values for atom in ATOMS), strict=True)
    return tuple(eval(term.text, {"math": math, "n": n, "k": k, "s": s}) for n, k, s in calls)


@pytest.mark.parametrize("kind", [int, float, bool])
def test_a_term_has_the_values_of_its_text(kind):
    arithmetic = Arithmetic(ATOMS, Random(0))
    for _ in range(300):
        term = arithmetic.term(kind, 3)
        assert evaluated(term) == term.values
        assert {type(each) for each in term.values} == {kind}


def test_a_fitted_term_is_within_its_bounds_in_every_call():
    arithmetic = Arithmetic(ATOMS, Random(0))
    terms = [arithmetic.within(arithmetic.constant(1), ATOMS[0], 2) for _ in range(200)]
    assert len({term.values for term in terms}) > 10
    for term in terms:
        assert all(1 <= v <= n for v, n in zip(evaluated(term), ATOMS[0].values, strict=True))


@pytest.mark.parametrize("value", [7, -2, 0.125, 0.3])
def test_a_term_can_start_at_a_value(value):
    arithmetic = Arithmetic(ATOMS, Random(0))
    terms = list(filter(None, (arithmetic.starting_at(value, 1) for _ in range(30))))
    assert terms and all(evaluated(term)[0] == value for term in terms)


def test_no_result_hangs_on_rounding():
    floor = Operation(int, "f", "math.floor({0})")
    assert apply(floor, [Term("a", (3.0,), exact=False)]) is None
    assert apply(floor, [Term("a", (3.0,))]).values == (3,)
    assert apply(floor, [Term("a", (3.3,), exact=False)]).values == (3,)
