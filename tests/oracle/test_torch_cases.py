"""The oracle on real faults of PyTorch, and on differences that only look like faults."""

import re

import pytest

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library
from neuri.oracle import ModelFile
from neuri.rules import load_rules
from neuri.triage.as_if import alternatives
from neuri.triage.executor import RemoteExecutor
from tests.oracle.torch_cases import BENIGN, FAULTS, FAULTY_VERSION, IS_FAULTY_VERSION
from tests.pipelines import through


@pytest.fixture(scope="module")
def executor():
    with RemoteExecutor(library("torch"), compile_cache(), []) as executor:
        yield executor


@pytest.fixture(scope="module")
def verdicts(executor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    found = {}
    for target in ("torch.inductor", "torch.aot_eager"):
        cases = [case for case in FAULTS + BENIGN if case.target == target]
        files = [ModelFile(case.write(folder), case.backward, folder) for case in cases]
        pipeline = through("torch", target.removeprefix("torch."))
        found.update(zip(cases, executor.judge(target, pipeline, files, 600), strict=True))
    return found


@pytest.mark.skipif(not IS_FAULTY_VERSION, reason=f"a fault of torch {FAULTY_VERSION}")
def test_the_argument_that_a_fusion_overlooks_is_found(executor):
    graph = Graph.parse(
        "neuri-graph 1 torch\n"
        + "".join(
            f"input {name}: float32[2, 3, 3, 3] = normal(seed={ord(name)})\n" for name in "qkv"
        )
        + "a = torch.transpose(k, -2, -1)\nb = torch.matmul(q, a)\nc = torch.div(b, 2.0)\n"
        + "d = torch.softmax(c, dim=1)\ne = torch.matmul(d, v)"
    )
    explanations, others = zip(*alternatives(graph, load_rules("torch")), strict=True)
    number = executor.imitated(graph, through("torch", "inductor"), others, 600)
    assert str(explanations[number]) == "`torch.softmax` had `dim=-1` in place of `dim=1`"


@pytest.mark.skipif(not IS_FAULTY_VERSION, reason=f"these are faults of torch {FAULTY_VERSION}")
@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case.name)
def test_a_fault_is_reported(verdicts, case):
    verdict = verdicts[case]
    assert (verdict.outcome, verdict.kind) == (Outcome.FAULT, case.expected), verdict


@pytest.mark.parametrize("case", BENIGN, ids=lambda case: case.name)
def test_a_benign_difference_is_dismissed_with_its_reason(verdicts, case):
    verdict = verdicts[case]
    assert verdict.outcome is Outcome.VALID, verdict
    # Whether the two sides differ at all depends on the processor, and on what memory holds.
    assert verdict.dismissed is None or re.search(case.expected, verdict.dismissed)


def test_most_benign_cases_do_differ(verdicts):
    assert sum(verdicts[case].dismissed is not None for case in BENIGN) > len(BENIGN) / 2
