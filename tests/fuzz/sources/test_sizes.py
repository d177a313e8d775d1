"""Symbolic sizes, rescaling and fused loops."""

from functools import cache
from itertools import islice
from pathlib import Path
from random import Random

import pytest

from neuri.fuzz.sources.base import Candidate, Parent
from neuri.fuzz.sources.loops import FusedLoops
from neuri.fuzz.sources.rescaling import Rescaling, enlarged, rescaled
from neuri.fuzz.sources.symbolic import SymbolicSizes, with_symbols
from neuri.graph import Graph, extents, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.rules import load_rules
from tests.fuzz.sources.contexts import context_of

TORCH = known_library("torch")
CORPUS = Path(__file__).parents[3] / "corpus"
rules_of = cache(load_rules)


@pytest.fixture(scope="module")
def context():
    return context_of(TORCH, rules_of("torch"), TORCH.load())


def drawn(source, count):
    return [each.graph for each in islice(filter(None, source.candidates(Random(0))), count)]


@pytest.mark.parametrize("source", [SymbolicSizes, Rescaling, FusedLoops])
def test_graphs_are_allowed_and_nearly_all_run(source, context):
    graphs = drawn(source(context), 100)
    assert not any(map(TORCH.refusal, graphs))
    assert sum(context.backend.run(graph).outcome is Outcome.VALID for graph in graphs) >= 90
    assert [each.digest for each in drawn(source(context), 100)] == [g.digest for g in graphs]


def test_only_a_compiler_of_python_gets_code():
    compilers = {name for name, each in TORCH.targets.items() if SymbolicSizes.suits(TORCH, each)}
    assert compilers == {"torch.aot_eager", "torch.inductor"}


def test_symbolic_arguments_leave_the_first_call_as_it_was(context):
    import torch

    def first_result(graph):
        names = {}
        exec(TORCH.script(graph).partition("\nif __name__")[0], names)
        return names["Model"]()(*names["example_inputs"]())

    graph = Graph.parse(
        """neuri-graph 1 torch
        input x: float32[4, 6]
        a = torch.narrow(x, 1, 2, 3)
        b = torch.mul(a, 0.75)"""
    )
    arguments = graph.program(), TORCH.size_dialect, rules_of("torch")
    programs = list(filter(None, (with_symbols(*arguments, Random(seed)) for seed in range(30))))
    assert len(programs) > 20 and all(len(each.plan) > 1 for each in programs)
    assert any("x0.shape[" in each.code for each in programs)
    assert any(source.changes for each in programs for source in each.sources)
    for program in programs:
        assert torch.equal(first_result(Graph(program)), first_result(graph))


@pytest.mark.parametrize("library", ["torch", "tf"])
def test_a_whole_block_is_rescaled_with_its_reshapes(library):
    seed, rules = read_graph(CORPUS / library / "attention.graph"), rules_of(library)
    graphs = list(filter(None, (rescaled(seed, rules, Random(n)) for n in range(40))))
    assert len(graphs) >= 25
    for graph in graphs:
        assert graph.apis == seed.apis
        assert seed.elements < graph.elements <= extents.MOST_ELEMENTS
        assert "refused" not in {each.verdict for each in rules.predict(graph)}
    lengths = {graph.program().sources[0].type.shape[1] for graph in graphs}
    assert len(lengths) > 2  # The reshapes name the number of tokens.


def test_windows_of_a_model_are_proposed(context):
    source = Rescaling(context)
    seed = read_graph(CORPUS / "torch" / "transformer.graph")
    source.note_parent(Parent(seed, "seed transformer"), is_seed=True)
    assert any(2 < len(graph) < len(seed) for graph in drawn(source, 40))


def test_extents_fall_on_both_sides_of_thresholds():
    random = Random(0)
    found = {extents.near_a_threshold(random, 5000) for _ in range(3000)}
    assert found >= {15, 16, 17, 4095, 4096, 4097} and max(found) <= 5000


def test_an_enlarged_graph_keeps_its_origin(context):
    graph = Graph.parse("neuri-graph 1 torch\ninput x: float32[2, 3]\ny = torch.add(x, x)")
    larger = enlarged(Candidate(graph, "generate", True), rules_of("torch"), Random(0))
    assert (larger.origin, larger.lineage) == ("generate", "generate rescale")
    assert max(larger.graph.program().sources[0].type.shape) >= 7


@pytest.mark.parametrize(
    ("call", "keywords"),
    [
        ("torch.zeros_like(x)", {"memory_format"}),
        ("torch.linalg.diagonal(x)", {"dim1"}),
        ("torch.linalg.vector_norm(x)", {"dtype"}),
        ("torch.nan_to_num(x, 1.0, 2.0)", {"neginf"}),
        ("torch.var(x, 1)", {"correction"}),
        ("torch.var(x, 1, False)", set()),
        ("F.avg_pool2d(x, 2)", {"ceil_mode", "count_include_pad"}),
        ("F.cosine_similarity(x, x)", {"eps"}),
        ("F.smooth_l1_loss(x, x)", {"reduction", "beta"}),
        ('F.mse_loss(x, x, reduction="sum")', {"weight"}),
        ("F.scaled_dot_product_attention(x, x, x)", {"scale", "enable_gqa"}),
        (
            'F.interpolate(x, scale_factor=1.5, mode="bilinear")',
            {"recompute_scale_factor", "antialias"},
        ),
    ],
)
def test_rare_keywords_keep_a_call_valid(call, keywords, context):
    call = call.replace("F.", "torch.nn.functional.")
    plain = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2, 3, 4, 5]\ny = {call}").program()
    programs = [TORCH.with_rare_keywords(plain, Random(seed)) for seed in range(20)]
    assert all(context.backend.run(Graph(each)).outcome is Outcome.VALID for each in programs)
    added = {key for each in programs for key in each.nodes[0].kwargs}
    assert added - plain.nodes[0].kwargs.keys() == keywords


def test_a_call_that_needs_indices_is_rescaled(context):
    graph = Graph.parse(
        """neuri-graph 1 torch
        input x: float32[3, 5]
        input index: int64[4] = integers(0, 5)
        y = torch.index_select(x, 1, index)"""
    )
    larger = rescaled(graph, rules_of("torch"), Random(0))
    assert larger.elements > graph.elements
    assert context.backend.run(larger).outcome is Outcome.VALID
