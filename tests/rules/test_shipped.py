"""The knowledge that ships for PyTorch."""

from collections import Counter
from itertools import product
from random import Random

import pytest

from neuri._core import DTYPES
from neuri.fuzz.seeds import bundled
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import library
from neuri.process import Death, Pool, Server
from neuri.rules import load_rules, shipped, shipped_version
from neuri.rules.survey import coverage, indices_by_api


@pytest.fixture(scope="module")
def rules():
    return load_rules("torch")


def test_is_small_and_allow_listed_and_covers_most_apis(rules):
    assert sum(path.stat().st_size for path in shipped("torch").iterdir()) < 15e6
    found = coverage(rules)
    assert all(map(library("torch").allows, found.apis))
    assert len(found.usable) >= 750


# The mutators and the shrinker restore types and make views with these.
@pytest.mark.parametrize(
    ("call", "least_rank"),
    [
        ("torch.Tensor.to(x, float32)", 0),
        ("torch.reshape(x, {shape})", 0),
        ("torch.flatten(x)", 0),
        ("torch.narrow(x, 0, 1, 1)", 1),
        ("torch.Tensor.repeat(x, {shape})", 0),
        ("torch.nn.functional.pad(x, [0, 2])", 1),
        ("torch.unsqueeze(x, 0)", 0),
        ("torch.select(x, -1, 1)", 1),
        ("torch.transpose(x, 0, -1)", 0),
        ("torch.permute(x, {axes})", 0),
        ("torch.Tensor.expand(x, {shape})", 0),
        ("torch.clone(x)", 0),
        ("torch.Tensor.contiguous(x)", 0),
        ("torch.Tensor.copy_(x, x)", 0),
        ("torch.Tensor.fill_(x, 1)", 0),
        ("torch.Tensor.__getitem__(x, (..., slice(None, None, 2)))", 1),
        ("torch.zeros_like(x)", 0),
        ("torch.full({shape}, 1, dtype={dtype})", 0),
    ],
)
def test_the_engines_own_calls_have_rules_in_every_rank_and_dtype(rules, call, least_rank):
    for rank, dtype in product(range(least_rank, 6), DTYPES):
        shape, axes = [2] * rank, list(range(rank))
        text = f"input x: {dtype}{shape}\ny = {call.format(shape=shape, axes=axes, dtype=dtype)}"
        [prediction] = rules.predict(Graph.parse(f"neuri-graph 1 torch\n{text}"))
        assert prediction.verdict == "accepted", text


def test_rules_accept_nearly_every_call_of_the_bundled_seeds(rules):
    graphs = map(read_graph, (bundled() / "torch").glob("*.graph"))
    verdicts = Counter(each.verdict for graph in graphs for each in rules.predict(graph))
    assert verdicts["accepted"] >= 0.97 * verdicts.total() > 200


@pytest.mark.parametrize(
    ("api", "has", "lacks"),
    [
        ("torch.add", "view writes", "random unordered"),  # With out=.
        ("torch.Tensor.add", "", "view writes random"),
        ("torch.Tensor.view", "view contiguous", "writes"),
        ("torch.Tensor.expand", "view overlapping", "writes"),
        ("torch.nn.functional.dropout", "random view", "uninitialised"),
        ("torch.nn.functional.batch_norm", "writes fixed", "random"),
        ("torch.empty", "uninitialised", "random"),
        ("torch.topk", "unordered", "sign"),
        ("torch.linalg.eigh", "sign", "random"),
    ],
)
def test_traits(rules, api, has, lacks):
    traits = set(rules.traits(api))
    assert set(has.split()) <= traits and not set(lacks.split()) & traits


def runs_as_predicted(backend, channel, graph):
    if backend.run(graph).outcome is not Outcome.VALID:
        return False
    pairs = zip(graph.program().nodes[0].outputs, backend.observed_types()[0], strict=True)
    return all(said in (None, seen) for said, seen in pairs)


@pytest.mark.skipif(
    library("torch").version() != shipped_version("torch"), reason="another version of PyTorch"
)
def test_instances_of_every_api_run_as_predicted(rules):
    random = Random(0)
    chosen = [random.choice(own) for own in indices_by_api(rules).values() for _ in range(3)]
    graphs = [rules.instance(index, random.getrandbits(32), backward=True) for index in chosen]
    with Server(library("torch").load) as server, Pool(server, 1) as pool:
        results = pool.map(runs_as_predicted, [g for g in graphs if g is not None], seconds=10)
        failed = [g.text() for g, result in results if isinstance(result, Death) or not result]
    assert graphs.count(None) < 0.01 * len(graphs)
    assert len(failed) < 0.004 * len(graphs), failed
