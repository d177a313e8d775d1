"""Reduced graphs that share a cause get one signature, and others do not."""

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Kind, Verdict
from neuri.rules import load_rules
from neuri.stages.observation import Place, Role
from neuri.triage.as_if import AsIf, alternatives
from neuri.triage.finding import Fault, Suspect
from neuri.triage.identity import Known, KnownFault, signature
from neuri.triage.report import title
from tests.pipelines import through


def named(body, role=Role.OUTPUT, number=0):
    graph = Graph.parse(f"neuri-graph 1 torch\n{body}")
    verdict = Verdict(Outcome.FAULT, Kind.VALUE, place=Place(0, role, number))
    fault = Fault(graph, "torch.inductor", through("torch", "inductor"), verdict)
    return signature(fault, known_library("torch"))


def test_a_result_that_is_two_operands_is_one_cause_whatever_reads_it():
    start = "input x: float32[2]\ninput i: int64[2]\na = torch.neg(x)\nb = torch."
    shared = {named(f"{start}{api}(a, 0, i, a)") for api in ("index_add", "index_copy")}
    apart = {named(f"{start}{api}(a, 0, i, x)") for api in ("index_add", "index_copy")}
    assert (len(shared), len(shared | apart)) == (1, 3)


def test_wrong_complex_gradients_are_one_cause():
    def causes(dtype):
        bodies = (f"input x: {dtype}[] grad\na = torch.{api}(x)" for api in ("tan", "sinh"))
        return {named(body, Role.GRADIENT) for body in bodies}

    assert (len(causes("complex64")), len(causes("float32"))) == (1, 2)


def test_one_operator_failing_alike_in_another_rank_is_one_cause():
    def asserting(api, line):
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\na = torch.{api}(x)")
        verdict = Verdict(Outcome.FAULT, Kind.ASSERTION, f'ASSERT FAILED at "{api}.cpp":{line}')
        return Fault(graph, "torch.eager", None, verdict)

    first = asserting("max_pool2d", 10)
    finding = KnownFault("first", "any", "internal-assertion", "eager")
    suspect = Suspect(first.graph, first.target, first.verdict)
    known = Known(known_library("torch")).with_case(finding, first, suspect)
    assert known.same_cause(asserting("max_pool3d", 90)) == "first"
    assert known.same_cause(asserting("cumsum", 90)) is None


def failing(kind, message, origin, body):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\n{body}")
    fault = Fault(graph, "torch.eager", None, Verdict(Outcome.FAULT, kind, message, origin=origin))
    return signature(fault, known_library("torch"))


def test_assertions_on_the_layout_of_out_are_one_cause():
    def causes(option):
        body = f"input y: float32[2] {option}\na = torch.sin(x, out=y)"
        return {failing(Kind.ASSERTION, f'at "{name}.cpp":1', "", body) for name in "ab"}

    assert (len(causes("layout(sparse_coo)")), len(causes(""))) == (1, 2)


def test_a_lack_of_symbolic_shapes_is_one_cause_wherever_it_is_met():
    def causes(message):
        return {failing(Kind.EXCEPTION, message, place, "a = torch.sin(x)") for place in "fg"}

    assert len(causes("RuntimeError: Cannot call numel on tensor with symbolic sizes")) == 1
    assert len(causes("IndexError: list index out of range")) == 2


def test_a_wrong_shape_and_wrong_values_of_one_operator_are_one_cause():
    def wrong(api, kind):
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\na = torch.{api}(x)")
        return Fault(graph, "torch.eager", None, Verdict(Outcome.FAULT, kind))

    first = wrong("nansum", Kind.VALUE)
    suspect = Suspect(first.graph, first.target, first.verdict)
    finding = KnownFault("first", "any", "wrong-value", "eager")
    known = Known(known_library("torch")).with_case(finding, first, suspect)
    assert known.same_cause(wrong("nanmean", Kind.SHAPE)) == "first"
    assert known.same_cause(wrong("nanmean", Kind.ALIASING)) is None


def test_a_wrong_gradient_and_its_own_op_are_one_cause():
    def cause(op, role):
        graph = Graph.parse(f"neuri-graph 1 tf\ninput x: float32[2]\na = tf.raw_ops.{op}(x=x)")
        verdict = Verdict(Outcome.FAULT, Kind.VALUE, place=Place(0, role, 0))
        fault = Fault(graph, "tf.xla", through("tf", "xla"), verdict)
        return signature(fault, known_library("tf"))

    assert cause("EluGrad", Role.OUTPUT) == cause("Elu", Role.GRADIENT) != cause("Elu", Role.OUTPUT)


def test_an_assertion_in_generated_code_is_one_cause_on_every_line():
    places = ('"/a/RegisterCPU_0.cpp":10', '"/a/RegisterCPU_2.cpp":900')
    assert len({failing(Kind.ASSERTION, each, "", "a = torch.sin(x)") for each in places}) == 1


def test_a_dtype_that_ends_a_word_is_no_part_of_the_cause():
    messages = (f"RuntimeError: it expects a float input{name}" for name in ("Double", "Long"))
    assert len({failing(Kind.EXCEPTION, each, "f", "a = torch.sin(x)") for each in messages}) == 1


def test_a_crash_that_takes_two_modes_is_one_cause_in_either_order():
    def cause(api, *modes):
        under = "".join(f"\nunder {mode}()" for mode in modes)
        return failing(Kind.CRASH, "crash (SIGSEGV)", "", f"a = torch.{api}(x){under}")

    assert cause("det", "jvp", "dispatch_mode") == cause("tril", "dispatch_mode", "jvp")
    assert cause("det", "jvp") != cause("tril", "jvp")


def test_an_error_of_a_shared_check_is_one_cause_whoever_calls_it():
    message = "RuntimeError: {}: Expected input tensor to have an integral dtype"
    callers = ("lshift", "rshift")
    assert (
        len({failing(Kind.EXCEPTION, message.format(c), "f", "a = torch.sin(x)") for c in callers})
        == 1
    )


@pytest.mark.parametrize(
    "message, shared, apart",
    [
        (
            "crash (SIGSEGV)",
            "a = torch.nn.Lazy{}(1, 1)(x)\nunder jvp()",
            "a = torch.nn.{}(1, 1, 1)(x)\nunder jvp()",
        ),
        (
            "crash (SIGABRT)",
            "input y: float32[2] strides(2)\na = torch.{}(x, out=y)",
            "input y: float32[2]\na = torch.{}(x, out=y)",
        ),
    ],
)
def test_crashes_that_share_a_cause(message, shared, apart):
    def causes(body):
        return {failing(Kind.CRASH, message, "", body.format(api)) for api in ("Conv1d", "Linear")}

    assert (len(causes(shared)), len(causes(apart))) == (1, 2)


def test_open_axes_that_come_out_empty_are_one_cause():
    def causes(variant):
        verdict = Verdict(
            Outcome.FAULT, Kind.SHAPE, "output 0 is int32[0], and in eager mode int32[1]"
        )
        graphs = (
            Graph.parse(f"neuri-graph 1 tf\ninput x: int32[1]\na = tf.raw_ops.{api}(x=x)")
            for api in ("Size", "Tile")
        )
        faults = (
            Fault(graph, "tf.tflite", through("tf", "tflite", variant), verdict) for graph in graphs
        )
        return {signature(fault, known_library("tf")) for fault in faults}

    assert (len(causes("dynamic")), len(causes("default"))) == (1, 2)


def test_each_argument_that_a_rewrite_overlooks_is_a_cause_of_its_own():
    def fused(order, axis, as_if=None):
        calls = (
            f"a = torch.permute(x, {order})\nb = torch.softmax(a, {axis})\nc = torch.matmul(b, x)"
        )
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2, 2]\n{calls}")
        verdict = Verdict(Outcome.FAULT, Kind.VALUE)
        return Fault(graph, "torch.inductor", through("torch", "inductor"), verdict, as_if)

    library = known_library("torch")
    first = fused([1, 0], -2, AsIf("torch.softmax", None, -2, -1))
    finding = KnownFault("first", signature(first, library), "wrong-value", "inductor")
    known = Known(library).with_case(
        finding, first, Suspect(first.graph, first.target, first.verdict)
    )

    assert known.same_cause(fused([1, 0], 0, AsIf("torch.softmax", None, 0, -1))) == "first"
    other = fused([0, 1], -1, AsIf("torch.permute", None, [0, 1], [1, 0]))
    assert known.same_cause(other) is None
    assert title(other, library).endswith("wrong values, as if permute had another argument")
    assert known.contains(first.graph, first.target)
    assert not known.contains(other.graph, first.target)


def test_a_flag_that_is_left_out_may_be_what_a_rewrite_overlooks():
    graph = Graph.parse(
        "neuri-graph 1 tf\ninput x: float32[2, 2]\na = tf.raw_ops.Sum(input=x, axis=1)"
    )
    others = {as_if: other.text() for as_if, other in alternatives(graph, load_rules("tf"))}
    assert "axis=1, keep_dims=True" in others[AsIf("tf.raw_ops.Sum", "keep_dims", False, True)]


def test_a_wrong_counter_is_one_cause_whatever_the_loop_does():
    def causes(number):
        body = "input x: float32[2]\na = torch.{}(x)\nunder while_loop(0, 1, 5)"
        return {named(body.format(api), number=number) for api in ("tan", "erf")}

    assert (len(causes(1)), len(causes(0))) == (1, 2)


def on_xla(kind, message, call):
    graph = Graph.parse(f"neuri-graph 1 tf\ninput x: float32[1]\na = tf.raw_ops.{call}")
    verdict = Verdict(Outcome.FAULT, kind, message, origin=call)
    fault = Fault(graph, "tf.xla", through("tf", "xla"), verdict)
    return signature(fault, known_library("tf"))


def test_a_stride_past_the_window_is_one_cause_for_every_pool():
    def causes(stride):
        arguments = f'(input=x, ksize=[1, 2], strides=[1, {stride}], padding="SAME")'
        return {on_xla(Kind.VALUE, "", op + arguments) for op in ("MaxPool3D", "AvgPool3D")}

    assert (len(causes(3)), len(causes(2))) == (1, 2)


def test_errors_about_a_bounded_extent_are_one_cause():
    def causes(shape):
        return {
            on_xla(Kind.EXCEPTION, f"Error: f32{shape}", f"{op}(x=x)") for op in ("Tile", "Pad")
        }

    assert (len(causes("[1,<=2]")), len(causes("[1,2]"))) == (1, 2)


def test_an_input_handed_back_by_idle_arithmetic_is_one_cause():
    def cause(body):
        return failing(Kind.ALIASING, "", "", body)

    times_one = cause("a = torch.ones_like(x)\nb = torch.mul(x, a)")
    assert cause("a = torch.mul(x, 0)\nb = torch.Tensor.add_(a, x)") == times_one
    assert cause("a = torch.roll(x, 0)") != times_one


def test_out_with_symbolic_extents_is_one_cause():
    messages = ("numel() on tensor with symbolic sizes", "to contain only concrete integers")
    assert len({failing(Kind.EXCEPTION, m, m, "a = torch.sin(x, out=x)") for m in messages}) == 1
