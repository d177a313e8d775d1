"""COMET's measures, and the search for what they lack."""

import os

import pytest

from neuri._core import MUTATORS, Diversity, GapFiller, Mutator, Rules, Space, simpler
from neuri.errors import FormatError
from tests.core.toy_layers import IDIOMS, RULES, SPACE, diversity, graph, is_accepted

# Ranks, dtypes and five shapes of 7 types; values of Dense, Conv, Pool and Repeat; and the 25 pairs
# of the 5 that are no merges, less those whose ranks cannot meet.
POSSIBLE = [10 + 7 * 2 + 7 * 5, (5 + 4) + (5 + 5 + 2 + 4) + 5 + 5, 25 - 3 - 3]


def covered(counted):
    return [part for part, _ in counted.counts()]


def dense(width, units, more=""):
    return graph(
        f"input x: float32[2, {width}]",
        f"a: float32[2, {units}] = toy.Dense(units={units}{more})(x)",
    )


def test_what_is_possible_follows_the_paper():
    assert diversity().counts() == [(0, each) for each in POSSIBLE]


def test_a_left_out_parameter_covers_its_default():
    counted = diversity()
    assert counted.add(dense(3, 4)) and covered(counted) == [3, 2, 0]
    assert not counted.add(dense(3, 4, ", activation=None"))
    assert counted.add(dense(3, 4, ', activation="relu"')) and covered(counted) == [3, 3, 0]


def test_five_shapes_and_five_numbers_count():
    counted = diversity()
    for number in range(1, 20):
        counted.add(dense(number, number))
    assert covered(counted) == [2 + 5, 1 + 5, 0]
    assert counted.novelty(dense(99, 99)) == 0


def test_nothing_outside_the_space_counts():
    counted = diversity()
    outside = graph(
        "input x: int8[1, 1, 1, 1]",
        'a: int8[1, 1, 1, 1] = toy.Dense(activation="swish", other=1)(x)',
    )
    assert not counted.add(outside)


def test_pairs_are_direct_and_leave_merges_out():
    counted = diversity()
    counted.add(
        graph(
            "input x: float32[1, 4, 2]",
            "a: float32[1, 2, 2] = toy.Pool(size=2)(x)",
            "b: float32[1, 2] = toy.Mean()(a)",
            "c: float32[1, 2] = toy.Add()([b, b])",
            "d: float32[1, 2] = toy.Dense(units=2)(c)",
            "e: float32[1, 1, 2] = toy.Reshape(shape=[1, 2])(d)",
            "f: float32[1, 2] = toy.Mean()(e)",
        )
    )
    assert covered(counted)[2] == 1


def test_a_space_can_be_derived_from_rules():
    rules = Rules("t")
    rules.add(
        'neuri-rules 1 t "1"\n'
        'options t.f(mode=["a", "b"])\n'
        "rule t.f(x, n, flag=True)\ntensor x[a]\nyields [a, n]\n"
        "row int8 -> int8\nrow bool -> bool\n"
        "record t.f(x, 3, flag=False)\ntensor x[2, 2]\nyields [2]\nrow int8 -> int8\n"
        "record t.g(x, 7)\ntensor x[2, 2, 2]\nyields [2]\nrow int8 -> int8\n"
    )
    inputs, values, pairs = (2 + 2 + 5) + (1 + 1 + 5), (5 + 2 + 2) + 1, 2
    assert Diversity(Space(rules)).counts() == [(0, inputs), (0, values), (0, pairs)]


def test_a_file_outlasts_its_writers_and_is_for_one_space(tmp_path):
    path = tmp_path / "table"
    assert Diversity.read_counts(str(path)) is None
    first, second = diversity(path), diversity(path)
    first.add(dense(3, 4))
    assert not second.add(dense(3, 4))
    if (child := os.fork()) == 0:
        second.add(dense(3, 5))
        os._exit(0)
    os.waitpid(child, 0)
    del first, second
    assert Diversity.read_counts(str(path)) == diversity(path).counts()
    assert covered(diversity(path)) == [3, 3, 0]
    other = Space(RULES, {"toy.Dense": SPACE["toy.Dense"]})
    assert covered(Diversity(other, str(path))) == [0, 0, 0]


def test_the_filler_covers_the_whole_space_and_then_declines():
    counted = diversity()
    filler = GapFiller(RULES, IDIOMS, counted, 0)
    made = [each for _ in range(300) if (each := filler.fill(8)) and [counted.add(each)]]
    assert all(map(is_accepted, made))
    assert covered(counted) == POSSIBLE and len(made) < 80
    assert filler.fill(8) is None


def test_what_never_runs_does_not_hold_up_the_rest():
    counted = diversity()
    filler = GapFiller(RULES, IDIOMS, counted, 0)
    for made in filter(None, (filler.fill(8) for _ in range(3000))):
        counted.attempt(made)
        if "gelu" not in made.text() and "toy.Repeat" not in made.apis:
            counted.add(made)
    assert covered(counted) == [POSSIBLE[0] - 8, POSSIBLE[1] - 2 - 5, POSSIBLE[2] - 6]


PARENT = graph(
    "input x: float32[2, 6, 3]",
    'a: float32[2, 6, 4] = toy.Conv(activation="tanh", filters=4, size=3, padding="same")(x)',
    "b: float32[2, 3, 4] = toy.Pool(size=2)(a)",
    "c: float32[2, 3, 5] = toy.Dense(units=5)(b)",
)


def mutants(name, places=0):
    mutator = Mutator(RULES, IDIOMS, diversity(), 0)
    made = (mutator.mutate(PARENT, MUTATORS.index(name), PARENT, places) for _ in range(200))
    return [each[0] for each in made if each]


@pytest.mark.parametrize("places", [0, 10])
@pytest.mark.parametrize("name", MUTATORS[:8])
def test_comets_mutators_work_on_layers(name, places):
    made = mutants(name, places)
    assert len(made) > 30 and all(map(is_accepted, made))


@pytest.mark.parametrize("name", ["strides", "view_write", "in_place", "out", "probe_layout"])
def test_mutators_decline_what_the_library_lacks(name):
    assert not mutants(name)


def test_options_survive_other_changes_and_shrink_away():
    assert all('activation="tanh"' in each.text() for each in mutants("shape"))
    assert any('activation="gelu"' in each.text() for each in mutants("parameter"))
    assert any(len(each) == 3 and "tanh" not in each.text() for each in simpler(PARENT, RULES))


def test_training_steps_name_a_loss_and_an_optimiser():
    steps = [each.program().plan[0] for each in mutants("backward") if each.trains]
    assert {step.kwargs["loss"] for step in steps} == set(IDIOMS.losses)
    assert {step.kwargs["optimizer"] for step in steps} == set(IDIOMS.optimizers)


def test_an_option_needs_a_list_of_values():
    with pytest.raises(FormatError, match=r"file:2: an option is written name=\[value"):
        Rules("t").add('neuri-rules 1 t "1"\noptions t.f(mode="a")', "file")
