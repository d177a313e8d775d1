"""Each relation reports a planted fault, and lets be what is no fault."""

import subprocess
import sys

import pytest

from neuri.libraries.tf.relations.derivatives import DECLARED, NO_DERIVATIVE, NO_TANGENT
from neuri.oracle import Judge, ModelFile
from neuri.process import Pool, Server
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Claim
from tests.libraries.tf.relations import planted
from tests.libraries.tf.relations.planted import EAGER, LIBRARY
from tests.libraries.tf.stages.cases import graph, judge

pytestmark = pytest.mark.skipif(not LIBRARY.version(), reason="TensorFlow is not installed")

X = "input x: float32[4, 3] grad"
ZERO = "input x: float32[3] grad = literal(1.5, 0.0, -2.0)"
FAULTS = [
    ("reverse-mode", planted.doubled_gradient, f"{X}; y = Sin(x=x)"),
    ("reverse-mode", planted.missing_conjugate, "input x: complex64[3] grad; y = Sin(x=x)"),
    ("reverse-mode", planted.nan_at_zero, f"{ZERO}; y = Square(x=x)"),
    ("second-order", planted.wrong_second_gradient, f"{X}; y = Tanh(x=x)"),
    ("forward-mode", planted.lost_tangent, f"{X}; y = Sinh(x=x)"),
    ("vectorized-map", planted.unshifted_axis, f"{X}; y = Cumsum(x=x, axis=0)"),
    ("size", planted.lost_tail, f"{X}; y = Sin(x=x)"),
    ("shape-inference", planted.wrong_shape_function, f"{X}; y = Sin(x=x)"),
    ("spelling", planted.wrong_kernel, f"{X}; y = Softmax(logits=x)"),
]
INNOCENT = [
    (NO_DERIVATIVE, f"{ZERO}; y = Relu(features=x)"),
    (NO_DERIVATIVE, f"{ZERO}; s = Square(x=x); y = Sqrt(x=s)"),
    (NO_DERIVATIVE, f"{ZERO}; a = Relu(features=x); n = Neg(x=x); b = Relu(features=n); "
     "y = Sub(x=a, y=b)"),
    (NO_DERIVATIVE, f"{ZERO}; y = Sign(x=x)"),
    (DECLARED, f"{X}; s = StopGradient(input=x); y = Mul(x=x, y=s)"),
    (DECLARED, f"{X}; y = FakeQuantWithMinMaxArgs(inputs=x, num_bits=3)"),
    (DECLARED, "input b: float32[1, 4] grad = normal(seed=5); input i: int32[1] = full(0); "
     "input x: float32[1, 1, 2, 1] = normal(seed=12); "
     'y = CropAndResize(image=x, boxes=b, box_ind=i, crop_size=[1, 3], method="nearest")'),
    (None, "input x: float32[3, 3] grad = positive_definite(); y = Cholesky(input=x)"),
]  # fmt: skip


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with Server(Judge, LIBRARY, cache) as server, Pool(server, 1) as pool:
        yield lambda job, item: next(iter(pool.map(job, [item], 120)))[1]


@pytest.fixture
def file(tmp_path):
    def write(body, before="", backward=False):
        inputs = "def example_inputs():\n    return tf.random.normal([4, 3]),"
        text = f"import os\nimport tensorflow as tf\n{before}\nmodel = lambda x: {body}\n{inputs}"
        (tmp_path / "model.py").write_text(text)
        return ModelFile(tmp_path / "model.py", backward, tmp_path)

    return write


@pytest.mark.parametrize(("variant", "plant", "text"), FAULTS)
def test_a_planted_fault_is_reported_and_its_script_shows_it(ask, variant, plant, text):
    case = graph(f"{text}; run backward()")
    healthy, _ = ask(planted.judged, (variant, case, None))
    assert healthy.tested and not healthy.fault, healthy
    verdict, raised = ask(planted.judged, (variant, case, plant))
    assert verdict.fault and raised == ("AssertionError", None), verdict
    tested = EAGER.stages[0].relations[variant].ways(case.program())[1]
    assert f"{tested.name} is wrong" in verdict.message


@pytest.mark.parametrize(("reason", "text"), INNOCENT)
def test_a_gradient_need_not_be_a_derivative_that_is_not_there(ask, reason, text):
    verdict, _ = ask(planted.judged, ("reverse-mode", graph(f"{text}; run backward()"), None))
    assert (verdict.fault, verdict.tested, verdict.dismissed) == (False, True, reason), verdict


def test_a_kink_hides_no_wrong_gradient_of_another_input(ask):
    text = f"{ZERO}; input w: float32[3] grad; r = Relu(features=x); s = Sin(x=w)"
    case = graph(f"{text}; y = AddV2(x=r, y=s); run backward()")
    verdict, _ = ask(planted.judged, ("reverse-mode", case, planted.doubled_gradient))
    assert verdict.fault and "1 of 2 elements: at [1]" in verdict.message


def test_a_tangent_of_none_hides_no_wrong_tangent_of_another_input(ask):
    sparse = "a_indices=i, a_values=x, a_shape=[1], b_indices=i, b_values=x, b_shape=[1]"
    case = graph(
        "input x: float32[1] grad; input w: float32[1] grad; input i: int64[1, 1] = full(0); "
        f"input t: float32[] = full(0); j, v, n = SparseAdd({sparse}, thresh=t); s = Sinh(x=w); "
        "y = AddN(inputs=[v, x, s]); return y; run backward()"
    )
    assert ask(planted.judged, ("forward-mode", case, None))[0].dismissed == NO_TANGENT
    verdict, _ = ask(planted.judged, ("forward-mode", case, planted.lost_tangent))
    assert verdict.fault and "1 of 2 elements: at [1]" in verdict.message


def test_a_model_file_is_not_blamed_for_its_own_gradient(ask, file):
    own = "own = tf.custom_gradient(lambda x: (x * x, lambda dy: dy))"
    job = "reverse-mode", file("own(x)", own, backward=True), None
    assert ask(planted.judged, job)[0].dismissed == DECLARED
    job = "reverse-mode", file("tf.sin(x)", backward=True), planted.doubled_gradient
    assert ask(planted.judged, job)[0].fault


def test_a_case_gets_the_relations_that_suit_it(ask, file):
    def suiting(*arguments, **options):
        return set(ask(planted.variants, file(*arguments, **options)))

    plain = {"precision", "shape-inference", "size", "vectorized-map", "threads"}
    assert suiting("tf.sin(x)") == plain
    assert suiting("tf.sin(x)", backward=True) - plain == {
        "reverse-mode",
        "second-order",
        "forward-mode",
    }
    assert suiting("tf.cumsum(x)") == plain - {"size"}
    assert suiting("x * n.assign_add(1.0)", "n = tf.Variable(0.0)") == {"precision"}


def test_a_relation_that_does_not_hold_blames_nothing(ask):
    job = EAGER.name, EAGER.pipeline("size"), graph(f"{X}; y = Cumsum(x=x, axis=0)")
    assert ask(judge, job).outcome == "unsupported"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "is_on"),
    [
        ("onednn", "(os.environ['TF_ENABLE_ONEDNN_OPTS'] == '1')"),
        ("threads", "(tf.config.threading.get_intra_op_parallelism_threads() > 1)"),
    ],
)
def test_a_fault_of_another_back_end_is_reported(ask, file, tmp_path, variant, is_on):
    assert not ask(planted.judged, (variant, file("tf.nn.softmax(x)"), None))[0].fault
    assert ask(planted.judged, (variant, file(f"tf.nn.softmax(x) + {is_on}"), None))[0].fault
    claim = Claim("planted", EAGER.pipeline(variant), "wrong-value", Place(0, Role.OUTPUT, 0))
    text = LIBRARY.reproducer(graph(f"{X}; y = Softmax(logits=x)"), claim)
    script = tmp_path / "repro.py"
    script.write_text(text.replace("(logits=x0)", f"(logits=x0) + float({is_on})"))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert "\nAssertionError" in done.stderr
