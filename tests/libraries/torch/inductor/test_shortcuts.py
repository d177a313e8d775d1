"""The savings in a compile give what the code that they replace would."""

import random
from unittest import mock

import pytest
import sympy
import torch
from torch.utils._sympy.functions import FloorDiv, Max, Min, ModularIndexing

from neuri.libraries.torch.inductor import overheads, shortcuts

SYMBOLS = X, Y, _ = sympy.symbols("x0 x1 x2", integer=True, nonnegative=True)


def index(rng, depth):
    def term():
        kind = rng.randrange(6 if depth else 2)
        if kind < 2:
            return rng.choice(SYMBOLS)
        inner, size = index(rng, depth - 1), rng.choice([2, 3, 4, 6])
        if kind == 2:
            return FloorDiv(inner, size)
        if kind == 3:
            return ModularIndexing(inner, rng.choice([1, 2, 3]), size)
        return (Min, Max)[kind - 4](size, inner)

    terms = (rng.choice([-4, -1, 1, 1, 2, 4, 6]) * term() for _ in range(rng.randint(1, 3)))
    return sum(terms) + rng.choice([-2, 0, 0, 1, 4])


def test_indices_are_simplified_and_expanded_as_sympy_does():
    rng = random.Random(0)
    others = [(X + 1) ** 2 - X**2, X * (Y + 1) - X * Y, (2 * X + 2) / (X + 1), FloorDiv(X * Y, 2)]
    for each in [*others, *(index(rng, 1) for _ in range(40))]:
        assert shortcuts.simplify(each) == sympy.simplify(each)
        assert shortcuts.expand(each) == sympy.expand(each)


def test_settings_that_are_read_directly_follow_every_way_to_change_them():
    overheads.read_settings_directly()
    config = torch._inductor.config
    assert config.max_fusion_size == 64
    with config.patch(max_fusion_size=3):
        assert config.max_fusion_size == 3
    with mock.patch.object(config, "max_fusion_size", 5):
        assert config.max_fusion_size == 5
    assert config.max_fusion_size == 64


def test_dynamo_still_sees_frames_after_a_compile_without_its_hook():
    graphs = []

    def backend(module, inputs):
        graphs.append(module)
        if len(graphs) == 3:
            raise ValueError("the third graph")
        return module

    def model(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    with overheads.removed():
        torch.compile(model, backend=backend)(torch.ones(2))
        assert len(graphs) == 2
        with pytest.raises(Exception, match="the third graph"):
            torch.compile(lambda x: x + 1, backend=backend)(torch.ones(2))
        torch.compile(lambda x: x + 2, backend=backend)(torch.ones(2))
    assert len(graphs) == 4
