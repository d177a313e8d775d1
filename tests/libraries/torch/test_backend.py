import pytest
import torch

from neuri.graph.outcome import VALID, Outcome
from neuri.graph.program import Node, Ref, TensorType
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter import calls, helpers, tensors
from tests.libraries.torch.agreement import graph_of

X = "input x: float32[2, 3] grad\n"


@pytest.mark.parametrize(
    ("text", "outcome", "node"),
    [
        (X + "y = torch.relu(x)\nz = torch.mm(y, y)", Outcome.INVALID, 1),
        (X + 'y = torch.Tensor.__add__(x, "one")', Outcome.INVALID, 0),
        (X + "y = torch.nn.Linear(-1, 2)(x)", Outcome.INVALID, 0),
        (X + "a, b, c = torch.unbind(x)\ny = torch.relu(c)", Outcome.INVALID, 0),
        (X + "a, b, c = torch.unbind(x)\nreturn a, b", Outcome.VALID, None),
        (X + "a: int8[7] = torch.unbind(x)\ny = torch.relu(a)", Outcome.VALID, None),
        (X + "y = torch.argmax(x)\nrun backward()", Outcome.VALID, None),
        (X + "y = torch.exp(x)\nz = torch.neg_(y)\nrun backward()", Outcome.INVALID, None),
        (X + "y = torch.igamma(x, x)\nrun backward()", Outcome.UNSUPPORTED, None),
        ("input x: bool[2]\ny = torch.softmax(x, 0)", Outcome.UNSUPPORTED, 0),
        ("y = torch.empty(3000, 3000)\nz = torch.relu(y)", Outcome.UNSUPPORTED, 0),
        ("y = torch.empty(0, 3000, 3000)", Outcome.UNSUPPORTED, 0),
        ("y = torch.empty(1000000000, 1000000000)", Outcome.UNSUPPORTED, 0),
        ("input x: int8[2] strides(100000000)\ny = torch.neg(x)", Outcome.UNSUPPORTED, None),
        ("input x: int8[2] layout(sparse_csr)\ny = torch.neg(x)", Outcome.INVALID, None),
    ],
)
def test_outcomes(backend, text, outcome, node):
    result = backend.run(graph_of(text))
    assert (result.outcome, result.node) == (outcome, node), result.message


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (RuntimeError('false INTERNAL ASSERT FAILED at "a.cpp":1'), Outcome.FAULT),
        (RuntimeError("INTERNAL ASSERT FAILED. It is not allowed. Please ensure"), Outcome.INVALID),
        (NotImplementedError("Please report a bug to PyTorch."), Outcome.FAULT),
        (RuntimeError("\"add\" not implemented for 'UInt16'"), Outcome.UNSUPPORTED),
        (RuntimeError("INTERNAL ASSERT FAILED. NYI: a batch rule"), Outcome.UNSUPPORTED),
        (RuntimeError("INTERNAL ASSERT FAILED: is currently only supported"), Outcome.UNSUPPORTED),
        (MemoryError(), Outcome.UNSUPPORTED),
        (IndexError("Dimension out of range"), Outcome.INVALID),
    ],
)
def test_classify(backend, error, outcome):
    assert backend.classify(error).outcome == outcome


def test_classify_tells_our_errors_from_the_librarys(backend):
    with pytest.raises(IndexError) as theirs:
        backend.call(Node("torch.sum", (Ref(0), 5), {}, ()), [torch.ones(1)])
    assert backend.classify(theirs.value).outcome == Outcome.INVALID
    with pytest.raises(IndexError) as ours:
        backend.call(Node("torch.sum", (Ref(5),), {}, ()), [torch.ones(1)])
    with pytest.raises(IndexError):
        backend.classify(ours.value)


@pytest.mark.parametrize(("module", "name"), [(calls, "resolve"), (helpers, "cotangent")])
def test_run_raises_our_errors(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        library("torch").load().run(graph_of(X + "y = torch.relu(x)\nrun backward()"))


def test_observed_types_are_those_at_the_time_of_the_first_plain_call(backend):
    text = """input x: int8[2, 3]
        y = torch.neg(x)
        z = torch.Tensor.t_(y)
        top = torch.max(z, 0)
        torch.numel(z)
        run forward(shapes=[[4, 5]])
        run forward()"""
    assert backend.run(graph_of(text)) == VALID
    assert backend.run(graph_of("y = torch.ones(-1)")).outcome == Outcome.INVALID
    assert backend.observed_types() == [
        [TensorType("int8", (2, 3))],
        [TensorType("int8", (3, 2))],
        [TensorType("int8", (2,)), TensorType("int64", (2,))],
        [],
    ]


def test_random_operators_and_layers_repeat(backend):
    program = graph_of(X + "y = torch.nn.Linear(3, 2)(x)\nz = torch.rand_like(x)").program()
    first = backend.execute(program)[1].results
    torch.rand(5)
    assert all(map(torch.equal, first, backend.execute(program)[1].results))


def test_backward_reaches_complex_and_sparse_results_with_uneven_cotangents(backend):
    text = """input a: complex64[4] grad
        input b: float32[4] grad
        c = torch.clone(a)
        d = torch.Tensor.to_sparse(b)
        run backward()"""
    a, b = backend.execute(graph_of(text).program())[1].values[:2]
    assert b.grad.tolist() == [0.25, 1.0, 1.75, 0.75]
    assert torch.equal(a.grad, b.grad * (1 - 0.5j))


def test_training_descends(backend):
    text = "weight w: float64[] grad = full(1.0)\ny = torch.mul(w, w)\nrun train(steps=2, rate=1.0)"
    # The cotangent of a scalar is 1/4, so each update halves the weight.
    assert backend.execute(graph_of(text).program())[1].values[0].item() == 0.25


def test_an_operator_is_documented_if_any_of_its_spellings_is(backend):
    documented = ["torch.relu_", "torch.max_pool2d", "torch.Tensor.__add__", "torch.nn.Linear"]
    assert all(map(backend.is_documented, documented))
    assert not any(map(backend.is_documented, ["torch.grid_sampler_2d", "torch.ops.aten.slice"]))


@pytest.mark.parametrize("recipe", ["normal(seed=3)", "uniform(1, 5)", "integers(0, 9)", "full(2)"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float64", "complex64"])
def test_the_cores_copies_of_sources_are_fresh_and_as_the_script_makes_them(backend, recipe, dtype):
    for shape in ([], [5], [2, 3], [0, 2], [3, 43], [2048], [2049], [2, 3]):
        program = graph_of(f"input x: {dtype}{shape} = {recipe}\ny = torch.clone(x)").program()
        x = backend.execute(program)[1].values[0]
        assert torch.equal(x, tensors.values_of(program.sources[0]))
        assert x.untyped_storage().nbytes() == x.nbytes and not x._is_view()
        x.zero_()


def test_a_nested_result_has_no_type(backend):
    assert backend.run(graph_of("input x: float32[2, 3] layout(nested)\ny = torch.neg(x)")) is VALID
    assert backend.observed_types() == [[None]]
