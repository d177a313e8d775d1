"""Z3's part: removing constraints that the rest imply, and finding examples at each boundary."""

import ast
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import z3

from neuri.infer.forms import Point

# In Z3's own units of work, so that an answer does not depend on the machine: a few milliseconds.
_EFFORT = 40_000
_SMALL = 12  # Examples stay this near to 0.
_PRELUDE = """
(define-fun floordiv ((a Int) (b Int)) Int (ite (< b 0) (div (- a) (- b)) (div a b)))
(define-fun floormod ((a Int) (b Int)) Int (ite (< b 0) (- (mod (- a) (- b))) (mod a b)))
(define-fun min ((a Int) (b Int)) Int (ite (< a b) a b))
(define-fun max ((a Int) (b Int)) Int (ite (< a b) b a))
"""
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "floordiv",
    ast.Mod: "floormod",
    ast.Eq: "=",
    ast.NotEq: "distinct",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "-",
}


class Analysis(NamedTuple):
    needed: tuple[str, ...]  # The constraints that the others do not imply.
    boundary: tuple[dict[str, int], ...]  # Values, for the symbols that the constraints name.


def _smt(node: ast.expr) -> str:
    match node:
        case ast.Constant(value):
            return str(value)
        case ast.Name(name):
            return f"v_{name}"
        case ast.UnaryOp(op, operand):
            return f"({_OPERATORS[type(op)]} {_smt(operand)})"
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return f"({_OPERATORS[type(op)]} {_smt(left)} {_smt(right)})"
        case ast.BoolOp(op, values):
            return f"({_OPERATORS[type(op)]} {' '.join(map(_smt, values))})"
        case ast.IfExp(test, body, orelse):
            return f"(ite {_smt(test)} {_smt(body)} {_smt(orelse)})"
        case ast.Call(ast.Name("pick"), [index, *choices]):
            text = _smt(choices[0])
            for place, choice in enumerate(choices[1:], 1):
                text = f"(ite (= (mod {_smt(index)} {len(choices)}) {place}) {_smt(choice)} {text})"
            return text
        case ast.Call(ast.Name(name), args):
            return f"({name} {' '.join(map(_smt, args))})"
    raise ValueError(f"{ast.unparse(node)} is not a rule expression")


def _parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def formulas(conditions: Sequence[str], symbols: Sequence[str]) -> list[z3.BoolRef]:
    declared = "".join(f"(declare-const v_{name} Int)" for name in symbols)
    asserted = "".join(f"(assert {_smt(_parsed(each))})" for each in conditions)
    return list(z3.parse_smt2_string(_PRELUDE + declared + asserted))


def _tightened(condition: str) -> str | None:
    """The equation at an inequality's boundary: `a < b` gives `a + 1 == b`."""
    match _parsed(condition):
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.GtE() as order], [right]):
            gap = int(isinstance(order, ast.Lt))
            return f"({ast.unparse(left)}) + {gap} == ({ast.unparse(right)})"
    return None


@cache
def _solver() -> z3.Solver:
    solver = z3.SimpleSolver()
    solver.set(rlimit=_EFFORT)
    return solver


@lru_cache(maxsize=4096)  # The forms of one operator mostly arrive at the same constraints.
def analyse(
    constraints: tuple[str, ...],
    given: tuple[str, ...],
    extents: tuple[str, ...],
    others: tuple[str, ...],
) -> Analysis:
    """Studies `constraints`, which hold together with those `given`."""
    symbols = extents + others
    tight = {i: edge for i, each in enumerate(constraints) if (edge := _tightened(each))}
    always = " and ".join(["0 == 0", *given, *(f"{name} >= 0" for name in extents)])
    bounds = [f"2 <= {name} and {name} <= {_SMALL}" for name in extents]
    bounds += [f"{-_SMALL} <= {name} and {name} <= {_SMALL}" for name in others]
    base, small, *held = formulas(
        [always, " and ".join(bounds), *constraints, *tight.values()], symbols
    )
    edges = dict(zip(tight, held[len(constraints) :], strict=True))
    variables = {name: z3.Int(f"v_{name}") for name in symbols}
    solver = _solver()
    kept = list(range(len(constraints)))
    boundary = []

    def solve(*conditions: z3.BoolRef, example: bool) -> z3.CheckSatResult:
        solver.push()
        solver.add(base, *conditions)
        result = solver.check()
        if example and result == z3.sat:
            model = solver.model()
            boundary.append({n: model.eval(v, True).as_long() for n, v in variables.items()})
        solver.pop()
        return result

    for index in reversed(range(len(constraints))):
        rest = [held[other] for other in kept if other != index]
        broken = z3.Not(held[index])
        if solve(*rest, broken, small, example=True) == z3.unsat and (
            solve(*rest, broken, example=False) == z3.unsat
        ):
            kept.remove(index)
        elif index in edges:
            solve(*rest, edges[index], small, example=True)
    return Analysis(tuple(constraints[index] for index in kept), tuple(boundary))


def completed(values: dict[str, int], symbols: Sequence[str], start: Point) -> Point:
    return tuple(values.get(name, old) for name, old in zip(symbols, start, strict=True))
