"""The hints by which the prefilter picks hazards for Inductor."""

from random import Random

import pytest

from neuri.fuzz.prefilter import Prefilter
from neuri.fuzz.settings import compile_cache
from neuri.fuzz.sources.base import Candidate
from neuri.oracle import Judge
from neuri.process import Server
from tests.fuzz.sources.test_compiler_sources import TORCH, context, parse
from tests.oracle.torch_cases import IS_FAULTY_VERSION


def prefiltered(_, cases):
    library, mutator = TORCH, context().mutator(Random(0))
    prefilter = Prefilter(
        Judge(library, compile_cache()), library, library.targets["torch.inductor"]
    )
    leads = (prefilter.lead(Candidate(parse(each), "hazard", True), mutator) for each in cases)
    return [lead and lead.graph.apis for lead in leads]


X = "input x: float32[3, 4]\n"
CASES = {
    "plain": X + "a: float32[3, 4] = torch.sin(x)",
    "view": X + "a: float32[3, 4] = torch.Tensor.view(x, [3, 4])",
    "alias": X + "a: float32[3, 4] = torch.Tensor.contiguous(x)",
    "update": X + "input r: float32[4]\na: float32[3, 4] = torch.select_scatter(x, r, 0, 1)",
    "decomposed": X
    + "a = torch.neg(x)\nb = torch.unsqueeze(a, 2)\nc = torch.channel_shuffle(b, 4)\nreturn b, c",
    **{f"identity {n}": X + "a = torch.zeros_like(x)\nb = torch.sub(x, a)" for n in range(4)},
}


@pytest.fixture(scope="module")
def leads():
    with Server(TORCH.load) as server:
        return dict(zip(CASES, server.call(prefiltered, list(CASES.values())), strict=True))


def test_the_prefilter_passes_over_what_gives_no_hint(leads):
    assert leads["plain"] is leads["view"] is None


@pytest.mark.parametrize("case", ["alias", "update"])
def test_a_result_that_is_like_its_input_is_followed_by_a_write(leads, case):
    assert len(leads[case]) == 2 and leads[case][1] in TORCH.idioms.write


def test_an_identity_is_compiled_only_a_few_times(leads):
    assert [bool(leads[f"identity {n}"]) for n in range(4)] == [True, True, True, False]


@pytest.mark.skipif(not IS_FAULTY_VERSION, reason="a fault of one version of torch")
def test_a_wrong_decomposition_shows_without_a_compile(leads):
    assert leads["decomposed"][-1] == "torch.channel_shuffle"  # It returns its operand.
