import itertools

import pytest
import torch

from neuri.graph.program import Call, Program, Source, TensorType
from neuri.libraries.common import dtypes
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter import emit
from tests.libraries.torch.agreement import assert_script_agrees, graph_of
from tests.libraries.torch.test_tensors import PLACEMENTS, RECIPES

SOURCES = """
input x: float64[2, 3] strides(1, 4) offset(2) grad = normal(seed=1)
input i: int64[2] = distinct(0, 2, seed=2)
weight w: float64[3, 3] grad = positive_definite(seed=3)
weight b: float64[3] = uniform(0.5, 1.0, seed=4)
const c: float64[3] = special(seed=5)
"""
BODIES = {
    "operators": """
        a = torch.Tensor.__rpow__(x, -2)
        d = torch.Tensor.__rsub__(x, b)
        e = torch.Tensor.__matmul__(d, w)
        f = torch.Tensor.__imul__(e, -inf)
        g = torch.Tensor.__ge__(x, c)
        h = torch.Tensor.__invert__(g)
        j = torch.Tensor.mT(x)
        k = torch.Tensor.__mul__(x, complex(1.0, -2.0))
        torch.Tensor.__iadd__(b, 1)
        run backward()""",
    "indexing": """
        y = torch.clone(x)
        a = torch.Tensor.__getitem__(y, (i, None, ..., slice(None, None, 2)))
        d = torch.Tensor.__getitem__(y, ([1, 0],))
        e = torch.Tensor.__getitem__(y, ())
        torch.Tensor.__setitem__(y, (0, slice(1, None, None)), nan)
        run backward()""",
    "packing": """
        top = torch.max(x, 1)
        all = torch.max(x)
        only = torch.split(x, 5)
        p, q = torch.unbind(x, 1)
        r, s, absent = torch.unbind(x, 0)
        u, sigma = torch.linalg.svd(w)
        kinds, counts = torch.unique(i, return_counts=True)
        rows = torch.where(i)
        counted, edge0, edge1 = torch.histogramdd(x, [2, 2, 2])
        planes = torch.unsqueeze(x, 0)
        pooled = torch.nn.functional.adaptive_max_pool1d(planes, 1, 1)
        peaks = torch.nn.MaxPool1d(2, 1, 0, 1, True)(planes)
        torch.Tensor.imag(3)
        return pooled, peaks, top, all, only, q, s, sigma, counts, rows, edge1""",
    "layers": """
        a = torch.nn.Linear(3, 3){weight=w, bias=b}(x)
        d = torch.nn.Dropout(0.5)(a)
        e = torch.nn.BatchNorm1d(3){running_var=b}(d)
        f = torch.nn.Linear(3, 2){weight=x, bias=None}(e)
        g, h, cell = torch.nn.LSTM(3, 2)(e)
        j, k = torch.nn.MultiheadAttention(3, 1){"out_proj.weight"=w, training=False}(x, x, a)
        loss = torch.nn.CrossEntropyLoss(weight=b)(j, i)
        m = torch.nn.LazyLinear(2)(g)
        n = torch.nn.Embedding(2, 3)(i)
        return f, cell, k, loss, m, n
        run train(steps=2, rate=0.5)
        run backward()""",
    "plan": """
        a = torch.Tensor.mul_(b, 2)
        d = torch.Tensor.add_(c, 1)
        e = torch.Tensor.uniform_(d, to=3.0)
        f = torch.sum(x, 0)
        g = torch.addcmul(a, f, e)
        h = torch.mv(w, g)
        run backward()
        run forward()
        run backward(shapes=[[5, 3], [0]])""",
}


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("name", BODIES)
def test_script_and_direct_execution_agree(backend, tmp_path, name, typed):
    graph = graph_of(SOURCES + BODIES[name])
    if typed:
        backend.run(graph)
        graph = graph.with_types(backend.observed_types())
    assert_script_agrees(backend, graph.program(), tmp_path)


@pytest.mark.parametrize("dtype", dtypes.NAMES)
def test_every_source_agrees(backend, tmp_path, dtype):
    roles = itertools.cycle(["const", "input", "const", "weight"])
    # A graph holds only finite bounds, the lower first.
    recipes = [
        each for each in RECIPES if len(each.args) < 2 or -1e18 < each.args[0] < each.args[1]
    ]
    recipes += [Call("uniform", (-1e300, 1e300)), Call("distinct", (-(2**62), 2**62))]
    placements = [*PLACEMENTS, ((9, 9), None, 0), ((2, 1), None, 0)]
    sources = [
        Source(next(roles), TensorType(dtype, shape), recipe, strides, offset)
        for recipe, (shape, strides, offset) in itertools.product(recipes, placements)
    ]
    sources.append(Source("const", TensorType(dtype, (2, 1)), Call("literal", (-1e9, 0.5))))
    program = Program("torch", tuple(sources), (), tuple(range(len(sources))))
    assert_script_agrees(backend, program, tmp_path)


@pytest.mark.parametrize("role", ["input", "weight", "const"])
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr", "sparse_csc", "mkldnn"])
def test_layouts_agree(backend, tmp_path, role, layout):
    text = f"{role} x: float32[3, 2] layout({layout}) = integers(0, 2)\ny = torch.clone(x)"
    assert_script_agrees(backend, graph_of(text).program(), tmp_path)


def test_reads_as_a_person_would_write_it():
    graph = graph_of("""
        input x: float32[2, 2] = literal(1, 2, 3, 4)
        const c: float32[2] = full(0.5)
        row = torch.Tensor.__getitem__(x, (0, slice(None, 2, None)))
        torch.Tensor.add_(row, c)
        y = torch.nn.functional.relu(x)
        top, place = torch.max(y, dim=1)
        z = torch.Tensor.__mul__(top, 2)
        return z""")
    assert emit.module_source(graph.program()) == (
        """import torch
import torch.nn.functional as F


class Model(torch.nn.Module):
    def forward(self, x0):
        c1 = torch.full((2,), 0.5, dtype=torch.float32)
        t2 = x0[0, :2]
        t2.add_(c1)
        t3 = F.relu(x0)
        t4, _ = torch.max(t3, dim=1)
        t6 = t4 * 2
        return t6


def example_inputs():
    x0 = torch.tensor([[1.0, 2.0], [3.0, 4.0]], dtype=torch.float32)
    return (x0,)
"""
    )


def test_carries_only_the_helpers_that_it_uses():
    script = library("torch").script(graph_of("input x: int8[2] = sorted()\ny = torch.neg(x)"))
    functions = [line.split("(")[0] for line in script.splitlines() if line.startswith("def ")]
    assert functions == ["def normal", "def ascending", "def example_inputs"]


def test_constants_and_layers_can_be_traced(backend):
    graph = graph_of("""
        input x: float64[2, 3]
        const small: float64[3]
        const large: float64[3, 30]
        const turned: float64[3, 2] strides(1, 3)
        weight w: float64[3, 3]
        a: float64[2, 3] = torch.add(x, small)
        b = torch.nn.Linear(3, 3){weight=w}(a)
        c = torch.mm(b, large)
        d = torch.mm(b, turned)""")
    namespace = {}
    exec(emit.module_source(graph.program()), namespace)
    inputs = namespace["example_inputs"]()
    exported = torch.export.export(namespace["Model"](), inputs).module()
    assert all(map(torch.equal, exported(*inputs), backend.execute(graph.program())[1].results))
