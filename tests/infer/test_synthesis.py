import ast
import re
from itertools import combinations
from random import Random

import numpy as np
import pytest
import z3

from neuri.infer import smt
from neuri.infer._synthesis import Table
from neuri.rules.spec import evaluate


def table(symbols, points):
    terms = [(name, 0, [index]) for index, name in enumerate(symbols)]
    return Table(len(symbols), 1, terms, [], np.array(points, dtype=np.int64))


def points_of(symbols, count, seed, high=9):
    """Chains in which one symbol changes at a time, as augmentation makes them."""
    random = Random(seed)
    point, points = [1] * len(symbols), []
    for _ in range(count):
        index = random.randrange(len(point))
        point[index] = random.choice([1, random.randint(1, high)]) + 60 * (index == 0)
        point[0] = max(point[0], 61)
        points.append(tuple(point))
    return points


def values(expression, symbols, points):
    return [evaluate(expression, dict(zip(symbols, point, strict=True))) for point in points]


@pytest.mark.parametrize(
    "truth",
    [
        "a * b",
        "a // 2 + 1",
        "(a - b) // c + 1",
        "max(b - c, 0)",
        "a * b + min(c, d)",
        "(a + 2 * b - c * (d - 1) - 1) // e + 1",
        "(a - 1) * b - 2 * c + d * (e - 1) + 1",
        "a if b == 1 else c + d",
    ],
)
def test_an_expression_fitted_to_examples_holds_on_others(truth):
    symbols = "abcde"
    seen, fresh = points_of(symbols, 400, seed=1, high=7), points_of(symbols, 300, seed=2, high=7)
    found = table(symbols, seen).fit(values(truth, symbols, seen), [True] * len(seen))
    assert values(found, symbols, fresh) == values(truth, symbols, fresh), found


@pytest.mark.parametrize(
    "truth",
    ["b == c", "b <= c and d % 2 == 0", "b == c or b == 1 or c == 1", "b == c * d", "b < c + d"],
)
def test_constraints_refuse_exactly_what_the_library_does(truth):
    symbols = "abcd"
    seen, fresh = points_of(symbols, 600, seed=3), points_of(symbols, 300, seed=4)
    seen.sort(key=lambda point: not values(truth, symbols, [point])[0])
    found = table(symbols, seen).constraints([3.0 * ok for ok in values(truth, symbols, seen)])
    together = " and ".join(f"({each})" for each in found)
    assert values(together, symbols, fresh) == values(truth, symbols, fresh), found


def test_what_no_constraint_explains_is_refused_rather_than_accepted():
    random = Random(5)
    points = list(dict.fromkeys(points_of("abc", 200, seed=5)))
    worth = [3.0] + [3.0 * (random.random() < 0.5) for _ in points[1:]]
    found = table("abc", points).constraints(worth)
    accepted = values(" and ".join(f"({each})" for each in found), "abc", points)
    assert accepted[0] and not any(
        ok and not each for ok, each in zip(accepted, worth, strict=True)
    )


def generic_table(symbols):
    random = Random(6)
    return table(symbols, [[random.randint(1, 9) for _ in symbols] for _ in range(24)])


def equivalent(a, b):
    solver = z3.Solver()
    solver.add(*smt.formulas(["a > 0 and b > 0", f"({a}) != ({b})"], "ab"))
    return solver.check() == z3.unsat


def test_enumeration_keeps_one_expression_of_each_meaning():
    linear = [e for e in generic_table("ab").expressions(1) if not set(e) & set("*/%")]
    assert len(linear) > 20
    assert not any(equivalent(a, b) for a, b in combinations(linear, 2))
    found = generic_table("ab").expressions(2)
    grid = [(a, b) for a in range(1, 10) for b in range(1, 10)]
    for meaning in ("a + b + 1", "a + 2", "min(min(a, 2), b)", "2 * (a + 1)"):
        wanted = values(meaning, "ab", grid)
        [same] = [each for each in found if values(each, "ab", grid) == wanted]
        assert equivalent(same, meaning)


def test_enumeration_uses_a_symbol_once_and_no_part_without_one():
    found = generic_table("ab").expressions(2)
    assert found[:4] == ["a", "b", "1", "2"]
    # Broadcasts and divisions that round up repeat an operand in their text.
    for each in (each for each in found[4:] if " if " not in each and "- 1) //" not in each):
        for node in ast.walk(ast.parse(each)):
            if isinstance(node, ast.BinOp | ast.Call):
                used = re.findall(r"\b[ab]\b", ast.unparse(node))
                assert used and len(set(used)) == len(used), each


def test_z3_removes_what_is_implied_and_proposes_both_sides_of_a_boundary():
    analysis = smt.analyse(("k <= n", "k >= 1", "k < n + 1", "n >= 1"), (), ("n",), ("k",))
    assert analysis.needed == ("k <= n", "k >= 1")
    assert any(each["k"] == each["n"] for each in analysis.boundary)
    assert any(each["k"] > each["n"] for each in analysis.boundary)


def test_z3_divides_as_python_does():
    solver = z3.Solver()
    solver.add(*smt.formulas(["a == 7 and b == -2", "a // b != -4 or a % b != -1"], "ab"))
    assert solver.check() == z3.unsat
