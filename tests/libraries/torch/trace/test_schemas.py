from types import SimpleNamespace

import torch

from neuri.libraries.torch.trace import schemas


def test_calls_are_drawn_for_each_overload():
    traces = list(schemas.drawn_calls("torch.ops.aten._foreach_add"))
    assert {type(each.node.args[1]).__name__ for each in traces} >= {"float", "list"}


def test_only_calls_that_work_are_drawn():
    traces = list(schemas.drawn_calls("torch.ops.aten._int_mm"))
    assert traces
    assert {(kind.dtype, len(kind.shape)) for each in traces for kind in each.types} == {
        ("int8", 2)
    }


def test_strings_come_from_the_documentation():
    sample = SimpleNamespace(input=torch.ones(4, 3), args=(), kwargs={"mode": "reduced"})
    traces = schemas.varied_calls("torch.linalg.qr", [sample])
    assert {each.node.kwargs["mode"] for each in traces} == {"complete", "r"}
