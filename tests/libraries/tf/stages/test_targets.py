"""TensorFlow's targets under the oracle. All of it runs in one worker."""

import re

import numpy as np
import pytest

from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Judge, ModelFile
from neuri.process import Pool, Server
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim, Pipeline
from neuri.triage.identity import same_fault
from tests.libraries.tf.stages import cases
from tests.libraries.tf.stages.cases import BENIGN, DENSE, FAULTS, LIMITS, graph
from tests.pipelines import through

LIBRARY = known_library("tf")

PIPELINES = [
    (name, Pipeline(stage, variant))
    for name, target in LIBRARY.targets.items()
    for stage in target.stages
    for variant in (target.variants if stage == target.stages[-1] else target.variants[:1])
    if variant not in stage.relations  # Those have tests of their own.
]
OUTPUT = Place(0, Role.OUTPUT, 0)

pytestmark = pytest.mark.skipif(not LIBRARY.version(), reason="TensorFlow is not installed")
faulty_version = pytest.mark.skipif(
    LIBRARY.version() != cases.FAULTY_VERSION, reason=f"a fault of {cases.FAULTY_VERSION}"
)


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with Server(Judge, LIBRARY, cache) as server, Pool(server, 1) as pool:
        yield lambda job, item: next(iter(pool.map(job, [item], 120)))[1]


def by_name(case):
    return case.name


@faulty_version
@pytest.mark.parametrize("case", FAULTS, ids=by_name)
def test_a_fault_is_reported_and_its_script_shows_it(ask, case):
    verdict = ask(cases.judge, case.job)
    assert (verdict.outcome, verdict.kind) == (Outcome.FAULT, case.expected), verdict
    assert same_fault(verdict, ask(cases.judge_thoroughly, case.job))
    claim = Claim("title", case.job[1], verdict.kind, verdict.place, baseline=True)
    raised = ask(cases.run_script, LIBRARY.reproducer(case.job[2], claim))
    expected = verdict.message.partition(":")[0] if case.expected == "exception" else None
    assert raised == (expected or "AssertionError")


@pytest.mark.parametrize(
    "mode", ["cond(taken=False)", "while_loop(0, 3, 2)", "data_dependent(axis=0)"]
)
def test_control_flow_compiles_and_its_script_agrees(ask, mode):
    model = graph(f"input x: float32[3] grad; y = Tanh(x=x); run backward(); under {mode}")
    job = "tf.graph", through("tf", "grappler"), model
    assert ask(cases.judge, job).outcome is Outcome.VALID
    claim = Claim("title", job[1], "wrong-value", Place(0, Role.GRADIENT, 0))
    assert not ask(cases.run_script, LIBRARY.reproducer(model, claim))


@pytest.mark.parametrize("case", BENIGN, ids=by_name)
def test_a_benign_difference_is_dismissed_with_its_reason(ask, case):
    verdict = ask(cases.judge, case.job)
    assert verdict.outcome is Outcome.VALID, verdict
    assert re.search(case.expected, verdict.dismissed or "no difference"), verdict


@pytest.mark.parametrize("case", LIMITS, ids=by_name)
def test_a_declared_limit_is_unsupported_and_names_its_op(ask, case):
    verdict = ask(cases.judge, case.job)
    assert verdict.outcome is Outcome.UNSUPPORTED, verdict
    assert case.expected in re.findall(r"\w+", verdict.message)


@pytest.mark.parametrize(("target", "pipeline"), PIPELINES, ids=str)
def test_a_sound_model_passes_and_so_does_its_script(ask, target, pipeline):
    steps = "run forward(); run forward(shapes=[[5, 3]])"
    model = graph(f"{DENSE}; {steps}" + ("" if target == "tf.tflite" else "; run train(steps=2)"))
    verdict = ask(cases.judge, (target, pipeline, model))
    assert (verdict.outcome, verdict.dismissed) == (Outcome.VALID, None), verdict
    place = Place(1, Role.OUTPUT, 0) if target == "tf.tflite" else Place(3, Role.GRADIENT, 1)
    script = LIBRARY.reproducer(
        model, Claim("title", pipeline, "wrong-value", place, baseline=True)
    )
    assert "neuri" not in script
    assert ask(cases.run_script, script) is None


def test_a_model_without_results_passes(ask):
    model = graph("input x: float32[2] = normal(); y = Neg(x=x); return")
    assert ask(cases.judge, ("tf.graph", through("tf", "grappler"), model)).outcome == "valid"


def test_tflite_is_not_held_to_a_model_that_asks_to_be_quantised(ask):
    model = graph("input x: float32[2] = normal(); y = FakeQuantWithMinMaxArgs(inputs=x)")
    assert ask(cases.judge, ("tf.tflite", None, model)).outcome == "unsupported"


def converted_with_a_variable(*_):
    import tensorflow as tf

    from neuri.libraries.tf.executor import helpers

    w, inputs = tf.Variable([2.0]), [tf.constant([1.0 * n]) for n in range(12)]
    content = helpers.to_tflite(lambda *xs: [x * w for x in xs], inputs)
    interpreter = helpers.load_tflite(content, xnnpack=False)
    results = helpers.run_tflite(interpreter, inputs)
    return [*interpreter.get_signature_list()], [each.item() for each in results]


def test_tflite_takes_the_supported_path_and_keeps_the_order_of_tensors(ask):
    assert ask(converted_with_a_variable, None) == (["serving_default"], [*range(0, 24, 2)])


def gist_of(_, __, text):
    from neuri.libraries.tf.executor.failures import failure
    from neuri.libraries.tf.executor.parts import Raised

    return failure(Raised(through("tf", "xla").stage.part, RuntimeError(text)))


def test_a_failed_check_of_xla_starts_with_its_cause(ask):
    found = ask(gist_of, "during context [hlo verifier]: Expected u8[4]:\n%a = u8[2,2] bitcast")
    assert found.message == "RuntimeError: Expected u8[4] (during context [hlo verifier])"
    assert found.internal


def test_doubt_follows_its_element_and_no_other(ask):
    model = graph(
        "input x: float32[2, 2] = literal(1, 1e12, 2, 3); a = Cast(x=x, DstT=int32); "
        "b = Transpose(x=a, perm=[1, 0]); y = Cast(x=b, DstT=float32)"
    )
    run = ask(cases.further_run, ("audit", model))
    [(reason, mask)] = run.values[OUTPUT].undefined.items()
    assert (reason, mask.tolist()) == ("cast out of range", [[False, False], [True, False]])
    assert not (run.control_taints or run.met_not_finite)


def test_the_audit_notes_a_nan_that_nothing_reads(ask):
    model = graph("input x: float32[] = full(2); a = Acos(x=x); y = Neg(x=x); return y")
    assert ask(cases.further_run, ("audit", model)).met_not_finite


def test_the_padding_after_the_selected_boxes_is_not_promised(ask):
    model = graph(
        "input b: float32[1, 4] = literal(0, 0, 1, 1); input s: float32[1] = full(1); "
        "input t: float32[] = full(0.5); y, n = NonMaxSuppressionV4(boxes=b, scores=s, "
        "max_output_size=3, iou_threshold=t, score_threshold=t, pad_to_max_output_size=True)"
    )
    [mask] = ask(cases.further_run, ("audit", model)).values[OUTPUT].undefined.values()
    assert mask.tolist() == [False, True, True]


def test_complex_numbers_have_no_order_to_be_clipped_by(ask):
    model = graph(
        "input x: complex64[2] = normal(); input low: complex64[2] = full(-1); "
        "input high: complex64[2] = full(1); "
        "y = ClipByValue(t=x, clip_value_min=low, clip_value_max=high)"
    )
    [mask] = ask(cases.further_run, ("audit", model)).values[OUTPUT].undefined.values()
    assert mask.all()


def test_the_precise_run_keeps_what_half_precision_loses(ask):
    model = graph(
        "input x: float16[1] grad = full(300); a = Square(x=x); y = Sqrt(x=a); run backward()"
    )
    eager, precise = (ask(cases.further_run, (name, model)) for name in ("eager", "precise"))
    assert np.isinf(eager.values[OUTPUT].data).all()
    assert precise.values[OUTPUT].data.tolist() == [300]
    assert precise.values[Place(0, Role.GRADIENT, 0)].data == pytest.approx(0.25)


def test_a_model_file_starts_each_run_from_its_own_variables(ask, tmp_path):
    (tmp_path / "model.py").write_text(
        "import tensorflow as tf\n"
        "calls, scale = tf.Variable(0.0, trainable=False), tf.Variable([1.0, 2.0])\n"
        "def model(x, power):\n"
        "    return {'y': (x * scale) ** power + calls.assign_add(1.0)}\n"
        "def example_inputs():\n"
        "    return tf.constant([3.0, 4.0]), 2\n"
    )
    file = ModelFile(tmp_path / "model.py", True, tmp_path)
    verdict = ask(cases.judge, ("tf.xla", through("tf", "xla"), file))
    assert (verdict.outcome, verdict.dismissed) == (Outcome.VALID, None), verdict
    gradient = ask(cases.further_run, ("eager", file)).values[Place(0, Role.GRADIENT, 1)]
    assert gradient.data.tolist() == [18 * 0.25, 64 * 1.0]


@pytest.mark.parametrize(
    ("result", "tested", "skipped"),
    [("SimpleNamespace(y=x + 1)", True, set()), ("lambda: x", False, {"function"})],
)
def test_results_are_looked_into_or_said_to_be_skipped(ask, tmp_path, result, tested, skipped):
    path = tmp_path / "model.py"
    path.write_text(
        "from types import SimpleNamespace\nimport tensorflow as tf\n"
        f"def model(x):\n    return {result}\ndef example_inputs():\n    return tf.ones(3)\n"
    )
    verdict = ask(cases.judge, ("tf.xla", through("tf", "xla"), ModelFile(path, False, tmp_path)))
    assert (verdict.outcome, verdict.tested, verdict.skipped) == (Outcome.VALID, tested, skipped)
