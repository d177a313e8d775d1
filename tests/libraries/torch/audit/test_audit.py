"""Which elements of a result the audit calls undefined, and why."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import tensor

from neuri.libraries.torch.audit.audit import Audit

NAN, INF = float("nan"), float("inf")


def audited(function):
    audit = Audit()
    with audit:
        result = function()
    masks = audit.undefined(result)
    flat = {why: np.flatnonzero(mask).tolist() for why, mask in masks.items()}
    return flat, audit.control_taints


def half_filled():
    made = torch.empty(4)
    made[:2] = 1.0
    return made * 2


def written_through_overlap():
    x = torch.ones(2, 3)
    x[:, 1:].add_(x[:, :-1])
    return x


def gradient_through_tie():
    x = tensor([[1.0, 1.0]], requires_grad=True)
    x.max(1).values.sum().backward()
    return x.grad


UNDEFINED = [
    ("uninitialised", [2, 3], half_filled),
    ("uninitialised", [0, 1, 2], lambda: torch.ones(1).resize_(3)),
    ("randomness", [0, 1], lambda: F.dropout(torch.ones(2), 0.5) + 1),
    ("randomness", [0], lambda: torch.rand(3).sum()),
    ("overlapping", [1, 2, 4, 5], written_through_overlap),
    ("duplicate", [0, 1], lambda: torch.zeros(2).index_put((tensor([0, 0]),), tensor([1.0, 2.0]))),
    ("duplicate", [0, 1], lambda: torch.zeros(2).scatter(0, tensor([1, 1]), tensor([1.0, 2.0]))),
    ("duplicate", [0, 1], lambda: torch.zeros(2).index_copy(0, tensor([1, 1]), tensor([1.0, 2.0]))),
    ("duplicate", [0, 1], lambda: torch.zeros(2).put(tensor([1, -1]), tensor([1.0, 2.0]))),
    ("ties", [1], lambda: tensor([[0, 0, 5], [7, 1, 7]]).argmax(1)),
    ("ties", [1, 2], lambda: tensor([3.0, 1.0, 3.0]).sort().indices),
    ("ties", [0], lambda: tensor([NAN, NAN, 1.0]).argmax()),
    ("ties", [0, 1], lambda: tensor([1.0, 2.0, 3.0]).topk(2, sorted=False).values),
    ("ties", [0], lambda: F.max_pool2d(torch.ones(1, 2, 2), 2, return_indices=True)[1]),
    ("ties", [0, 1], gradient_through_tie),
    ("sign", [0, 1, 2, 3], lambda: torch.linalg.eigh(torch.eye(2)).eigenvectors),
    ("sign", [0], lambda: tensor([NAN, -1.0]).signbit()),
    ("cast", [0, 2, 3], lambda: tensor([NAN, 255.5, 256.0, -1.0]).to(torch.uint8)),
    ("cast", [0], lambda: tensor([1], dtype=torch.uint8) == 257),
    ("overflow", [1], lambda: tensor([63, 64], dtype=torch.int8) * 2),
    ("overflow", [0], lambda: tensor([-128, -127], dtype=torch.int8).abs_()),
    ("overflow", [0], lambda: tensor([2**62, 2**62]).sum()),
    ("shift", [1, 2], lambda: tensor([1, 1, 1], dtype=torch.int32) >> tensor([31, 32, -1]).int()),
    ("shift", [1], lambda: tensor([1, 1], dtype=torch.int8) << tensor([6, 7]).char()),
    ("unsorted", [0], lambda: torch.searchsorted(tensor([2.0, 1.0]), tensor([1.5]))),
    ("not finite", [0], lambda: tensor([INF, 1.0]).var()),
    ("not finite", [1], lambda: tensor([1j, complex(INF, 0)]) * 2),
    ("near overflow", [0], lambda: tensor([1e30, 1.0]).norm()),
]

DEFINED = [
    lambda: torch.empty(3).fill_(1),
    lambda: torch.zeros_like(torch.empty(3)),
    lambda: torch.add(torch.ones(2), 1, out=torch.empty(2)),
    lambda: F.dropout(torch.ones(2), 0.5, training=False),
    lambda: F.scaled_dot_product_attention(*[torch.ones(1, 1, 2, 2)] * 3),
    lambda: torch.zeros(2).index_put((tensor([0, 0]),), tensor([1.0, 2.0]), accumulate=True),
    lambda: torch.zeros(2).scatter(0, tensor([1, 1]), 5.0),
    lambda: (x := torch.ones(4)).mul_(x),
    lambda: (x := torch.ones(4))[:2].copy_(x[2:]),
    lambda: tensor([0.0, 0.0, 5.0]).argmax(),
    lambda: tensor([1.0, 1.0]).max(0).values,
    lambda: tensor([1.0, 1.0]).sort(stable=True).indices,
    lambda: torch.linalg.eigh(torch.eye(2)).eigenvalues,
    lambda: -tensor([3], dtype=torch.uint8),
    lambda: tensor([127, 127], dtype=torch.int8).sum(),
    lambda: tensor([NAN, INF]).sin(),
    lambda: tensor([-INF, 0.0]).softmax(0),
    lambda: torch.arange(9.0)[::3].as_strided((2,), (6,)),
]


@pytest.mark.parametrize(("reason", "elements", "function"), UNDEFINED)
def test_undefined_elements(reason, elements, function):
    [(why, found)] = audited(function)[0].items()
    assert (reason in why, found) == (True, elements), why


@pytest.mark.parametrize("function", DEFINED)
def test_a_defined_result_is_not_doubted(function):
    assert audited(function) == ({}, [])


@pytest.mark.parametrize(
    ("reason", "function"),
    [
        ("memory outside the tensor", lambda: torch.arange(9.0)[::3].as_strided((2,), (1,))),
        ("randomness", lambda: torch.ones(3)[torch.rand(3) > 0.5]),
        ("randomness", lambda: torch.ones(1) * torch.rand(()).item()),
        ("overlapping write", lambda: torch.ones(4).unfold(0, 2, 1)[0].add_(1)),
    ],
)
def test_what_escapes_the_shadows_puts_the_whole_run_in_taint(reason, function):
    assert audited(function)[1] == [reason]


@pytest.mark.parametrize("operator", [torch.remainder, torch.fmod])
def test_integers_with_a_float_do_not_overflow(operator):
    assert audited(lambda: operator(tensor([3, -4]), 1.5)) == ({}, [])
