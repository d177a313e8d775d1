"""Near misses, hazards, and the screen that picks among hazards."""

from itertools import islice
from random import Random

import pytest

from neuri._core import Diversity, Mutator
from neuri.fuzz.ledger import HAZARD
from neuri.fuzz.messages import Candidate, Parent
from neuri.fuzz.search.catalogue import Catalogue
from neuri.fuzz.search.hazards import Hazards
from neuri.fuzz.search.near_misses import NearMisses
from neuri.fuzz.search.screen import Screen
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.registry import known_library
from neuri.oracle import Judge
from neuri.process import Server
from neuri.rules import load_rules
from tests.oracle.torch_cases import IS_FAULTY_VERSION

TORCH = known_library("torch")


def parse(body):
    return Graph.parse(f"neuri-graph 1 torch\n{body}")


def tools():
    catalogue = Catalogue(load_rules("torch"))
    return catalogue, Mutator(catalogue.rules, TORCH.idioms, Diversity(catalogue.space), 0)


def near_misses(seed, count):
    near, (_, mutator) = NearMisses(), tools()
    near.note_seed(Parent(seed, "seed a"))
    for miss in filter(None, islice(near.candidates(mutator, Random(0)), count)):
        near.note_taken(miss.graph)
        yield miss.graph


def test_near_misses_keep_the_operators_and_meet_every_broadcast():
    sources = "input x: float32[4, 5]\nconst c: float32[4, 5]"
    seed = parse(f"{sources}\na: float32[4, 5] = torch.add(x, c)\nb: float32[4, 5] = torch.relu(a)")
    graphs = list(near_misses(seed, 150))
    assert all(graph.apis == seed.apis for graph in graphs)
    shapes = {s.type.shape for g in graphs for s in g.program().sources if s.role == "const"}
    assert shapes >= {(), (1,), (5,), (1, 1), (4, 1), (1, 5)}


def test_near_misses_change_the_rank_of_a_factory():
    seed = parse("a: float32[2, 3] = torch.ones([2, 3])\nb: float32[2, 3] = torch.relu(a)")
    ranks = {len(graph.program().nodes[0].outputs[0].shape) for graph in near_misses(seed, 150)}
    assert ranks >= {0, 1, 2, 3}


def test_hazards_come_several_at_once():
    catalogue, mutator = tools()
    hazards = filter(None, islice(Hazards(catalogue).candidates(mutator, Random(0)), 300))
    steps = [set(each.lineage.removeprefix("rule > hazard ").split()) for each in hazards]
    assert any(each >= {"all_dtypes", "producer", "overwrite"} for each in steps)


def screened(_, cases):
    library, mutator = TORCH, tools()[1]
    screen = Screen(Judge(library, compile_cache()), library, library.targets["torch.inductor"])
    leads = (screen.lead(Candidate(parse(each), HAZARD, True), mutator) for each in cases)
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
        return dict(zip(CASES, server.call(screened, list(CASES.values())), strict=True))


def test_the_screen_passes_over_what_gives_no_hint(leads):
    assert leads["plain"] is leads["view"] is None


@pytest.mark.parametrize("case", ["alias", "update"])
def test_a_result_that_is_like_its_input_is_followed_by_a_write(leads, case):
    assert len(leads[case]) == 2 and leads[case][1] in TORCH.idioms.write


def test_an_identity_is_compiled_only_a_few_times(leads):
    assert [bool(leads[f"identity {n}"]) for n in range(4)] == [True, True, True, False]


@pytest.mark.skipif(not IS_FAULTY_VERSION, reason="a fault of one version of torch")
def test_a_wrong_decomposition_shows_without_a_compile(leads):
    assert leads["decomposed"][-1] == "torch.channel_shuffle"  # It hands back its operand.
