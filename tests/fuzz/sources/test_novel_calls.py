"""Calls and pairs that are chosen by the combinations of conditions that they add."""

from dataclasses import replace
from itertools import islice
from random import Random

import pytest

from neuri.fuzz.heuristics.covering import Conditions, Covering
from neuri.fuzz.sources import conditions
from neuri.fuzz.sources.novel_calls import NovelCalls
from neuri.fuzz.sources.pairs import Pairs
from neuri.fuzz.sources.parameters import Parameters
from neuri.fuzz.sources.reuse import with_a_call_twice, with_an_operand_again
from neuri.graph import Graph, slices
from neuri.graph.uses import inputs_of
from neuri.libraries.registry import known_library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")


@pytest.fixture(scope="module")
def context():
    return context_of(TORCH, load_rules("torch"), TORCH.load())


def parse(body):
    return Graph.parse(f"neuri-graph 1 torch\n{body}")


def drawn(source, count):
    return [each.graph for each in islice(filter(None, source.candidates(Random(0))), count)]


def test_a_new_combination_of_old_conditions_is_novel_but_less_than_a_new_condition():
    covering = Covering()
    covering.add([Conditions("pad", ("negative", "zero")), Conditions("pad", ("fill", "wide"))])
    old, combined, new = (
        covering.novelty([Conditions("pad", each)])
        for each in [("negative", "zero"), ("negative", "fill"), ("reflect", "huge")]
    )
    assert old < combined < new
    assert covering.novelty([Conditions("roll", ("negative", "zero"))]) > new


def test_conditions_are_kinds_of_argument_and_not_their_values():
    def of(shape, call):
        graph = parse(f"input x: int32[{shape}]\na: int32[{shape}] = torch.{call}")
        return conditions.of_calls(graph.program(), TORCH)

    assert of("5, 3", "tril(x, -3)") == of("7, 5", "tril(x, -4)")
    assert of("5, 3", "tril(x, -3)") != of("5, 3", "tril(x, 3)")
    assert of("5, 3", "tril(x, -3)") != of("3, 5", "tril(x, -3)")


def test_climbing_meets_more_combinations_than_drawing(context):
    def combinations(calls):
        found = (x for each in calls for x in conditions.of_calls(each.program(), TORCH))
        return {(a, b) for x in found for a in x.settings for b in (*x.settings, *x.operands)}

    def instance():
        return context.catalogue.instance_of("torch.nn.functional.avg_pool2d", random)

    random = Random(0)
    search = NovelCalls(context, "parameters", conditions.of_calls).searching(random)
    climbed = filter(None, (search([instance()]) for _ in range(20)))
    plain = filter(None, (instance() for _ in range(20)))
    assert len(combinations(climbed)) > 1.3 * len(combinations(plain))


@pytest.mark.parametrize(("source", "is_chained"), [(Parameters, False), (Pairs, True)])
def test_graphs_are_allowed_repeatable_and_made_of_independent_parts(source, is_chained, context):
    graphs = drawn(source(context), 30)
    assert not any(map(TORCH.refusal, graphs))
    assert all(len(each) >= context.joined_nodes for each in graphs)
    parts = [len(part) for each in graphs for part in slices.components(each.program())]
    assert len(parts) > len(graphs)
    assert (sorted(parts)[len(parts) // 2] > 1) is is_chained
    assert drawn(source(context), 30) == graphs


def test_a_call_that_does_not_run_is_left_out(context):
    def rehearse(candidate):
        return candidate.graph if candidate.graph.apis[0].startswith("torch.Tensor") else None

    graphs = drawn(Parameters(replace(context, rehearse=rehearse)), 5)
    assert {api.rpartition(".")[0] for each in graphs for api in each.apis} == {"torch.Tensor"}


def test_a_number_replaces_an_operand_and_fits_the_dtype():
    program = parse("input x: uint8[3]\ninput y: uint8[3]\na: uint8[3] = torch.add(x, y)").program()
    edited = [TORCH.with_a_number(program, Random(seed)) for seed in range(200)]
    assert all(len(each.sources) == len(inputs_of(each.nodes[0])) == 1 for each in edited)
    numbers = {each.nodes[0].args[1] for each in edited}
    assert (min(numbers), max(numbers)) == (0, 255)


def test_a_call_is_made_again_on_its_own_result():
    def program(*calls):
        return parse("\n".join(["input x: float32[3, 3]", *calls])).program()

    once = program("a = torch.roll(x, 1, 0)", "b = torch.cat([a, x])")
    twice = program("a = torch.roll(x, 1, 0)", "b = torch.roll(a, 1, 0)", "c = torch.cat([b, x])")
    assert with_a_call_twice(once, Random(0)) == twice


def test_a_later_call_reads_an_earlier_tensor_in_place_of_its_own_source():
    def program(*lines):
        return parse("\n".join(["input x: float32[3, 3]", *lines])).program()

    mean = "a: float32[] = torch.mean(x)"
    apart = program("input y: float32[3]", mean, "b: float32[3] = torch.sub(y, a)")
    assert with_an_operand_again(apart, Random(0)) == program(mean, "b = torch.sub(x, a)")
    alone = program(mean)
    assert with_an_operand_again(alone, Random(0)) is alone
