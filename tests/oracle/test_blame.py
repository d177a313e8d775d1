"""The vote, on made-up traces: x -> first -> second."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from neuri.graph.outcome import Outcome
from neuri.oracle.blame import CONVENTION, EXTREME, blame
from neuri.oracle.evidence import Evidence
from neuri.oracle.vote import Vote
from neuri.stages.observation import (
    Failure,
    Observation,
    Phase,
    Place,
    Reach,
    Role,
    TracedStep,
    Value,
)
from neuri.stages.stage import Voter

X, FIRST, SECOND = (Place(0, Role.ACTIVATION, number) for number in range(3))


def trace(first=(1, 2), second=(3, 4), x=(0.5, 1), elementwise=False, reach=Reach.ALL):
    values = zip((X, FIRST, SECOND), (x, first, second), strict=True)
    return Observation(
        {place: Value("float32", np.array(data, "float32")) for place, data in values},
        steps=[
            TracedStep(Phase.FORWARD, "first", 0, (X,), {FIRST: "the first output"}, reach=reach),
            TracedStep(Phase.FORWARD, "second", 1, (FIRST,), {SECOND: "the second"}, elementwise),
        ],
    )


def vote(trusted=None, noisy=None, **runs):
    def evidence(name):
        run = runs[name]
        return Evidence(lambda: run, lambda: run, lambda: iter([noisy or run] * 24))

    return blame(runs, trusted, evidence)


@pytest.mark.parametrize("odd", "abc")
def test_the_odd_one_is_blamed_at_the_step_where_it_starts(odd):
    runs = {name: trace((1, 9), (3, 11)) if name == odd else trace() for name in "abc"}
    found = vote(**runs).blame
    assert (found.voters, found.api, len(found.witnesses)) == ((odd,), "first", 2)


def test_without_a_majority_all_are_named_unless_one_is_trusted():
    assert vote(a=trace(), b=trace((1, 9))).blame.who == "a or b"
    assert vote(a=trace(), b=trace((1, 9)), c=trace((1, 5))).blame.who == "a or b or c"
    assert vote(trusted="a", a=trace(), b=trace((1, 9))).blame.who == "b"


def test_a_step_after_an_innocent_difference_is_not_blamed():
    verdict = vote(a=trace(), b=trace((1, 3), (3, 400)), noisy=trace((1, 3)))
    assert (verdict.fault, verdict.dismissed) == (False, "rounding")


def test_an_update_is_judged_only_where_the_gradients_agree():
    def update(gradient, weight):
        return trace((1, gradient), weight, elementwise=True)

    assert not vote(a=update(1e-9, (3, 4)), b=update(-1e-9, (3, 5))).fault
    assert vote(a=update(1e-9, (3, 4)), b=update(-1e-9, (2, 5))).blame.api == "second"


def test_of_operands_that_are_not_finite_only_a_hidden_nan_is_a_fault():
    nan, inf = (np.nan, 1), (np.inf, 1)
    verdict = vote(a=trace(nan, x=nan), b=trace(x=nan), c=trace(x=nan))
    assert verdict.blame.voters == ("b", "c")
    assert vote(a=trace(nan, x=inf), b=trace(inf, x=inf)).dismissed == EXTREME


@pytest.mark.parametrize(
    "reach, changed, fault",
    [
        (Reach.NONE, (0, 0), True),
        (Reach.ELEMENT, (0, 0), True),
        (Reach.ELEMENT, (0, 1), True),
        (Reach.SAMPLE, (0, 1), False),
        (Reach.SAMPLE, (1, 0), True),
        (Reach.ALL, (1, 0), False),
    ],
)
def test_an_infinite_operand_excuses_only_what_it_reaches(reach, changed, fault):
    x = np.array([[np.inf, 1], [2, 3]])
    wrong = x.copy()
    wrong[changed] *= -1
    right, odd = (trace(first, x=x, reach=reach) for first in (x, wrong))
    verdict = vote(a=right, b=odd, c=right)
    assert (verdict.blame.who if fault else verdict.dismissed) == ("b" if fault else EXTREME)


def test_a_huge_operand_excuses_its_own_element():
    right, odd = (trace(y, x=(3e38, 1), reach=Reach.ELEMENT) for y in ((np.inf, 1), (3e38, 1)))
    assert vote(a=right, b=odd, c=right).dismissed == EXTREME


def test_a_promised_shape_beats_the_majority():
    runs = {"a": trace(), "b": trace((1, 2, 2)), "c": trace((1, 2, 2))}
    assert vote(**runs).blame.voters == ("a",)
    runs["b"].promised[FIRST] = (2,)
    assert vote(**runs).blame.voters == ("b", "c")


def test_a_nan_is_a_fault_unless_the_step_overflows():
    assert vote(a=trace(), b=trace((1, np.nan))).fault
    assert vote(a=trace((1e30, 0)), b=trace((1e30, np.nan))).dismissed == EXTREME


@pytest.mark.parametrize(
    "weights, penalised, fault",
    [((0, 1), True, False), ((1, 0), True, True), ((0, 1), False, True)],
)
def test_a_penalty_has_any_gradient_at_a_weight_of_zero(weights, penalised, fault):
    weight, gradient = Place(0, Role.STATE, 0), Place(1, Role.GRADIENT, 0)

    def backward(first):
        values = {weight: weights, gradient: (first, 1)}
        values |= {Place(1, Role.PENALTY, 0): 0.01} if penalised else {}
        return Observation(
            {place: Value("float32", np.array(data, "float32")) for place, data in values.items()},
            steps=[TracedStep(Phase.BACKWARD, "dense", 0, (weight,), {gradient: "the gradient"})],
        )

    assert vote(a=backward(0.5), b=backward(0.51)).fault == fault


@pytest.mark.parametrize(("x", "is_fault"), [((0.5, 1), True), ((0.5, 1.00001), False)])
def test_a_large_element_hides_an_error_in_a_small_one_only_if_the_inputs_differ(x, is_fault):
    right, wrong = (1, 1, 1e5), (2, 1, 1e5)
    assert vote(a=trace(right), b=trace(right), c=trace(wrong, x=x)).fault == is_fault


def test_a_backends_own_convention_binds_only_its_compilers_and_excuses_no_shape():
    right, other, longer = runs = [trace(first) for first in ((1, 2), (1, 9), (1, 2, 2))]
    for run in runs:
        run.steps[0] = replace(run.steps[0], portable=False)
    assert vote(a=right, b=other, c=right).dismissed == CONVENTION
    assert vote(trusted="a", a=right, b=other).fault
    assert vote(a=right, b=longer, c=right).fault


@pytest.mark.parametrize(
    ("dtype", "terms", "wrong", "fault"),
    [
        ("float16", 6000, 0.434, False),
        ("float16", 6000, 0.4, True),
        ("float16", 60, 0.434, True),
        ("float32", 6000, 0.434, True),
    ],
)
def test_a_long_sum_in_16_bits_may_be_further_off(dtype, terms, wrong, fault):
    def summed(result):
        values = {X: np.full(terms, 0.446 / terms), FIRST: [result]}
        step = TracedStep(Phase.FORWARD, "sum", 0, (X,), {FIRST: "the sum"})
        return Observation(
            {at: Value(dtype, np.array(x, dtype)) for at, x in values.items()}, steps=[step]
        )

    assert vote(a=summed(0.446), b=summed(wrong), c=summed(0.446)).fault == fault


@pytest.mark.parametrize(
    ("x", "first", "outcome"),
    [((1, 2), (), Outcome.INVALID), ((1, 2), (3,), Outcome.FAULT), ((), (), Outcome.FAULT)],
)
def test_a_refusal_is_no_fault_if_the_others_make_nothing_of_the_operands(x, first, outcome):
    run = trace(first, x=x)
    failure = Failure("RuntimeError: a large window", step=TracedStep(Phase.FORWARD, "first", 0))
    answers = iter([run, failure, run])
    peers = SimpleNamespace(ask=lambda *_: next(answers))
    poll = Vote(peers, [Voter(name, {}) for name in "abc"], None, True, 1)
    poll.cast()
    assert poll.verdict().outcome is outcome
