"""Inference on real PyTorch, from one or two traced calls of each operator and no template."""

from itertools import product

import pytest
import torch

from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.infer.pipeline import infer
from neuri.libraries.registry import library
from neuri.rules import load_stamped
from tests.infer.from_traces import FromTracesAlone

SCRIPT = """
import torch
import torch.nn.functional as F
from torch import randn

F.conv1d(randn(2, 4, 9), randn(6, 2, 3), stride=2, padding=1, dilation=2, groups=2)
F.conv2d(randn(1, 2, 9, 8), randn(3, 2, 3, 2), stride=[2, 1], padding=[1, 2], dilation=[1, 2])
torch.max_pool1d(randn(2, 3, 10), 3, 2, 1, 2, True)
randn(4, 7).unfold(1, 3, 2)
torch.reshape(randn(2, 3, 4), [6, 4])
torch.matmul(randn(5, 2, 3), randn(5, 3, 4))
torch.gather(randn(3, 4), 1, torch.tensor([[0, 3], [2, 1], [1, 1]]))
square = randn(4, 4)
torch.linalg.cholesky(square @ square.T + torch.eye(4))
torch.log(torch.rand(3, 2))
torch.empty_like(square)
torch.nonzero(square)
square.add_(square.clone())
"""
APIS = "conv1d conv2d max_pool1d unfold reshape matmul gather cholesky log empty_like nonzero"


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    (folder / "calls.py").write_text(SCRIPT)
    summary = infer(
        library("torch"),
        FromTracesAlone(),
        folder,
        apis=[*APIS.split(), "add_", "randn"],
        scripts=[folder / "calls.py"],
        own_samples=False,
    )
    assert summary.entries["families"] == 0
    return load_stamped("torch", [folder / "inferred.rules.xz"])[0]


@pytest.fixture(scope="module")
def backend():
    return library("torch").load()


def graph_of(call, *tensors):
    inputs = (f"float32{list(each)}" if isinstance(each, tuple) else each for each in tensors)
    lines = (f"input {name}: {kind}" for name, kind in zip("xyz", inputs, strict=False))
    return Graph.parse("\n".join(["neuri-graph 1 torch", *lines, f"result = {call}"]))


def predicted(rules, graph):
    [prediction] = rules.predict(graph)
    assert prediction.verdict != "unknown"
    return prediction.outputs if prediction.verdict == "accepted" else None


@pytest.fixture
def agree(rules, backend):
    """Checks that the rules accept just the graphs that run, and predict their types."""

    def check(graphs):
        outcomes = set()
        for graph in graphs:
            valid = backend.run(graph).outcome is Outcome.VALID
            observed = backend.observed_types()[0] if valid else None
            assert predicted(rules, graph) == observed, graph.text()
            outcomes.add(valid)
        assert outcomes == {True, False}

    return check


def api_of(rules, name):
    return next(rules[i].api for i in range(len(rules)) if rules[i].api.endswith(name))


def test_strided_padded_and_dilated_convolution(rules, agree):
    call = api_of(rules, "conv1d") + "(x, y, stride={}, padding={}, dilation={}, groups={})"
    settings = product((0, 1, 3, 7), (-1, 0, 5), (1, 4), (1, 3))
    sizes = product((5, 23), (1, 4))
    agree(
        graph_of(call.format(*setting), (2, 6, length), (9, 2, kernel))
        for setting, (length, kernel) in product(settings, sizes)
    )


def test_convolution_with_a_setting_for_each_axis(rules, agree):
    call = api_of(rules, "conv2d") + "(x, y, stride=[{}, {}], padding=[{}, {}], dilation=[{}, {}])"
    settings = product((1, 4), (3, 5), (0, 3), (0, 6), (2, 5), (1, 7))
    agree(graph_of(call.format(*each), (2, 3, 14, 21), (5, 3, 4, 5)) for each in settings)


def test_pooling_with_ceil_mode(agree):
    call = "torch.max_pool1d(x, {}, {}, {}, {}, True)"
    settings = product((1, 2, 5), (1, 3, 4, 6), (0, 1, 2), (1, 3))
    agree(graph_of(call.format(*each), (2, 3, n)) for each, n in product(settings, (13, 14, 31)))


def test_unfold_along_any_axis(agree):
    settings = product(range(-3, 3), (1, 6, 12), (0, 1, 5))
    agree(graph_of("torch.Tensor.unfold(x, {}, {}, {})".format(*s), (11, 17)) for s in settings)


def test_reshape_keeps_the_number_of_elements(agree):
    sizes = product((1, 5, 7, 30, 35, 210), repeat=2)
    agree(graph_of(f"torch.reshape(x, {list(size)})", (5, 6, 7)) for size in sizes)


def test_matmul_joins_inner_extents_and_broadcasts_the_batch(agree):
    extents = product((1, 6, 7), (1, 6), (8, 9))
    agree(graph_of("torch.matmul(x, y)", (a, 11, 8), (b, k, 13)) for a, b, k in extents)


def test_ranks_that_no_trace_had(agree):
    agree(graph_of("torch.matmul(x, y)", (2, 6, 11, 8), (2, 6, k, 13)) for k in (8, 9))


def test_an_index_stays_within_the_extent_that_the_axis_names(agree):
    indices = [f"int64[2, 2] = full({value})" for value in (-1, 0, 4, 5, 8, 9)]
    agree(graph_of(f"torch.gather(x, {d}, y)", (5, 9), y) for d, y in product((0, -1), indices))


def test_dtype_support_and_promotion(agree):
    agree(
        graph_of("torch.matmul(x, y)", f"{d}[2, 2, 2]", "float64[2, 2, 2]")
        for d in ("float64", "int8")
    )
    pairs = product(("float16", "int32", "complex64"), ("float64", "int8", "complex128"))
    agree(graph_of("torch.Tensor.add_(x, y)", f"{a}[3, 2]", f"{b}[3, 2]") for a, b in pairs)


def test_value_domains(rules, backend):
    graph = graph_of("torch.linalg.cholesky(x)", "float32[9, 9] = positive_definite()")
    assert predicted(rules, graph) == [("float32", (9, 9))]
    assert predicted(rules, graph_of("torch.linalg.cholesky(x)", (9, 9))) is None
    [source] = rules.instance(rules.of_api("torch.log")[0], 1).program().sources
    assert torch.log(backend.tensor(source)).isfinite().all()


def test_shapes_that_depend_on_values_are_not_predicted(rules):
    assert predicted(rules, graph_of("torch.nonzero(x)", (7, 3))) == [None]


@pytest.mark.parametrize(
    ("api", "traits"),
    [
        ("torch.randn", ["random"]),
        ("torch.empty_like", ["uninitialised"]),
        ("torch.Tensor.add_", ["view", "writes"]),
        ("torch.Tensor.unfold", ["overlapping", "strided", "view"]),
        ("torch.matmul", []),
    ],
)
def test_traits(rules, api, traits):
    assert rules.of_api(api)
    assert sorted(rules.traits(api)) == traits


def test_whatever_a_rule_accepts_runs_as_predicted(rules, backend):
    for index, seed in product(range(len(rules)), range(1000, 1006)):
        graph = rules.instance(index, seed, backward=True)
        if graph is not None:
            assert backend.run(graph).outcome is Outcome.VALID, graph.text()
            pairs = zip(graph.program().nodes[0].outputs, backend.observed_types()[0], strict=True)
            assert all(said in (None, seen) for said, seen in pairs), graph.text()
