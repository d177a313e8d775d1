import textwrap

import pytest
import torch

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.torch import importer
from neuri.libraries.torch.adapter.model_file import ModelFile
from tests.libraries.torch.agreement import assert_script_agrees, fingerprint

RESNET = """
import torch, transformers

def Model():
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 2])
    return transformers.ResNetForImageClassification(config).eval()

def example_inputs():
    return (torch.randn(2, 3, 32, 32),)
"""
BERT = """
import torch, transformers

def Model():
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=2, num_attention_heads=2,
        intermediate_size=32, max_position_embeddings=16,
    )
    return transformers.BertModel(config).eval()

def example_inputs():
    return torch.randint(50, (2, 6)), torch.tensor([[1] * 6, [1] * 4 + [0] * 2])
"""


def write(folder, text):
    path = folder / "model.py"
    path.write_text(text)
    return path


def function_file(folder, body, inputs="(torch.arange(6.0).reshape(2, 3),)"):
    lines = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    text = f"import torch\ndef model(x, y=None):\n{lines}\ndef example_inputs(): return {inputs}\n"
    return write(folder, text)


def assert_computes_the_same(backend, path, graph):
    """Against a call that nothing recorded, and through the graph's text."""
    file = ModelFile(path)
    model, inputs = file.model(), file.inputs()
    torch.manual_seed(0)
    returned = model(*inputs)
    expected = returned.to_tuple() if hasattr(returned, "to_tuple") else returned
    program = Graph.parse(graph.text()).program()
    replay = backend.execute(program)[1]
    assert [*map(fingerprint, replay.results)] == [*map(fingerprint, expected)]
    assert [*map(fingerprint, replay.values[: len(inputs)])] == [*map(fingerprint, inputs)]
    assert_script_agrees(backend, program, path.parent)


@pytest.mark.parametrize("text", [RESNET, BERT], ids=["resnet", "bert"])
def test_real_architectures(backend, tmp_path, text):
    pytest.importorskip("transformers")
    path = write(tmp_path, text)
    graph, _ = backend.import_model(path, tmp_path)
    assert len(graph) > 30
    assert_computes_the_same(backend, path, graph)


def test_keeps_views_writes_strides_and_constants(backend, tmp_path):
    body = """
        x[1:].mul_(2)
        x[0, 0] = -1
        y += x.T.to("cpu", torch.bfloat16)[:, :1].data
        halves = torch.full((3,), 0.5, device=x.device)
        noise = torch.nn.functional.dropout(x, 0.5)
        return 1 - x * halves, x.type(torch.int8).max(0).indices, noise, torch.tensor([0.1, -0.0])
    """
    inputs = "(torch.randn(3, 9)[:, 1:5:2].T, torch.randn(3, 40).bfloat16())"
    path = function_file(tmp_path, body, inputs)
    graph, notes = backend.import_model(path, tmp_path)
    program = graph.program()
    assert [source.recipe.name for source in program.sources] == ["literal", "file"]
    assert (program.sources[0].strides, program.sources[0].offset) == ((2, 9), 1)
    assert {"torch.full", "torch.Tensor.mul_", "torch.Tensor.__setitem__"} <= set(graph.apis)
    assert notes == []
    assert_computes_the_same(backend, path, graph)


def test_layers_in_training_mode_with_tied_weights(backend, tmp_path):
    path = write(
        tmp_path,
        """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.lstm = torch.nn.BatchNorm1d(4), torch.nn.LSTM(4, 4)
        self.first, self.second = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.second.weight = self.first.weight
        self.attention = torch.nn.MultiheadAttention(4, 2, dropout=0.5)
        self.scale = torch.rand(4)
    def forward(self, x):
        y = self.second(self.first(self.lstm(self.norm(x))[0])) * self.scale
        return self.attention(y, y, y)
def example_inputs():
    return (torch.randn(5, 4),)
""",
    )
    graph, _ = backend.import_model(path, tmp_path)
    assert [source.role for source in graph.program().sources].count("const") == 1
    assert_computes_the_same(backend, path, graph)


def test_gradients_stop_at_no_grad(backend):
    def model(x):
        with torch.no_grad():
            x.add_(x.size(0))
            scale = x * 2
        return x * scale

    program = importer.record(model, [torch.zeros(1, requires_grad=True)], backward=True).program
    assert backend.execute(program)[1].values[0].grad.item() == 2 * 0.25


def test_notes_a_branch_on_values(backend, tmp_path):
    path = function_file(tmp_path, "return x + 1 if x.sum() > 0 else print(x)")
    graph, [note, why] = backend.import_model(path, tmp_path)
    assert not graph.has_code and "print is neither defined by the code nor allowed" in why
    assert note.startswith(f"{path}:3 reads a tensor into Python")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return torch.from_numpy(x.numpy() + 1), id(x)", r"torch\.Tensor\.numpy at .*model\.py:3"),
        ("return x.apply_(abs)", r"the call of torch\.Tensor\.apply_"),
        ("x.data = x + 1\nreturn x, id(x)", r"torch\.Tensor\.data = "),
        ("return torch.rand(2, generator=torch.Generator())", "argument of type Generator"),
        ("return x.to('meta')", "only the device cpu"),
        ("with torch.autocast('cpu'):\n    return x @ x.T, id(x)", r"autocast.*id\(x\)"),
        ("torch.manual_seed(5)\nreturn torch.rand_like(x), id(x)", "other values than the model"),
        ("return id(x)", "returns no tensor"),
        ("return x @ x", r"model\.py:3: the model raised RuntimeError: mat1 and mat2"),
        ("return x +", "running the file raised SyntaxError"),
    ],
)
def test_says_what_is_wrong(backend, tmp_path, body, message):
    with pytest.raises(UserError, match=message):
        backend.import_model(function_file(tmp_path, body), tmp_path)


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("(x := torch.arange(4.0), x[1:])", [4, 6, 8]),
        ("(x := torch.ones(2), x)", [4, 4]),
        ("((z := torch.tensor([1.0, 1, 5, 5]))[:2], z[2:])", [10, 10]),
    ],
)
def test_inputs_keep_their_sharing(backend, tmp_path, inputs, expected):
    path = function_file(tmp_path, "x.add_(1)\nreturn y * 2", inputs)
    program = backend.import_model(path, tmp_path)[0].program()
    assert all(each.storage or each.tensor for each in program.sources)
    assert backend.execute(program)[1].results[0].tolist() == expected


def test_a_weight_keeps_its_values_if_an_alias_is_written_first(backend, tmp_path):
    text = """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("whole", torch.arange(4.0))
        self.register_buffer("tail", self.whole[2:])
    def forward(self, x):
        self.whole.add_(1)
        return self.tail * x
def example_inputs():
    return (torch.ones(2),)
"""
    graph, _ = backend.import_model(write(tmp_path, text), tmp_path)
    assert backend.execute(graph.program())[1].results[0].tolist() == [3, 4]


def test_refuses_a_write_to_memory_that_two_dtypes_share(backend, tmp_path):
    inputs = "(x := torch.ones(4), x.view(torch.int32))"
    path = function_file(tmp_path, "x.add_(1)\nreturn y * 2", inputs)
    with pytest.raises(UserError, match="shared across dtypes"):
        backend.import_model(path, tmp_path)


def test_a_file_without_a_model_is_told_the_contract(tmp_path):
    with pytest.raises(UserError, match="must define class Model"):
        ModelFile(write(tmp_path, "def example_inputs(): return ()"))


def test_our_own_error_is_not_blamed_on_the_model(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(importer, "api_of", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        backend.import_model(function_file(tmp_path, "return x + 1"), tmp_path)
