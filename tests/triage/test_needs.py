"""Faults of one operator, or of views and writes, are told apart by what they need."""

from dataclasses import replace

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Kind, Verdict, forms
from neuri.triage import Known, Suspect, identity, titles
from neuri.triage.duplicates import Matcher
from neuri.triage.finding import Fault
from neuri.triage.known import KnownFault
from neuri.triage.writes import write_needs

LIBRARY = TorchLibrary()
TARGET = "torch.aot_eager"
WRONG = Verdict(Outcome.FAULT, Kind.VALUE, variant="default")


class NoEvidence:
    def mending_parts(self, fault):
        return frozenset()

    def crosses(self, fault, known):
        return False

    def traces(self, fault, known):
        return {}, {}


def fault(text):
    graph = Graph.parse(f"neuri-graph 2 torch\n{text}")
    return Fault(graph, TARGET, LIBRARY.targets[TARGET].pipeline("default"), WRONG, minimal=True)


def knowing(first):
    known = KnownFault.of(first, identity.signature(first, LIBRARY))
    return Known(LIBRARY).with_case(known, first, Suspect(first.graph, TARGET, WRONG))


def is_one(first, second):
    return Matcher(knowing(first), second).match(NoEvidence()).id is not None


def test_a_fault_that_needs_sharing_or_a_change_is_not_the_plain_one():
    call = "z = torch.atan2(x, y)"
    plain = fault(f"input x: float32[3]\ninput y: float32[3]\n{call}")
    shared = fault(f"input x: float32[3] tensor(1)\ninput y: float32[3] tensor(1)\n{call}")
    changed = fault(
        f"input x: float32[3] changes(dtype=[float64])\ninput y: float32[3]\n{call}\n"
        "run forward()\nrun forward(change=1)"
    )
    assert identity.signature(plain, LIBRARY) == "torch aot_eager wrong-value: atan2"
    assert identity.signature(changed, LIBRARY).endswith("atan2 with a changed dtype")
    title = "[aot_eager] atan2 with one tensor as two inputs: wrong values"
    assert titles.plain_title(shared, LIBRARY) == title
    assert is_one(shared, shared) and not (is_one(plain, shared) or is_one(shared, changed))
    assert not knowing(shared).contains(plain.graph, TARGET)


def test_faults_of_writes_differ_by_their_views_and_targets():
    def write(view, base="x"):
        return fault(
            f"input x: float32[3, 3]\ny = torch.mul(x, 2)\nv = {view.format(base)}\n"
            "w = torch.Tensor.add_(v, 1)\nreturn y"
        )

    transposed, sliced = "torch.transpose({}, 0, 1)", "torch.Tensor.__getitem__({}, 0)"
    needs = write_needs(write(transposed).graph.program(), LIBRARY)
    assert needs == {"a write to an input", "through a view", "permute"}
    assert identity.signature(write(sliced), LIBRARY) == "torch aot_eager wrong-value: write"
    assert is_one(write(transposed), write("torch.permute({}, [1, 0])"))
    assert not is_one(write(transposed), write(sliced))
    assert not is_one(write(sliced), write(sliced, "y"))
    assert is_one(write(sliced), write("torch.select({}, 0, 1)"))


def test_a_lost_view_of_a_written_input_is_one_fault_whatever_the_view():
    def lost(calls, form=forms.LOST_VIEW):
        verdict = replace(WRONG, kind=Kind.ALIASING, form=frozenset([form]))
        return replace(fault(f"input x: float32[4, 4]\n{calls}\nreturn v"), verdict=verdict)

    sliced = lost("w = torch.Tensor.add_(x, 1)\nv = torch.select(x, 0, 1)")
    diagonal = "w = torch.Tensor.mul_(x, x)\nv = torch.diagonal(x)"
    assert is_one(sliced, lost(diagonal))
    assert not is_one(sliced, lost(diagonal, form="other"))
    assert not is_one(sliced, lost("v = torch.diagonal(x)"))
