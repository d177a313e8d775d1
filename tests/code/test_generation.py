"""Generated and mutated programs stay in the grammar, and nearly all of them run."""

import ast
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest

from neuri.code import generation, mutation
from neuri.code.builder import Builder, Unfillable
from neuri.code.scope import declare
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library

TORCH = known_library("torch")
DIALECT = TORCH.dialect


@pytest.fixture(scope="module")
def backend():
    return TORCH.load()


@pytest.fixture(scope="module")
def programs():
    return [generation.generate(DIALECT, Random(seed)) for seed in range(80)]


def runs(backend, program):
    graph = Graph(program)
    return not TORCH.refusal(graph) and backend.run(graph).outcome is Outcome.VALID


def test_equal_seeds_give_equal_programs(programs):
    assert generation.generate(DIALECT, Random(7)) == programs[7]
    assert len({each.code for each in programs}) == len(programs)


def test_nearly_all_programs_run(backend, programs):
    assert sum(runs(backend, each) for each in programs) >= 0.9 * len(programs)


def test_something_changes_between_calls(programs):
    keywords = {key for each in programs for step in each.plan for key in step.kwargs}
    assert keywords >= {"before", "change", "training"}


@pytest.mark.slow
def test_each_mutator_makes_programs_that_run(backend, programs):
    random, made, ran = Random(0), Counter(), Counter()
    for parent in programs * 4:
        with suppress(Unfillable):
            mutant, name = mutation.mutate(parent, programs, DIALECT, random)
            assert mutation.is_generated(mutant)
            made[name] += 1
            ran[name] += mutant.code != parent.code and runs(backend, mutant)
    assert set(+ran) == {"insert", "wrap", "pause", "change", "splice", "drop", "swap", "replace"}
    assert ran.total() >= 0.8 * made.total()


def test_an_ordinary_graph_is_surrounded_with_python(backend):
    graph = Graph.parse("""neuri-graph 1 torch
input x: int64[7, 5]
weight w: int64[5]
a = torch.mul(x, w)
b = torch.cumsum(a, 1)""")
    made = [mutation.surround(graph.program(), DIALECT, Random(seed)) for seed in range(10)]
    assert all("torch.cumsum" in each.code and mutation.is_generated(each) for each in made)
    assert sum(runs(backend, each) for each in made) >= 9


def test_a_dialect_can_do_without_state_and_without_a_construct():
    dialect = replace(DIALECT, keeps_state=False, lacks=r"\btry\b|^generators|^modules")
    for seed in range(40):
        code = generation.generate(dialect, Random(seed)).code
        assert "try:" not in code and re.search(r"__init__\(\)\n\n    def forward\(self, t0", code)


def test_assignments_reach_the_variables_of_outer_scopes():
    tree = ast.parse("def f1(t1):\n def g1(i1):\n  t1 = I2 = i1 = 0\n  i3 = 1")
    declare(tree)
    assert [ast.unparse(each) for each in tree.body[0].body[0].body[:2]] == [
        "global I2",
        "nonlocal t1",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["do", "i", "f", "b", "t", "s", "any", "list_i", "dict_t", "iter_i"]
)
def test_every_template_can_run(backend, kind, programs):
    """A template that never runs would go unnoticed among the others."""
    base = next(each for each in programs if len(each.sources) == 1 and not each.sources[0].grad)
    shape = base.sources[0].type.shape
    sources = (*base.sources, generation.tensor("weight", shape, Random(0)))

    alone = replace(DIALECT)

    def program(template, seed):
        tree = generation.skeleton(DIALECT, ["t0"])
        *definitions, last = template.text.splitlines()
        lines = [*definitions, last if kind == "do" else f"x9 = {last}"]
        alone.templates["alone"] = [template._replace(text="\n".join(lines))]
        tree.body[0].body[1].body[2] = ast.Expr(ast.Name("HOLE_alone"))
        code = Builder(alone, Random(seed), [], shape, False).fill(tree, 0)
        return base._replace(sources=sources, code=code, plan=base.plan[:1])

    templates = DIALECT.templates[kind]
    idle = [x.text for x in templates if not any(runs(backend, program(x, n)) for n in range(4))]
    assert not idle


def test_counting_draws_uses_more_templates():
    class Forgetful(Counter):
        def __bool__(self):
            return False

    def used(draws):
        dialect, random = replace(DIALECT, draws=draws), Random(0)
        for _ in range(60):
            generation.generate(dialect, random)
        return len(draws)

    assert used(Counter()) > 1.1 * used(Forgetful())
