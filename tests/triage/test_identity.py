"""Reduced graphs that share a cause get one signature, and others do not."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Kind, Verdict
from neuri.rules import load_rules
from neuri.stages.observation import Place, Role
from neuri.triage.as_if import AsIf, alternatives
from neuri.triage.duplicates import Matcher
from neuri.triage.finding import Fault, Suspect
from neuri.triage.identity import identifier, same_fault, signature
from neuri.triage.known import Known, KnownFault
from neuri.triage.released_ids import released_ids
from neuri.triage.titles import plain_title
from tests.pipelines import through
from tests.regressions.index import FINDINGS


def cause(known, fault, also_wrong_in=()):
    """The known fault that it is taken for, if no part mends it."""
    experiments = SimpleNamespace(
        mending_parts=lambda _: frozenset(),
        shows_in=lambda _, __, variant: variant in also_wrong_in,
    )
    return Matcher(known, fault).match(experiments).id


def knowing(fault):
    library = known_library("torch")
    finding = replace(KnownFault.of(fault, signature(fault, library)), id="first")
    return Known(library).with_case(
        finding, fault, Suspect(fault.graph, fault.target, fault.verdict)
    )


def test_one_operator_failing_alike_in_another_rank_is_one_cause():
    def asserting(api, line):
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\na = torch.{api}(x)")
        verdict = Verdict(Outcome.FAULT, Kind.ASSERTION, f'ASSERT FAILED at "{api}.cpp":{line}')
        return Fault(graph, "torch.eager", None, verdict)

    first = asserting("max_pool2d", 10)
    known = knowing(first)
    assert cause(known, asserting("max_pool3d", 90)) == "first"
    assert cause(known, asserting("max_pool2d", 90)) is None
    assert cause(known, asserting("cumsum", 90)) is None


def failing(kind, message, origin, body):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\n{body}")
    fault = Fault(graph, "torch.eager", None, Verdict(Outcome.FAULT, kind, message, origin=origin))
    return signature(fault, known_library("torch"))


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
    assert cause(known, wrong("nanmean", Kind.SHAPE)) == "first"
    assert cause(known, wrong("cumsum", Kind.VALUE)) is None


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


def test_an_error_of_a_shared_check_is_one_cause_whoever_calls_it():
    message = "RuntimeError: {}: Expected input tensor to have an integral dtype"
    callers = ("lshift", "rshift")
    assert (
        len({failing(Kind.EXCEPTION, message.format(c), "f", "a = torch.sin(x)") for c in callers})
        == 1
    )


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

    assert cause(known, fused([1, 0], 0, AsIf("torch.softmax", None, 0, -1))) == "first"
    other = fused([0, 1], -1, AsIf("torch.permute", None, [0, 1], [1, 0]))
    assert cause(known, other) is None
    assert plain_title(other, library).endswith("wrong values, as if permute had another argument")
    assert known.contains(first.graph, first.target)
    assert not known.contains(other.graph, first.target)


def test_a_flag_that_is_left_out_may_be_what_a_rewrite_overlooks():
    graph = Graph.parse(
        "neuri-graph 1 tf\ninput x: float32[2, 2]\na = tf.raw_ops.Sum(input=x, axis=1)"
    )
    others = {as_if: other.text() for as_if, other in alternatives(graph, load_rules("tf"))}
    assert "axis=1, keep_dims=True" in others[AsIf("tf.raw_ops.Sum", "keep_dims", False, True)]


def test_an_input_handed_back_by_idle_arithmetic_is_one_cause():
    def cause(body):
        return failing(Kind.ALIASING, "", "", body)

    times_one = cause("a = torch.ones_like(x)\nb = torch.mul(x, a)")
    assert cause("a = torch.mul(x, 0)\nb = torch.Tensor.add_(a, x)") == times_one
    assert cause("a = torch.roll(x, 0)") != times_one


def test_an_operator_is_one_fault_in_relations_that_see_the_same_case_go_wrong():
    def wrong(variant):
        graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[2]\na = torch.erf(x)")
        verdict = Verdict(Outcome.FAULT, Kind.VALUE, variant=variant)
        return Fault(graph, "torch.eager", through("torch", "eager", variant), verdict)

    known, second = knowing(wrong("first")), wrong("second")
    assert cause(known, wrong("first")) == cause(known, second, ["first"]) == "first"
    assert cause(known, second) is None
    assert signature(second, known.library) == "torch eager second wrong-value: erf"


# What the verdicts of these published faults say, as far as their released ids depend on it.
_MESSAGES = {
    "2bee7beb8a": "output 0 is float32[0, 1], and in eager mode float32[1, 1]",
    "a6bef10e87": "InvalidArgumentError: Invalid shape broadcast from f32[<=2] to f32[1]",
    "027484d08f": "RuntimeError: Cannot call numel() on tensor with symbolic sizes/strides",
    "c0cc0f94f2": "output 0 is float32[], and in eager mode float16[]",
    "b01a6a807c": "output 1 differs in 1 of 1 elements",
}


@pytest.mark.parametrize("finding", [x for x in FINDINGS if x.released], ids=lambda x: x.name)
def test_the_id_that_a_release_gave_a_class_of_faults_still_suppresses(finding):
    graph = read_graph(finding.file)
    verdict = Verdict(Outcome.FAULT, Kind(finding.kind), _MESSAGES.get(finding.name, ""))
    pipeline = through(graph.library, finding.stage, finding.variant) if finding.variant else None
    fault = Fault(graph, finding.target, pipeline, verdict)
    assert identifier(finding.released) in released_ids(fault)


def test_a_layer_is_named_by_the_call_inside_it_that_is_wrong_by_itself():
    def named(call, culprit):
        graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2, 2]\ny = {call}")
        place = Place(0, Role.OUTPUT, 0)
        verdict = Verdict(Outcome.FAULT, Kind.VALUE, place=place, culprit=culprit)
        pipeline = through("torch", "eager", "forward-mode")
        return signature(Fault(graph, "torch.eager", pipeline, verdict), known_library("torch"))

    layer, norm = "torch.nn.TransformerEncoderLayer(2, 1)(x)", "torch.nn.functional.layer_norm"
    alone = named(f"{norm}(x, [2])", norm)
    assert named(layer, norm) == alone != named(layer, "torch.nn.functional.gelu")


def test_a_stack_overflow_is_one_fault_wherever_the_stack_ends():
    def error(message, origin):
        return Verdict(Outcome.FAULT, Kind.EXCEPTION, message, origin=origin)

    first = error("RecursionError: maximum recursion depth exceeded in comparison", "lists.py")
    assert same_fault(first, error("RecursionError: maximum recursion depth exceeded", "base.py"))
    assert not same_fault(first, error("TypeError: in comparison", "lists.py"))
