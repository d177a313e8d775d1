"""Which elements of a result the audit calls undefined, and why."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import tensor

from neuri.libraries.common.taint import Reason
from neuri.libraries.torch.adapter.arrays import InvalidTensor, to_array
from neuri.libraries.torch.audit.audit import Audit
from neuri.libraries.torch.audit.noise import Noise
from neuri.stages.observation import Use, Value

NAN, INF = float("nan"), float("inf")


def audited(function):
    audit = Audit()
    with audit:
        result = function()
    value = audit.annotated(Value("", to_array(result)), result)
    masks = value.undefined | value.chosen
    masks.pop(Reason.EITHER, None)
    return {why: np.flatnonzero(mask).tolist() for why, mask in masks.items()}, [*audit.uses]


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
    x.median(1).values.sum().backward()
    return x.grad


def one_undefined():
    """Element 1 of six."""
    made = torch.ones(2, 3)
    made[0, 1] = torch.empty(())
    return made


def masked_by_integers():
    ones = torch.ones(2, dtype=torch.int64)
    return torch.ops.aten._unsafe_masked_index_put_accumulate(ones, ones, [ones], ones)


def updated_lists():
    first, second = torch.ones(2, 3), torch.ones(2, 3)
    torch._foreach_add_([first, second], [torch.ones(2, 3), one_undefined()])
    return torch.stack([first, second])


def written_after_reshape():
    other, made = torch.ones(2), torch.ones(2, 2).t() + 1
    made.t().reshape(-1).add_(1)
    return torch.cat([other * 2, made.flatten()])


def slice_written_after_reshape(made):
    made[:, :2].reshape(-1).add_(1)
    return made


def beside_a_singular_matrix():
    return torch.linalg.inv_ex(tensor([[[0.0]], [[2.0]]])).inverse


def running_mean():
    mean = torch.zeros(3)
    F.batch_norm(one_undefined(), mean, torch.ones(3), training=True)
    return mean


def histogram_of_nan():
    return torch.histogram(tensor([1.0, 2.0]), 2, weight=tensor([NAN, 1.0]))


UNDEFINED = [
    ("uninitialised", [1], lambda: F.hardswish(one_undefined())),
    (
        "uninitialised",
        [1],
        lambda: F.mse_loss(one_undefined(), torch.ones(3).expand(2, 3), reduction="none"),
    ),
    ("uninitialised", [0], lambda: F.mse_loss(one_undefined(), torch.ones(2, 3))),
    ("uninitialised", [0, 1], lambda: F.interpolate(one_undefined()[None], 2, mode="linear")),
    ("uninitialised", [1], running_mean),
    ("uninitialised", [0], beside_a_singular_matrix),
    ("not finite", [0], lambda: torch.linalg.det(tensor([[[INF]], [[2.0]]]))),
    ("not finite", [0, 1], lambda: histogram_of_nan().hist),
    ("reshape", [*range(6)], lambda: slice_written_after_reshape(torch.ones(3, 2).t() + 1)),
    ("uninitialised", [7], lambda: torch.cat([torch.ones(2, 3), one_undefined()])),
    ("uninitialised", [4], lambda: one_undefined().flip(0)),
    ("uninitialised", [2], lambda: F.pad(one_undefined(), (1, 0), value=7.0)),
    ("uninitialised", [0], lambda: one_undefined()[:, tensor([1, 2])]),
    ("uninitialised", [0], lambda: one_undefined().sum(1)),
    ("uninitialised", [1, 4], lambda: one_undefined().softmax(0)),
    ("uninitialised", [1, 2], lambda: one_undefined().cumsum(1)),
    ("uninitialised", [0, 1], lambda: one_undefined() @ torch.ones(3, 2)),
    ("uninitialised", [0, 1, 2], lambda: F.layer_norm(one_undefined(), [3])),
    ("uninitialised", [0, 1], lambda: F.conv1d(one_undefined()[:, None], torch.ones(1, 1, 2))),
    ("uninitialised", [7], updated_lists),
    ("not finite", [0], lambda: tensor([[INF, 1.0], [1.0, 2.0]]).var(1)),
    ("reshape", [2, 3, 4, 5], written_after_reshape),
    ("uninitialised", [2, 3], half_filled),
    ("uninitialised", [0, 1, 2], lambda: torch.ones(1).resize_(3)),
    ("randomness", [0, 1], lambda: F.dropout(torch.ones(2), 0.5) + 1),
    ("randomness", [0], lambda: torch.rand(3).sum()),
    ("overlapping", [1, 2, 4, 5], written_through_overlap),
    ("duplicate", [0], lambda: torch.zeros(2).index_put((tensor([0, 0]),), tensor([1.0, 2.0]))),
    ("duplicate", [1], lambda: torch.zeros(2).scatter(0, tensor([1, 1]), tensor([1.0, 2.0]))),
    ("duplicate", [1], lambda: torch.zeros(2).index_copy(0, tensor([1, 1]), tensor([1.0, 2.0]))),
    ("duplicate", [1], lambda: torch.zeros(2).put(tensor([1, -1]), tensor([1.0, 2.0]))),
    ("ties", [1], lambda: tensor([[0, 3, 5], [7, 1, 7]]).median(1).indices),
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
    lambda: slice_written_after_reshape(F.linear(torch.ones(2, 2), torch.ones(3, 2))),
    lambda: histogram_of_nan().bin_edges,
    lambda: slice_written_after_reshape(torch.ones(2, 3) + 1),
    lambda: tensor([7, 1, 7]).argmax(),
    lambda: torch.ones(0).mul_(3),
    lambda: torch.func.jvp(
        lambda x: x * torch.ones(2) + torch.ones(2), (torch.ones(2),), (torch.ones(2),)
    )[1],
    lambda: one_undefined().masked_fill(tensor([False, True, False]), 0),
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
    ("reason", "uses", "function"),
    [
        ("outside", [Use.INDEX], lambda: torch.arange(9.0)[::3].as_strided((2,), (1,))),
        ("randomness", [Use.INDEX, Use.SHAPE], lambda: torch.ones(9)[torch.rand(9) < 2]),
        ("randomness", [Use.SHAPE], lambda: torch.ones(len(torch.rand(9).nonzero()))),
        ("randomness", [Use.INDEX], lambda: torch.ones(3)[torch.randint(3, (2,))]),
        ("merely tolerates", [Use.ARGUMENT], masked_by_integers),
        ("overlapping write", [], lambda: torch.ones(4).unfold(0, 2, 1)[0].add_(1)),
    ],
)
def test_control_taint_covers_only_what_is_downstream(reason, uses, function):
    assert audited(lambda: (function(), torch.ones(2) * 2)[1]) == ({}, uses)
    [(why, elements)] = audited(lambda: function().sum())[0].items()
    assert (reason in why, elements) == (True, [0])


def test_a_value_that_reaches_python_taints_what_is_computed_afterwards():
    def both():
        before = torch.ones(1) * 2
        return before, torch.ones(1) * torch.rand(()).item()

    assert audited(lambda: both()[0]) == ({}, [Use.BRANCH])
    assert audited(lambda: both()[1]) == ({"randomness": [0]}, [Use.BRANCH])


@pytest.mark.parametrize("operator", [torch.remainder, torch.fmod])
def test_integers_with_a_float_do_not_overflow(operator):
    assert audited(lambda: operator(tensor([3, -4]), 1.5)) == ({}, [])


def test_a_sparse_tensor_is_read_only_if_its_indices_fit():
    dense = torch.arange(48.0).reshape(2, 4, 6) + 1
    layouts = [dense.to_sparse(2), dense.to_sparse_csr(), dense.to_sparse_csc(1)]
    for each in [*layouts, dense.to_sparse_bsr((2, 3)), dense.to_sparse_bsc((4, 2))]:
        assert (to_array(each) == dense.numpy()).all()
    unsorted = torch.sparse_csr_tensor([0, 2], [1, 0], [1.0, 2.0], (1, 2), check_invariants=False)
    assert to_array(unsorted).tolist() == [[2, 1]]
    for each in (
        torch.sparse_csc_tensor([0, 1], [0], [1.0], (2, 3), check_invariants=False),
        torch.sparse_coo_tensor([[2]], [1.0], (2,), check_invariants=False),
    ):
        with pytest.raises(InvalidTensor):
            to_array(each)


def test_noise_passes_a_python_number_that_is_copied():
    with Noise(0):
        assert torch.ops.aten._to_copy.default(2.0, dtype=torch.float32).item() == 2
