"""A model file whose Python matters is imported as a graph with code."""

import pytest

from neuri.graph import Graph
from neuri.graph.outcome import VALID

STATE = '''
"""A model that counts its calls."""
from dataclasses import dataclass
import numpy as np
import torch
from torch import nn, Tensor
from torch.nn.functional import relu

WIDTH: int = 3
outputs = []
offset = torch.randn(WIDTH)
sample = np.ones((2, 3), "float32")

@dataclass
class Options:
    gain: float = 2.0
    size: int = WIDTH

class Model(nn.Module):
    def __init__(self, options=None):
        super().__init__()
        self.options = options or Options(gain=0.5)
        self.norm = nn.Linear(WIDTH, self.options.size)
        self.register_buffer("steps", torch.zeros(()))

    def _scaled(self, input: Tensor) -> Tensor:
        return input * self.options.gain * len(outputs) / input.norm()

    def forward(self, x):
        outputs.append(x.size(0))
        return self._scaled(input=relu(self.norm(x)) + offset + self.steps)

def example_inputs():
    return (torch.from_numpy(sample),)

if __name__ == "__main__":
    print(Model()(*example_inputs()))
'''
SCALAR = """
import torch
def model(x, n):
    return x[:n] * n
def example_inputs():
    return torch.arange(5.0), 2
"""
FACTORY = """
import torch
class Net(torch.nn.Module):
    def forward(self, pair, mode):
        return pair[0] + 1 if pair[1].sum() > 0 and mode == "up" else pair[0]
def Model():
    return Net().eval()
def example_inputs():
    return {"mode": "up", "pair": [torch.ones(2), torch.ones(3)]}
"""
CLOSURE = """
import torch
def make():
    calls = 0
    def step(x):
        nonlocal calls
        calls += 1
        return x * calls
    return step
model = make()
def example_inputs():
    return (torch.ones(2),)
"""
PLAIN = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.LazyLinear(2) for _ in range(2))
        self.layers[1](self.layers[0](torch.ones(2)))
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x
def example_inputs():
    return (torch.ones(2),)
"""


def imported(backend, folder, text):
    (folder / "model.py").write_text(text)
    return backend.import_model(folder / "model.py", folder)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (STATE, "outputs1.append(x.size(0))"),
        (SCALAR, "input x1: int = 2"),
        (FACTORY, 'return self.inner(mode="up", pair=[x0, x1])'),
        (CLOSURE, "nonlocal calls"),
    ],
    ids=["state", "scalar", "factory", "closure"],
)
def test_python_that_a_recording_loses_is_kept(backend, tmp_path, text, kept):
    graph, notes = imported(backend, tmp_path, text)
    assert notes == [] and kept in graph.text() and "import" not in graph.text()
    assert backend.run(Graph.parse(graph.text())) == VALID


def test_a_plain_model_stays_nodes(backend, tmp_path):
    graph, notes = imported(backend, tmp_path, PLAIN)
    assert (graph.has_code, len(graph), notes) == (False, 2, [])


def test_the_construct_in_the_way_is_named(backend, tmp_path):
    text = CLOSURE.replace("calls += 1", "calls += len(x.__class__.__name__)")
    graph, [note] = imported(backend, tmp_path, text)
    assert not graph.has_code
    assert note.startswith("the graph loses its Python state") and "attribute __class__" in note
