import re
from functools import reduce

import pytest
import torch

from neuri.errors import UserError
from neuri.graph.program import Call, Layer, Node, Ref
from neuri.libraries.registry import library
from neuri.libraries.torch.adapter import allowed, emit
from tests.libraries.torch.agreement import graph_of

X = "input x: float32[2]\n"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('y = torch.load("weights.pt")', "not an allowed"),
        ('torch.save(x, "weights.pt")', "not an allowed"),
        ('y = torch.from_file("weights.pt")', "not an allowed"),
        ("y = torch.Tensor.apply_(x, x)", "not an allowed"),
        ("y = torch.Tensor.set_(x, x)", "not an allowed"),
        ("torch.set_default_dtype(float64)", "not an allowed"),
        ("y = torch.sigmod(x)", "did you mean torch.sigmoid?"),
        ('y = torch.zeros(2, device="meta")', "only the device cpu"),
        ("y = torch.zeros(2, device=0)", "only the device cpu"),
        ("y = torch.zeros(2, pin_memory=True)", "only the device cpu"),
        ('y = torch.Tensor.to(x, "cuda:0")', "only the device cpu"),
        ("y = torch.Tensor.to(x, 0)", "only the device cpu"),
        ('y = torch.nn.Linear(2, 2, True, "meta")(x)', "only the device cpu"),
        ("y = torch.add(x, [torch.save])", "not an allowed constant"),
        ("y = torch.nn.Linear(2, 2){forward=x}(x)", "not a parameter or buffer"),
        ("y = torch.nn.Linear(2, 2){weight=1}(x)", "must be bound to a tensor"),
        ("y = torch.nn.ReLU(x)", "is a layer"),
        ("y = torch.relu(x)(x)", "is not a layer"),
    ],
)
def test_refuses(line, reason):
    graph = graph_of(X + line)
    assert reason in library("torch").refusal(graph)
    with pytest.raises(UserError, match=re.escape(reason)):
        library("torch").script(graph)


def test_allows_the_cpu_and_named_constants():
    line = 'y = torch.zeros_like(x, device="cpu", memory_format=torch.preserve_format)'
    assert library("torch").refusal(graph_of(X + line)) is None


def test_refuses_what_is_not_a_recipe_layout_or_step():
    program = graph_of(X + "y = torch.relu(x)").program()
    source = program.sources[0]
    for wrong in (
        source._replace(recipe=Call("backward")),
        source._replace(recipe=Call("uniform", ("a", 1))),
        source._replace(recipe=Call("file", ("../weights.npy",))),
        source._replace(layout="save"),
    ):
        assert allowed.refusal(program._replace(sources=(wrong,)))
    for step in (
        Call("save"),
        Call("train", (), {"steps": 0}),
        Call("forward", (), {"shapes": []}),
    ):
        assert allowed.refusal(program._replace(plan=(step,)))


def test_the_backend_does_not_rely_on_being_asked_first(backend):
    with pytest.raises(UserError, match="not an allowed"):
        backend.run(graph_of(X + "torch.get_num_threads()"))


def test_strings_and_keywords_stay_data():
    text = '"); print(1) #\n\\'
    program = graph_of(X + "y = torch.relu(x)").program()
    node = Node("torch.add", (Ref(0), text), {text: 1, "from": 2}, (None,))
    namespace = {}
    exec(emit.module_source(program._replace(nodes=(node,))), namespace)

    class Spy:
        @staticmethod
        def add(*args, **kwargs):
            return args[1], kwargs

    model = namespace["Model"]()
    namespace["torch"] = Spy
    assert model(None) == (text, {text: 1, "from": 2})


def test_the_state_of_ordinary_layers_can_be_bound():
    layers = [
        torch.nn.BatchNorm1d(2),
        torch.nn.LSTM(2, 3, 2, bidirectional=True, proj_size=1),
        torch.nn.GRUCell(2, 2),
        torch.nn.MultiheadAttention(2, 1, add_bias_kv=True, kdim=3),
        torch.nn.Transformer(2, 2, 1, 1, 2, batch_first=True),
        torch.nn.AdaptiveLogSoftmaxWithLoss(4, 4, [2]),
    ]
    for layer in layers:
        state = dict.fromkeys(layer.state_dict(), Ref(0))
        node = Node(f"torch.nn.{type(layer).__name__}", (), {}, (), Layer((), {}, state))
        assert allowed.node_refusal(node) is None


@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="the list is from torch 2.13")
def test_every_name_exists():
    for name in [*allowed.apis(), *allowed.CONSTANTS]:
        assert reduce(getattr, name.split(".")[1:], torch) is not None
