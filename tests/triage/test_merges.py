"""Pairs of reduced faults, modelled on real findings, that are one fault or must stay two."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.oracle import Kind, Verdict, forms
from neuri.stages.observation import Phase, Place, Role
from neuri.stages.stage import Blame
from neuri.triage.duplicates import Matcher
from neuri.triage.experiments import Experiments
from neuri.triage.finding import Fault, Suspect
from neuri.triage.identity import signature
from neuri.triage.known import Known, KnownFault
from tests.pipelines import through

# No experiment shows anything but the mending parts.
EXPERIMENTS = SimpleNamespace(
    mending_parts=lambda fault: fault.parts,
    crosses=lambda *_: False,
    siblings=lambda _: (set(), set()),
    shows_in=lambda *_: False,
)


def fault(body, verdict, parts=(), minimal=True):
    graph = Graph.parse(f"neuri-graph 2 torch\ninput x: float32[2, 2]\n{body}")
    pipeline = through("torch", "inductor")
    return Fault(graph, "torch.inductor", pipeline, verdict, None, minimal, frozenset(parts))


def suspect(fault):
    return Suspect(fault.graph, fault.target, fault.verdict)


def knowing(*faults):
    known = Known(known_library(faults[0].graph.library))
    for each in faults:
        finding = KnownFault.of(each, signature(each, known.library))
        known = known.with_case(finding, each, suspect(each))
    return known


def merges(first, second):
    """Whether they become one finding, which must not depend on their order."""
    orders = (first, second), (second, first)
    [merged] = {bool(Matcher(knowing(old), new).match(EXPERIMENTS).id) for old, new in orders}
    return merged


def error(message, origin="wrappers.py:coerce"):
    verdict = Verdict(Outcome.FAULT, Kind.EXCEPTION, message, origin=origin)
    return fault("a = torch.mul(x, 2)", verdict)


UNEQUAL = (
    "RuntimeError: The size of tensor a (4) must match the size of tensor b (3) "
    "at non-singleton dimension 2"
)
TOO_SMALL = "RuntimeError: output with shape [3, 4] doesn't match the broadcast shape [1, 3, 4]"
NO_AXIS = "IndexError: Dimension out of range (expected to be in range of [-1, 0], but got -2)"
UNTRACKED = "RuntimeError: {} (<class 'torch.SymInt'>, 1400)is not tracked with proxy for <Tracer>"


@pytest.mark.parametrize(
    "messages",
    [
        (UNEQUAL, TOO_SMALL),
        (NO_AXIS, "IndexError: Dimension specified as -2 but tensor has no dimensions"),
        (UNTRACKED.format("s6**2"), UNTRACKED.format("s24**2*s4")),
        (UNTRACKED.format("s6"), UNTRACKED.format("2*s32 + 1")),
    ],
)
def test_wordings_that_sizes_decide_are_one_error_at_one_place(messages):
    first, second = map(error, messages)
    assert merges(first, second)
    assert knowing(first).duplicate(suspect(second))
    assert not merges(first, error(messages[1], "epilogue.py:apply"))


@pytest.mark.parametrize(
    "messages",
    [
        (UNEQUAL, "RuntimeError: weight's dtype should be float"),
        (NO_AXIS, "IndexError: list index out of range"),
        (UNTRACKED.format("s6"), "RuntimeError: s6 is not a constant"),
        (UNTRACKED.format("s6"), UNTRACKED.format("u0")),  # A size that depends on the data.
    ],
)
def test_other_messages_of_one_function_stay_apart(messages):
    assert not merges(*map(error, messages))


def test_stored_findings_of_two_wordings_keep_their_own_ids_and_cases():
    faults = error(UNEQUAL), error(TOO_SMALL)
    known = knowing(*faults)
    first, second = (each.id for each in known.faults)
    assert [known.duplicate(suspect(each)) for each in faults] == [first, second] != [first, first]


def fused(pattern, form=("non-finite",)):
    verdict = Verdict(Outcome.FAULT, Kind.VALUE, form=frozenset(form))
    return fault("a = torch.softmax(x, 1)\nb = torch.matmul(a, x)", verdict, [pattern])


def test_sibling_patterns_are_one_fault_only_if_their_errors_have_one_form():
    first = fused("the pattern _sfdp_pattern_19_half_inference")
    sibling = "the pattern _sfdp_pattern_18_bs1_inference"
    assert merges(first, fused(sibling))
    assert not merges(first, fused(sibling, ["zero"]))
    assert not merges(first, fused(sibling, []))
    assert not merges(first, fused("the pattern mm_pattern_19"))
    assert not merges(fused("the lowering of bessel_0"), fused("the lowering of bessel_1"))


NO_OPS = "the pass remove_noop_ops"
CLONE, PAD = "a = torch.clone(x)", "a = torch.nn.functional.pad(x, (0, 0))"
CODE = """input n: int = 2
run forward()
code
class Model(torch.nn.Module):
    def forward(self, t0, i0):
        return torch.from_numpy(t0.numpy().copy())
"""


def alias(body, parts=(NO_OPS,), minimal=True):
    return fault(body, Verdict(Outcome.FAULT, Kind.ALIASING), parts, minimal)


def test_copies_that_one_pass_drops_are_one_fault_whatever_made_them():
    assert merges(alias(CLONE), alias(PAD))
    assert merges(alias(CLONE), alias(CODE, minimal=False))


def test_a_dropped_copy_with_other_evidence_stays_apart():
    first, second = alias(CLONE), alias(PAD)
    assert not merges(first, alias(PAD, [NO_OPS, "the pass reinplace_inplaceable_ops"]))
    assert not merges(alias(CLONE, []), alias(PAD, []))
    assert not merges(first, alias(f"{PAD}\nreturn a\nunder cond(taken=True)"))
    assert not merges(first, alias(CODE))  # It is shown to need its int input.
    for change in {"kind": Kind.VALUE}, {"form": frozenset([forms.LOST_VIEW])}:
        other = replace(second, verdict=replace(second.verdict, **change))
        assert not merges(alias(CODE, minimal=False), other)


def test_a_finding_of_code_recognises_further_cases_of_nodes_that_merged_into_it():
    known, nodes = knowing(alias(CODE, minimal=False)), alias(PAD)
    [finding] = known.faults
    known = known.with_case(finding, nodes, suspect(nodes))
    assert known.likely(suspect(nodes))[0].id == finding.id
    assert Matcher(known, nodes).match(EXPERIMENTS).id == finding.id
    assert not Matcher(known, alias(PAD, ["the decomposition of pad"])).match(EXPERIMENTS).id


def aliased(view, message, storage="storage(1)", origin="functional_utils.py:gen_alias_from_base"):
    inputs = f"input y: float32[2] {storage}\ninput z: float32[2] {storage}"
    body = f"{inputs}\na = torch.Tensor.add_(y, 1)\nb = torch.Tensor.{view}\nreturn b"
    return fault(body, Verdict(Outcome.FAULT, Kind.EXCEPTION, message, origin=origin))


def test_one_step_that_mishandles_shared_inputs_is_one_fault_whatever_view_then_fails():
    flat = "flatten(z)", "RuntimeError: shape '[1]' is invalid for input of size 2"
    turned = "permute(z, [0])", "RuntimeError: permute(sparse_coo): number of dimensions differs"
    assert merges(aliased(*flat), aliased(*turned))
    assert not merges(aliased(*flat), aliased(*turned, origin="codegen.py:_apply_mutations"))
    assert not merges(aliased(*flat, storage=""), aliased(*turned, storage=""))
    assert not merges(aliased(*flat), aliased("erfinv(z)", turned[1]))


def test_a_faulty_lowering_that_spoils_a_value_and_another_operators_gradient_is_one_fault():
    def wrong(api, role, part):
        verdict = Verdict(Outcome.FAULT, Kind.VALUE, place=Place(0, role, 0))
        return fault(f"a = torch.{api}(x, x)", verdict, [part] if part else [])

    def pair(first, second):
        return wrong("floor_divide", Role.OUTPUT, first), wrong("remainder", Role.GRADIENT, second)

    assert merges(*pair("the lowering of div", "the lowering of div"))
    assert not merges(*pair("the lowering of div", "the lowering of remainder"))
    assert not merges(*pair("", ""))


COMPLEX = "input z: complex64[2, 2]\na = torch.tril(z)"
WRONG = Verdict(Outcome.FAULT, Kind.VALUE)
RAISED = Verdict(Outcome.FAULT, Kind.EXCEPTION, "RuntimeError: mixed types", origin="ir.py:add")
CRASH = Verdict(Outcome.FAULT, Kind.CRASH, "SIGSEGV")


def eager(body, verdict, variant=None):
    pipeline = through("torch", "eager", variant) if variant else None
    return replace(fault(body, verdict), target="torch.eager", pipeline=pipeline)


def takes_in(known, new):
    return bool(Matcher(knowing(known), new).match(EXPERIMENTS).id)


def test_a_wrong_result_takes_in_an_error_of_the_same_unusual_case_but_is_never_hidden_by_it():
    assert takes_in(fault(COMPLEX, WRONG), fault(COMPLEX, RAISED))
    assert not takes_in(fault(COMPLEX, RAISED), fault(COMPLEX, WRONG))


def test_a_wrong_result_takes_in_a_crash_of_the_same_call_in_the_same_relation():
    def in_relation(verdict, variant):
        return eager("a = torch.tril(x)", verdict, variant)

    known = in_relation(WRONG, "out-transposed")
    assert takes_in(known, in_relation(CRASH, "out-transposed"))
    assert not takes_in(known, in_relation(CRASH, "vmap"))


def test_an_error_stays_apart_from_its_operators_wrong_result_without_a_shared_unusual_case():
    known = fault(COMPLEX, WRONG)
    assert not takes_in(known, fault(COMPLEX.replace("complex64", "int32"), RAISED))
    assert not takes_in(known, fault(COMPLEX.replace("tril", "triu"), RAISED))
    assert not takes_in(known, fault(COMPLEX, RAISED, minimal=False))
    assert not takes_in(known, fault(COMPLEX, RAISED, ["the lowering of tril"]))
    for plain in "a = torch.tril(x)", "a = torch.tril(x, diagonal=1)":
        assert not takes_in(fault(plain, WRONG), fault(plain, RAISED))


def pool(layer, voter="jax", phase=Phase.FORWARD, message="", origin="", dtype="float32"):
    api, rank = f"keras.layers.{layer}", int(layer[-2])
    body = f"input x: {dtype}{[2] * (rank + 2)}\ny = {api}(output_size=1)(x)"
    kind, blame = Kind.EXCEPTION if message else Kind.VALUE, Blame((voter,), (), phase, api, 0)
    verdict = Verdict(Outcome.FAULT, kind, message, origin=origin, blame=blame)
    graph = Graph.parse(f"neuri-graph 1 keras\n{body}")
    return Fault(graph, "keras", through("torch", "inductor"), verdict, minimal=True)


def test_max_and_average_pools_that_go_wrong_alike_are_one_fault():
    first, sibling = pool("AdaptiveMaxPooling3D"), "AdaptiveAveragePooling2D"
    assert merges(first, pool(sibling))
    assert not merges(first, pool(sibling, voter="torch"))
    assert not merges(first, pool(sibling, dtype="float16"))
    assert not merges(first, pool("GlobalAveragePooling2D"))
    assert not merges(*(pool(x, phase=Phase.BACKWARD) for x in ("AdaptiveMaxPooling3D", sibling)))


def test_pools_that_fail_one_check_are_one_fault_in_any_rank_and_voter():
    def raising(layer, voter, origin, message):
        return pool(layer, voter, message=f"ValueError: {message}", origin=origin)

    negative = "Negative dimension size for {}"
    first = raising("AdaptiveMaxPooling1D", "tf.xla", "_max_pool1d", negative.format("MaxPool"))
    other = "AdaptiveAveragePooling3D", "tf.function", "_average_pool3d"
    assert merges(first, raising(*other, negative.format("AvgPool3D")))
    assert not merges(first, raising(*other, "AvgPool3D takes no such layout"))


def called(api, dtype="float32", parts=(), verdict=WRONG):
    return fault(f"input z: {dtype}[2]\na = torch.{api}(z, z)", verdict, parts)


@pytest.mark.parametrize(
    "apis",
    [
        ("Tensor.logical_or_", "Tensor.logical_and_"),
        ("_foreach_add_", "_foreach_mul_"),
        ("fft.rfft", "fft.irfft2"),
    ],
)
def test_like_wrong_results_of_one_series_are_one_fault_unless_evidence_separates_them(apis):
    first, second = apis
    assert merges(called(first), called(second))
    assert not merges(called(first), called(second, "complex64"))
    assert not merges(called(first, parts=["pass a"]), called(second, parts=["pass b"]))
    assert not merges(called(first), called(second, verdict=replace(WRONG, kind=Kind.DTYPE)))


@pytest.mark.parametrize(
    "apis",
    [
        ("Tensor.index_add_", "Tensor.index_fill_"),
        ("Tensor.logical_or_", "Tensor.logical_and"),
        ("fft.rfft", "fft.fftshift"),
    ],
)
def test_wrong_results_of_operators_in_no_common_series_stay_apart(apis):
    assert not merges(*map(called, apis))


def test_bitwise_assignments_are_one_series():
    series = known_library("torch").series
    first, second, other = (series(f"torch.Tensor.__i{x}__") for x in ("or", "xor", "mod"))
    assert first == second != other


@pytest.mark.parametrize(
    ("api", "still_failing", "merged"),
    [
        ("Tensor.less_equal", "", True),
        ("Tensor.less_equal", "torch.le", False),
        ("Tensor.less_equal", "torch.sub", False),
        ("Tensor.le", "", False),
        ("Tensor.__imod__", "", False),
    ],
)
def test_calls_that_fail_only_under_an_alias_are_one_fault(api, still_failing, merged):
    def judge(target, pipeline, graphs, seconds):
        return [RAISED if still_failing in x.apis else Verdict(Outcome.VALID) for x in graphs]

    executor = SimpleNamespace(library=known_library("torch"), judge=judge)
    aliases = {"need_their_aliases": Experiments(executor, None).need_their_aliases}
    known = knowing(called("subtract", verdict=RAISED))
    new = called(api, verdict=replace(RAISED, origin="ir.py:compare"))
    match = Matcher(known, new).match(SimpleNamespace(**vars(EXPERIMENTS), **aliases))
    assert bool(match.id) == merged


def training(second_write, message, plan="backward", inputs=""):
    body = f"""input y: float32[2] {inputs}\ninput z: float32[2] {inputs}\ninput g: float32[2] grad
a = torch.Tensor.add_(y, 1)\nb = torch.{second_write}\nreturn a\nrun {plan}()"""
    return fault(body, Verdict(Outcome.FAULT, Kind.EXCEPTION, message, origin=f"{len(message)}.py"))


def test_errors_of_training_with_two_written_inputs_are_one_fault_wherever_they_are_raised():
    first, other = training("Tensor.lerp_(z, g, 1.0)", UNEQUAL), "RuntimeError: got None"
    assert merges(first, training("Tensor.addcmul_(z, g, g)", other))
    assert merges(first, training("cumsum(y, 0, out=z)", other))
    assert not merges(first, training("Tensor.addcmul_(y, g, g)", other))
    assert not merges(first, training("Tensor.addcmul_(z, g, g)", other, plan="forward"))
    assert not merges(first, training("Tensor.addcmul_(z, g, g)", other, inputs="storage(1)"))
    assert not merges(first, replace(training("Tensor.addcmul_(z, g, g)", other), verdict=WRONG))


def test_an_assertion_under_modes_that_cannot_nest_is_one_fault_for_every_operator():
    def under(call, line, modes=("functionalize", "forward_ad")):
        verdict = Verdict(Outcome.FAULT, Kind.ASSERTION, f'FAILED at "Stubs.cpp":{line}')
        return eager(
            f"a = torch.{call}\nreturn a\n" + "".join(f"under {x}()\n" for x in modes), verdict
        )

    assert merges(under("mul(x, 2)", 23), under("cosh(x)", 66))
    assert not merges(under("erf(x)", 23), under("cosh(x)", 66))
    assert not merges(under("mul(x, 2)", 23), under("cosh(x)", 66, ["functionalize", "vjp"]))
    assert not merges(*(under(*x, ["functionalize"]) for x in (("mul(x, 2)", 23), ("cosh(x)", 66))))


STRIDED_OUT = "input y: float32[2, 2] strides(1, 2)\na = torch.{}(x, {}out=y)"


def test_a_kernel_that_mishandles_one_way_of_calling_is_one_fault_in_a_graph_and_in_a_relation():
    in_relation = eager("a = torch.tril(x)", WRONG, "out-strided")
    assert merges(in_relation, eager(STRIDED_OUT.format("tril", ""), CRASH))
    assert merges(in_relation, eager(STRIDED_OUT.format("tril", ""), WRONG, "threads"))
    assert not merges(in_relation, eager(STRIDED_OUT.format("cosh", ""), CRASH))
    assert not merges(in_relation, eager("a = torch.tril(x)", CRASH))
    batched = eager("a = torch.tril(x)\nreturn a\nunder vmap()", WRONG, "transform")
    assert merges(batched, eager("a = torch.tril(x)", WRONG, "vmap-first"))
    assert not merges(batched, in_relation)


def test_a_crash_that_needs_more_hides_no_wrong_result_of_its_operator():
    crash = eager(STRIDED_OUT.format("tril", "-3, "), CRASH)
    assert not takes_in(crash, eager("a = torch.tril(x)", WRONG, "out-strided"))


def test_code_has_one_fault_under_all_transforms_of_one_direction():
    def differentiated(transform):
        code = f"""run forward()
code
class Model(torch.nn.Module):
    def forward(self, t0):
        return torch.func.{transform}(lambda x1: x1.sum())(t0)
"""
        return fault(code, WRONG)

    assert merges(differentiated("grad"), differentiated("jacrev"))
    assert not merges(differentiated("grad"), differentiated("jacfwd"))
