from collections import Counter

from neuri._core import Diversity, Muffin, Rules, Space
from neuri.graph.uses import inputs_of
from tests.core.toy_layers import IDIOMS, RULES, diversity, is_accepted


def models(count, nodes, seed=0):
    muffin = Muffin(RULES, IDIOMS, diversity(), seed)
    return [muffin.generate(nodes) for _ in range(count)]


def test_models_have_one_input_and_one_result_and_train():
    for nodes in (1, 2, 5, 22):
        for model in models(30, nodes):
            program = model.program()
            assert is_accepted(model) and len(model) >= nodes
            assert len(program.sources) == len(program.returns) == 1
            assert len(program.nodes[-1].outputs[0].shape) == 2
            read = {tensor for node in program.nodes for tensor in inputs_of(node)}
            assert read == set(range(len(model)))
            [step] = program.plan
            assert step.name == "train" and step.kwargs["loss"] in IDIOMS.losses


def test_there_are_plain_chains_and_many_branched_cells():
    merges = Counter(sum(api in IDIOMS.merge for api in each.apis) for each in models(200, 11))
    assert merges[0] > 10 and sum(count for n, count in merges.items() if n >= 3) > 30


def test_the_least_used_layers_catch_up():
    uses = Counter(api for model in models(400, 1) for api in model.apis[:1])
    # Repeat fits inputs of one rank alone, as do these three of the other.
    assert max(uses[f"toy.{name}"] for name in ("Conv", "Pool", "Mean")) < 1.4 * min(
        uses[f"toy.{name}"] for name in ("Conv", "Pool", "Mean")
    )
    assert uses["toy.Dense"] < 1.5 * uses["toy.Repeat"]


def test_equal_seeds_give_equal_models():
    assert models(5, 6) == models(5, 6) != models(5, 6, seed=1)


def test_too_few_rules_give_none():
    rules = Rules("toy")
    assert Muffin(rules, IDIOMS, Diversity(Space(rules)), 0).generate(3) is None
