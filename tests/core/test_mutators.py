"""The mutators and the generator, on the shipped rules and seeds, with PyTorch as the judge."""

import re
from collections import Counter
from functools import cache

import pytest

from neuri._core import MUTATORS, Diversity, GapFiller, Generator, Muffin, Mutator, Space, simpler
from neuri.fuzz.seeds import bundled, read_seeds
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.graph.program import Sketched, TensorType
from neuri.libraries.registry import library
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules

TORCH = library("torch")
MODELS = sorted((bundled() / "torch").glob("*.graph"))
PROBES = [name for name in MUTATORS if name.startswith("probe_")]


@pytest.fixture(scope="module")
def rules():
    return load_rules("torch")


@pytest.fixture(scope="module")
def parents():
    return [seed.graph for seed in read_seeds(MODELS, pytest.fail)]


@pytest.fixture(scope="module")
def run():
    with Server(TORCH.load) as server, Pool(server, 1) as pool:
        yield lambda graphs: [result for _, result in pool.map(_run, graphs, 30)]


def _run(backend, channel, graph):
    """The outcome, and whether the types that the graph predicts are the observed ones."""
    outcome = backend.run(graph).outcome
    if outcome is not Outcome.VALID:
        return outcome
    pairs = zip(graph.program().nodes, backend.observed_types(), strict=True)
    right = all(None in node.outputs or list(node.outputs) == seen for node, seen in pairs)
    return outcome if right else "mispredicted"


@cache
def diversity_of(rules):
    return Diversity(Space(rules))


def mutants(rules, parents, name, each, seed=0):
    mutator, kind = Mutator(rules, TORCH.idioms, diversity_of(rules), seed), MUTATORS.index(name)
    made = (
        mutator.mutate(parent, kind, parents[(number + 1) % len(parents)])
        for parent in parents
        for number in range(each)
    )
    return [mutant for mutant in made if mutant]


@pytest.mark.parametrize("name", MUTATORS)
def test_mutants_are_well_formed_and_repeatable(rules, parents, name):
    made = mutants(rules, parents, name, 20)
    assert len(made) > 80
    for graph, _ in made:
        assert Graph.parse(graph.text()) == graph == Graph(graph.program())
        assert TORCH.refusal(graph) is None
    assert made == mutants(rules, parents, name, 20) != mutants(rules, parents, name, 20, seed=1)


@pytest.mark.parametrize("name", [name for name in MUTATORS if name not in PROBES])
def test_checked_mutants_run_as_predicted(rules, parents, run, name):
    checked = [graph for graph, is_checked in mutants(rules, parents, name, 8) if is_checked]
    outcomes = Counter("died" if isinstance(each, Death) else each for each in run(checked))
    assert len(checked) > 20
    assert outcomes[Outcome.VALID] >= 0.9 * len(checked), outcomes


def test_chains_of_mutations_stay_well_formed_and_bounded(rules, parents):
    mutator, generator = Mutator(rules, TORCH.idioms, diversity_of(rules), 3), Generator(rules, 3)
    for start in [*parents, *(generator.generate(3) for _ in range(100))]:
        graph = start
        for step in range(150):
            # Probes too, whose outputs have no types.
            mutant = mutator.mutate(graph, (graph.digest + step) % len(MUTATORS), start)
            graph = mutant[0] if mutant else graph
            assert Graph.parse(graph.text()) == graph
        assert len(graph) < 80


def test_simpler_variants_are_well_formed(rules, parents):
    # A split into fewer pieces leaves the reader of the last without a tensor.
    pieces = Graph.parse(
        "neuri-graph 1 torch\ninput x: float32[3, 2]\n"
        "a: float32[2], b: float32[2], c: float32[2] = torch.unbind(x, 0)\nd = torch.neg(c)"
    )
    generator = Generator(rules, 4)
    for graph in [pieces, *parents, *(generator.generate(5) for _ in range(200))]:
        variants = simpler(graph, rules)
        assert variants and all(Graph.parse(each.text()) == each != graph for each in variants)


PARENT = """neuri-graph 1 torch
input x: float32[2, 3, 4, 4]
input y: float32[2, 3, 4, 4]
a: float32[2, 3, 4, 4] = torch.relu(x)
b: float32[2, 3, 4, 4] = torch.add(a, y)
c: float32[2, 3, 4, 4] = torch.softmax(b, 1)
"""


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("dtype", r"float64\[.*Tensor\.to\(v\d, float64\)"),
        ("rank", r"float32\[\d+, \d+\] = torch\.softmax"),
        ("shape", r"float32\[2, 5, 4, 4\] = torch\.relu"),
        ("special_value", r"full\(nan\).*torch\.mul\(v\d, c\d\)"),
        ("parameter", r"softmax\(v1, -1\)"),
        ("insert", r"v1: .* = torch\.\w+\(v0.*torch\.add\(v1, "),
        ("merge", r"torch\.\w+\(v0, v2\)"),
        ("connect", r"torch\.relu\(v2\)\nreturn v2, v3"),
        ("delete", r"softmax\(v0, 1\)"),
        ("crop", r"= normal\(seed=\d+\)\nv0: [^\n]*add.*\nv1: [^\n]*softmax"),
        ("splice", r"softmax.*softmax"),
        ("rewire", r"add\(v0, x0\)"),
        ("swap", r"add\(x1, v0\)"),
        ("expose", r"return v2, v0"),
        ("broadcast", r"float32\[1\] = .*float32\[2, 3, 4, 4\] = torch\.add"),
        ("control_flow", r"under while_loop\(3, 0, -1\)"),
        ("view_write", r"v(\d): [^\n]* = torch\.clone\(v\d\)\n[^\n]*copy_\(v\d, v\1\)"),
        ("strides", r"strides\(48, 1, 12, 3\)"),
        ("view_write", r"v(\d): .* = torch\.(select|narrow)\(.*Tensor\.\w+_\(v\1"),
        ("overwrite", r"softmax\(v1, 1\)\n[^\n]*_\(v1\b[^\n]*\nreturn v2\n"),
        ("in_place", r"Tensor\.add_\(v0, x1"),
        ("out", r"torch\.add\(v0, x1, .*out=x\d\)"),
        ("constant", r"torch\.(ones|zeros|full)"),
        ("boundary", r"input x\d: float32\[[^]]*\b0\b"),
        ("boundary", r"input x\d: float32\[[^]]*\b(15|17|31|33)\b"),
        ("all_dtypes", r"bfloat16\[2, 3, 4, 4\] = torch\.softmax"),
        ("all_shapes", r"x0: float32\[4, 4\] .*x1: float32\[4, 4\] .*\[4, 4\] = torch\.softmax"),
        ("producer", r"x0: [^\n]* strides.*v0: [^\n]* = torch\.mul\(x0.*relu\(v0\)"),
        ("values", r"= special\("),
        ("backward", r" grad = .*run backward"),
        ("repeat", r"run forward\(\)\nrun forward\(shapes=\[\[5, 3, 4, 4\], \[5, 3, 4, 4\]\]\)"),
        ("probe_argument", r"v2 = torch\.softmax\(v1, [4-9]\)"),
        ("probe_dtype", r"input x\d: bool.*= torch\.softmax\(x"),
        ("probe_shape", r"v\d = torch\.add"),
        ("probe_layout", r"layout\(sparse_coo\)"),
        ("probe_spelling", r"Tensor\.softmax"),
    ],
)
def test_each_mutator_can_reach(rules, name, pattern):
    texts = (graph.text() for graph, _ in mutants(rules, [Graph.parse(PARENT)], name, 3000))
    assert any(re.search(pattern, text, re.DOTALL) for text in texts)


def test_control_flow_is_checked_and_other_modes_are_not(rules):
    for mode, checked in (("cond(taken=True)", True), ("jvp()", False)):
        made = mutants(rules, [Graph.parse(f"{PARENT}under {mode}")], "swap", 20)
        assert {is_checked for _, is_checked in made} == {checked}


def test_a_sketch_gets_its_operators_and_wiring(rules, run):
    calls = [Sketched(("torch.matmul",), (0, -1)), Sketched(("torch.div",), (0, 1))]
    tries = (Generator(rules, n).follow(calls, TensorType("float32", (4, 4))) for n in range(50))
    graphs = list(filter(None, tries))
    assert len(graphs) > 5 and set(run(graphs)) == {Outcome.VALID}
    wiring = r"const (c\d).*v0: .* = torch\.matmul\(x0, \1\b.*torch\.div\(x0, v0"
    assert all(re.search(wiring, graph.text(), re.DOTALL) for graph in graphs)


def test_generated_graphs_have_their_size_and_run_as_predicted(rules, run):
    generator, twin = Generator(rules, 5), Generator(rules, 5)
    graphs = [generator.generate(5) for _ in range(400)]
    assert graphs == [twin.generate(5) for _ in graphs]
    assert {len(graph) for graph in graphs} == {5}
    assert len({api for graph in graphs for api in graph.apis}) > 300
    assert run(graphs).count(Outcome.VALID) >= 0.96 * len(graphs)


def test_muffins_models_and_the_fillers_chains_run_as_predicted(rules, run):
    muffin = Muffin(rules, TORCH.idioms, Diversity(Space(rules)), 6)
    filler = GapFiller(rules, TORCH.idioms, diversity_of(rules), 6)
    models = [muffin.generate(8) for _ in range(150)]
    chains = list(filter(None, (filler.fill(8) for _ in range(150))))
    assert all(each.trains for each in models) and len(chains) > 100
    for graphs in (models, chains):
        assert run(graphs).count(Outcome.VALID) >= 0.9 * len(graphs)
