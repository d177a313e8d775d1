"""The oracle on real faults of PyTorch, and on differences that only look like faults."""

import re

import pytest

from neuri.campaign.settings import compile_cache
from neuri.oracles import ModelFile
from neuri.outcome import Outcome
from neuri.targets.registry import library
from neuri.targets.testbed import Mode
from neuri.triage.lab import Lab
from tests.oracles.torch_cases import BENIGN, FAULTS, FAULTY_VERSION, IS_FAULTY_VERSION


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    found = {}
    with Lab(library("torch"), compile_cache(), []) as lab:
        for target in ("torch.inductor", "torch.aot_eager"):
            cases = [case for case in FAULTS + BENIGN if case.target == target]
            files = [ModelFile(case.write(folder), case.backward, folder) for case in cases]
            mode = Mode(target.removeprefix("torch."), "default")
            found.update(zip(cases, lab.judge(target, mode, files, 600), strict=True))
    return found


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
