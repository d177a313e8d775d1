"""What is excused and what is reported, on made-up observations."""

from dataclasses import replace

import numpy as np
import pytest

from neuri.libraries.common.taint import Reason
from neuri.oracle import Kind, excuses
from neuri.oracle.compare import Difference, describe, differences
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import EXCUSES, Comparison, explain
from neuri.oracle.failures import explain_failure
from neuri.oracle.verdict import UNEXAMINED
from neuri.stages.observation import Failure, Observation, Place, Role, Use, Value

OUTPUT, INPUT = Place(0, Role.OUTPUT, 0), Place(0, Role.INPUT, 0)
GRADIENT = Place(0, Role.GRADIENT, 0)
NAN, INF = np.nan, np.inf


def seen(values, dtype="float32", place=OUTPUT, **undefined):
    masks = {reason: np.array(mask, bool) for reason, mask in undefined.items()}
    return Observation({place: Value(dtype, np.array(values, dtype), masks)})


def marked(run, **marks):
    return Observation({OUTPUT: replace(run.values[OUTPUT], **marks)})


def evidence(audit, precise=None, noisy=None, replay=None):
    runs = (noisy or [audit]) * 24
    return Evidence(lambda: audit, lambda: precise or audit, lambda: iter(runs), lambda _: replay)


def compared(expected, actual, against_precise=False, *, audit=None, **runs):
    [difference] = differences(expected, actual, dtypes=not against_precise)
    given = evidence(audit or expected, **runs)
    return Comparison(difference, expected, actual, given, against_precise)


def outcome(expected, actual, given=None):
    """The reason for the first difference, or its kind and the elements that have none."""
    for difference in differences(expected, actual, dtypes=True):
        result = explain(Comparison(difference, expected, actual, given or evidence(expected)))
        if isinstance(result, str):
            return result
        return result.kind, None if result.elements is None else result.elements.tolist()
    return "equal"


ONES, FLIPPED, LONGER = seen([1.0, 1.0]), seen([9.0, 1.0]), seen([1.0, 1.0, 1.0])
REFUSED, PAIR = Failure("ValueError: singular"), {(OUTPUT, INPUT)}
TIED = marked(ONES, chosen={"ties": np.array([True, False])})
EITHER = {Reason.EITHER: [1]}
HALVES = seen([1, 1, 1, 1], "float16")
# For each excuse: its reason, a case that it clears, and a like one that must still be reported.
CASES = {
    excuses.negligible: (
        "negligible error",
        compared(ONES, seen([1.0001, 1.0])),
        compared(ONES, seen([1.001, 1.0])),
    ),
    excuses.allowed_by_the_relation: (
        "a kink",
        replace(
            compared(ONES, FLIPPED), relation_excuses=lambda _: [("a kink", np.array([1, 0], bool))]
        ),
        replace(
            compared(ONES, FLIPPED), relation_excuses=lambda _: [("a kink", np.array([0, 1], bool))]
        ),
    ),
    excuses.lawful_choice: (
        "ties",
        compared(ONES, FLIPPED, audit=TIED, replay=FLIPPED),
        compared(ONES, FLIPPED, audit=TIED, replay=seen([8.0, 1.0])),
    ),
    excuses.tainted_shape: (
        "randomness",
        compared(ONES, LONGER, audit=marked(seen([1, 1], randomness=1), unshaped="randomness")),
        compared(ONES, LONGER, audit=marked(TIED, unshaped="ties"), replay=ONES),
    ),
    excuses.tainted_control: (
        "randomness",
        compared(ONES, FLIPPED, audit=replace(ONES, control_taints=["randomness"])),
        compared(ONES, seen([9, 1], "int32"), audit=replace(ONES, control_taints=["randomness"])),
    ),
    excuses.tainted_elements: (
        "randomness",
        compared(ONES, FLIPPED, audit=seen([1.0, 1.0], randomness=[1, 0])),
        compared(ONES, FLIPPED, audit=seen([1.0, 1.0], randomness=[0, 1])),
    ),
    excuses.unrepeatable: (
        "eager mode is not repeatable",
        compared(ONES, FLIPPED, audit=seen([5.0, 1.0])),
        compared(ONES, FLIPPED, audit=seen([1.0, 5.0])),
    ),
    excuses.neither_finite: (
        "not finite either way",
        compared(seen([INF]), seen([NAN]), audit=seen([INF], **EITHER)),
        compared(seen([INF]), seen([1.0]), audit=seen([INF], **EITHER)),
    ),
    excuses.gradient_not_finite: (
        "gradient not finite in eager mode",
        compared(seen([NAN], place=GRADIENT), seen([0.0], place=GRADIENT)),
        compared(seen([0.0], place=GRADIENT), seen([NAN], place=GRADIENT)),
    ),
    excuses.overflow_of_the_narrow_run: (
        "low precision",
        compared(seen([INF]), seen([1e30], "float64"), against_precise=True),
        compared(seen([INF]), seen([2.0], "float64"), against_precise=True),
    ),
    excuses.few_flips_in_16_bits: (
        "low precision",
        compared(HALVES, seen([9, 1, 1, 1], "float64"), against_precise=True),
        compared(HALVES, seen([9, 9, 1, 1], "float64"), against_precise=True),
    ),
    excuses.error_of_eager_mode: (
        "low precision",
        compared(ONES, FLIPPED, precise=seen([8.0, 1.0], "float64")),
        compared(ONES, FLIPPED, precise=seen([2.0, 1.0], "float64")),
    ),
    excuses.rounding: (
        "rounding",
        compared(ONES, FLIPPED, noisy=[seen([5.0, 1.0])]),
        compared(ONES, FLIPPED, noisy=[seen([2.0, 1.0]), REFUSED]),
    ),
    excuses.scratch_output: (
        "scratch output",
        compared(ONES, LONGER, audit=seen([1.0, 1.0], **{Reason.SCRATCH: [1, 1]})),
        compared(ONES, LONGER, audit=seen([1.0, 1.0], randomness=[1, 1])),
    ),
    excuses.shape_decided_by_rounding: (
        "rounding",
        compared(ONES, LONGER, noisy=[seen([1.0])]),
        compared(ONES, LONGER, noisy=[FLIPPED, REFUSED]),
    ),
    excuses.unpromised_aliasing: (
        "aliasing that is not promised",
        compared(Observation(aliases=PAIR), Observation()),
        compared(Observation(aliases=PAIR, views=PAIR), Observation()),
    ),
}
ROWS = dict.fromkeys(excuse for row in EXCUSES.values() for excuse in row)


@pytest.mark.parametrize("excuse", ROWS)
def test_each_excuse_clears_one_case_alone_and_still_reports_another(excuse, monkeypatch):
    assert excuse in CASES, "give the new excuse a case that it must still report"
    reason, cleared, reported = CASES[excuse]
    assert explain(cleared) == reason
    assert isinstance(explain(reported), Difference)
    kind = cleared.difference.kind
    monkeypatch.setitem(EXCUSES, kind, [each for each in EXCUSES[kind] if each is not excuse])
    assert explain(cleared) != reason


@pytest.mark.parametrize(
    ("expected", "actual", "result"),
    [
        (seen([NAN, INF, 0.0, 1.0]), seen([NAN, INF, -0.0, 1.000001]), "equal"),
        (seen([1.0]), seen([1.0001]), "negligible error"),
        (seen([1.0]), seen([1.001]), (Kind.VALUE, [True])),
        (seen([INF]), seen([NAN]), (Kind.VALUE, [True])),
        (seen([1.0, NAN]), seen([NAN, 1.0]), (Kind.VALUE, [True, True])),
        (seen([2**60], "int64"), seen([2**60 + 1], "int64"), (Kind.VALUE, [True])),
        (seen([1j], "complex64"), seen([-1j], "complex64"), (Kind.VALUE, [True])),
        (seen([1], "int8"), seen([1], "int64"), (Kind.DTYPE, None)),
        (seen([1.0]), seen([[1.0]]), (Kind.SHAPE, None)),
        (seen([1.0]), Observation(), (Kind.SHAPE, None)),
        (seen([]), seen([]), "equal"),
    ],
)
def test_comparison(expected, actual, result):
    assert outcome(expected, actual) == result


def test_each_explanation_clears_only_its_own_elements():
    expected = seen([1.0, INF, 120.0, 5.0])
    given = evidence(
        audit=seen([1.0, INF, 120.0, 5.0], randomness=[1, 0, 0, 0]),
        precise=seen([1.0, 300.0, 120.0, 5.0], "float64"),
        noisy=[seen([1.0, INF, 119.0, 5.0])],
    )
    assert outcome(expected, seen([9.0, INF, 120.0, 5.0]), given) == "randomness"
    assert outcome(expected, seen([1.0, 300.0, 120.0, 5.0]), given) == "low precision"
    assert outcome(expected, seen([1.0, INF, 119.0, 5.0]), given) == "rounding"
    everything = seen([9.0, 300.0, 119.0, 6.0])
    assert outcome(expected, everything, given) == (Kind.VALUE, [False, False, False, True])


def test_a_nan_gradient_is_excused_only_if_the_run_met_such_a_value():
    place = Place(0, Role.GRADIENT, 0)
    expected, actual = seen([1.0, 2.0], place=place), seen([NAN, 3.0], place=place)
    assert outcome(expected, actual) == (Kind.VALUE, [True, True])
    expected.met_not_finite = True
    assert outcome(expected, actual) == (Kind.VALUE, [False, True])


def test_noise_does_not_excuse_a_far_larger_error():
    given = evidence(seen([120.0]), noisy=[seen([119.0])])
    assert outcome(seen([120.0]), seen([60.0]), given) == (Kind.VALUE, [True])


def test_new_aliasing_is_a_fault_and_lost_aliasing_only_if_a_view_promised_it():
    pair = {(OUTPUT, INPUT)}
    assert outcome(Observation(), Observation(aliases=pair)) == (Kind.ALIASING, None)
    assert outcome(Observation(aliases=pair, views=pair), Observation()) == (Kind.ALIASING, None)
    assert outcome(Observation(aliases=pair), Observation()) == "aliasing that is not promised"


STRIDES = "AssertionError: expected size 4==4, stride 1==4 at dim=0"
BOUNDS = "RuntimeError: index out of bounds: 0 <= tmp4 < 3L"
SINGULAR = "_LinAlgError: linalg.inv: the input matrix is singular"
SIZES = "RuntimeError: The size of tensor a (2) must match the size of tensor b (3)"


@pytest.mark.parametrize(
    ("failure", "use", "reason"),
    [
        (Failure(BOUNDS), Use.INDEX, "randomness"),
        (Failure(BOUNDS), None, None),
        (Failure(BOUNDS, compiling=True), Use.INDEX, None),
        (Failure(BOUNDS, internal=True), Use.INDEX, None),
        (Failure(SIZES), Use.SHAPE, "randomness"),
        (Failure(SIZES), Use.INDEX, None),
        (Failure("RuntimeError: ZeroDivisionError"), Use.DIVISOR, "randomness"),
        (Failure(SINGULAR), None, "randomness"),
        (Failure("KeyError: 3"), Use.BRANCH, "randomness"),
        (Failure("KeyError: 3"), Use.SHAPE, None),
        (Failure("TypeError: not a bool", compiling=True), Use.ARGUMENT, "randomness"),
        *((Failure(STRIDES), use, None) for use in (None, Use.INDEX, Use.SHAPE, Use.BRANCH)),
    ],
)
def test_an_undefined_value_excuses_only_errors_that_it_can_cause(failure, use, reason):
    audit = replace(seen([1.0], randomness=[1]), uses={use: "randomness"} if use else {})
    assert explain_failure(failure, evidence(audit)) == reason


def test_rounding_excuses_only_the_error_that_noise_causes_too():
    given = evidence(ONES, noisy=[REFUSED])
    assert explain_failure(Failure(SINGULAR), given) == "rounding"
    assert explain_failure(Failure(BOUNDS), given) is None
    assert explain_failure(Failure(SINGULAR), evidence(ONES)) is None


def test_what_only_a_failed_run_might_explain_is_unexamined():
    assert explain(compared(ONES, FLIPPED, audit=REFUSED, noisy=[ONES])) == UNEXAMINED
    assert explain(compared(ONES, FLIPPED, audit=TIED, replay=REFUSED)) == UNEXAMINED
    assert explain(compared(ONES, FLIPPED, noisy=[REFUSED])) == UNEXAMINED
    assert explain(compared(ONES, FLIPPED, audit=REFUSED, noisy=[FLIPPED])) == "rounding"
    assert explain(compared(ONES, seen([1, 1], "int32"), audit=REFUSED)).kind is Kind.DTYPE
    assert explain_failure(Failure(BOUNDS), evidence(REFUSED)) == UNEXAMINED
    assert explain_failure(Failure(STRIDES), evidence(REFUSED)) is None


def test_a_description_names_the_worst_element():
    expected, actual = seen([[1.0, 2.0, 3.0]]), seen([[1.5, 2.0, 7.0]])
    [difference] = differences(expected, actual, dtypes=True)
    assert describe(difference, expected, actual) == (
        "output 0 differs in 2 of 3 elements: at [0, 2] it is 7.0, and in eager mode 3.0"
    )


@pytest.mark.parametrize(
    ("dtype", "precise", "dismissed"),
    [
        ("float16", [9, 1, 1, 1], True),
        ("float16", [9, 9, 1, 1], False),
        ("float32", [9, 1, 1, 1], False),
    ],
)
def test_against_float64_a_few_flipped_elements_are_16_bit_rounding(dtype, precise, dismissed):
    expected, actual = seen([1, 1, 1, 1], dtype), seen(precise, "float64")
    [difference] = differences(expected, actual, dtypes=False)
    result = explain(Comparison(difference, expected, actual, evidence(expected), True))
    assert (result == "low precision") is dismissed


def test_against_float64_16_bits_also_explain_an_index_and_an_overflow():
    def reason(expected, actual):
        [difference] = differences(expected, actual, dtypes=False)
        expected.values[INPUT] = Value("float16", np.ones(4))
        return explain(Comparison(difference, expected, actual, evidence(expected), True))

    assert reason(seen([1, 1, 1, 1], "int64"), seen([2, 1, 1, 1], "int64")) == "low precision"
    for lost in INF, np.nan:
        assert reason(seen([lost], "float16"), seen([2.0], "float64")) == "low precision"


def test_a_mask_that_was_made_from_a_nan_is_still_compared():
    mask = seen([True], "bool")
    given = evidence(seen([True], "bool", **EITHER))
    assert outcome(mask, seen([False], "bool"), given) == (Kind.VALUE, [True])
