"""The oracle on a model and a stand-in for its target, which is another model in eager mode.

Each row has a stand-in that is within its rights, and some like it that are not.
"""

# The cases are a table.
# ruff: noqa: E501

import re
from functools import partial

import pytest

from neuri.libraries.registry import library
from neuri.oracle.compare import differences
from neuri.oracle.evidence import Evidence
from neuri.oracle.excuses import Comparison, explain
from tests.oracle.torch_cases import Case

TIED = "tensor([1., 5., 5., 0., 9.]), tensor([10., 20., 30., 40., 50.])"
TWICE = "zeros(3), tensor([0, 0, 2]), tensor([1., 2., 3.])"
MATRIX = "tensor([[4., 1., 0.], [1., 2., 1.], [0., 1., 7.]])"
IMAGE = "tensor([[[1., 1., 0., 2.], [0., 1., 3., 1.]]])"
EIGH, SVD = "w, v = torch.linalg.eigh(a); ", "u, s, v = torch.linalg.svd(a); "
FLIP, TURN = "tensor([1., -1., 1.])", "tensor([[.6, .8, 0.], [-.8, .6, 0.], [0., 0., 1.]])"
AGAIN = "rand(7); "  # Moves the stream of random numbers on.

# The reason, the inputs, the model, the right stand-in, and the wrong ones.
ROWS = {
    "first maximum": (None, TIED, "return a[:4].argmax()", "return tensor(1)", "return tensor(2)", "return tensor(999)"),
    "near tie": ("rounding", TIED, "return a.cos()[1:].argmin(), a.sin().argmin()", "return tensor(3), tensor(2)", "return tensor(3), tensor(0)", "return tensor(3), tensor(-1)"),
    "median": ("ties", TIED, "return a.median(0).indices", "return 3 - a.median(0).indices", "return tensor(4)", "return tensor(7)"),
    "shown choice goes on": ("ties", TIED, "i = a.median(0).indices; return i, b.take(i)", "i = 3 - a.median(0).indices; return i, b.take(i)", "i = a.median(0).indices; return 3 - i, b.take(i)"),
    "hidden choice": ("ties", TIED, "return b.gather(0, a.argsort())", "return b[tensor([3, 0, 2, 1, 4])]", "return b[tensor([3, 0, 2, 4, 4])]"),
    "sort": ("ties", TIED, "return a.argsort()", "return tensor([3, 0, 2, 1, 4])", "return tensor([3, 0, 1, 1, 4])", "return tensor([3, 1, 0, 2, 4])"),
    "stable sort": (None, TIED, "return a.argsort(stable=True)", "return tensor([3, 0, 1, 2, 4])", "return tensor([3, 0, 2, 1, 4])"),
    "long tie": ("ties", "zeros(2, 40)", "return a.argsort().t().clone()", "return a.argsort().flip(1).t()", "return a.argsort().clamp(max=38).t()"),
    "unsorted values": ("ties", TIED, "return b.topk(3, sorted=False)[0]", "return b.topk(3, sorted=False)[0].flip(0)", "return tensor([50., 40., 40.])"),
    "unsorted pairs": ("ties", TIED, "return b.topk(2, sorted=False)", "v, i = b.topk(2, sorted=False); return v.flip(0), i.flip(0)", "v, i = b.topk(2, sorted=False); return v, i.flip(0)"),
    "pool": ("ties", IMAGE, "return F.max_pool2d(a, 2, return_indices=True)[1]", "return tensor([[[5, 6]]])", "return tensor([[[4, 6]]])", "return tensor([[[7, 6]]])"),
    "integer pool": ("ties", IMAGE + ".byte()", "return F.max_pool2d(a, 2, return_indices=True)[1]", "return tensor([[[5, 6]]])", "return tensor([[[4, 6]]])"),
    "pool of padding": ("ties", "ones(1, 1, 1).byte()", "return F.max_pool2d(a, 2, padding=1, dilation=2, return_indices=True)[1]", "return tensor([[[-3]]])"),
    "hidden pool": ("ties", IMAGE, "return F.max_pool2d(a, 2, return_indices=True)[1] * 2", "return tensor([[[10, 12]]])", "return tensor([[[8, 12]]])"),
    "running maximum": ("ties", TIED, "return a.cummax(0)[1]", "return tensor([0, 1, 1, 1, 4])", "return tensor([0, 2, 2, 2, 4])"),
    "duplicates": ("duplicate", TWICE, "return a.index_put((b,), c)", "return tensor([1., 0., 3.])", "return tensor([0., 0., 3.])", "return tensor([1., 1., 3.])"),
    "hidden duplicates": ("duplicate", TWICE, "return a.scatter(0, b, c).sum()", "return tensor(4.)", "return tensor(6.)"),
    "unsorted search": ("unsorted", TIED, "return searchsorted(a, b / 8)", "return tensor([0, 5, 2, 1, 3])", "return tensor([0, 6, 2, 1, 3])"),
    "rrelu": ("randomness", "tensor([-8., 2.])", "return F.rrelu(a, training=True)", "return tensor([-1., 2.])", "return tensor([-4., 2.])", "return tensor([-1., 1.])"),
    "eigenvectors": ("sign", MATRIX, EIGH + "return v, v.sum(0)", EIGH + f"v = v * {FLIP}; return v, v.sum(0)", EIGH + f"return v * {FLIP}, v.sum(0)", EIGH + "return v.flip(1), v.sum(0).flip(0)"),
    "hidden signs": ("sign", MATRIX, EIGH + "return v * 2", EIGH + f"return v * 2 * {FLIP}", EIGH + "return v"),
    "equal eigenvalues": ("sign", "diag(tensor([1., 1., 2.]))", EIGH + "return v", EIGH + f"return v @ {TURN}", EIGH + "return v * 2", EIGH + "return v.flip(1)"),
    "svd": ("sign", MATRIX, SVD + "return u, v", SVD + f"return u * {FLIP}, v * {FLIP}[:, None]", SVD + f"return u * {FLIP}, v"),
    "complex qr": ("sign", MATRIX + " * (1 + 2j)", "return torch.linalg.qr(a)", "q, r = torch.linalg.qr(a); return q * 1j, r / 1j", "q, r = torch.linalg.qr(a); return q * 1j, r * 1j"),
    "eig": ("sign", MATRIX, "return torch.linalg.eig(a)", "w, v = torch.linalg.eig(a); return w.flip(0), -v.flip(1)", "w, v = torch.linalg.eig(a); return w.flip(0), v"),
    "uniform": ("randomness", TIED, "r = rand(5); return r, r * b", AGAIN + "r = rand(5); return r, r * b", "r = rand(5) + 1; return r, r * b", AGAIN + "return rand(5), rand(5) * b"),
    "integers": ("randomness", TIED, "return randint(3, (9,))", AGAIN + "return randint(3, (9,))", "return full((9,), 3)"),
    "permutation": ("randomness", TIED, "return randperm(30)", AGAIN + "return randperm(30)", "return randperm(30).clamp(min=1)"),
    "dropout": ("randomness", "arange(40.)", "return F.dropout(a, 0.75) + 1", AGAIN + "return F.dropout(a, 0.75) + 1", "return F.dropout(a, 0.5) + 1"),
    "rounded dropout": ("randomness", "arange(3., 40.).half()", "return F.dropout(a, 0.25)", "return (a / 0.75).nextafter(a)", "return a / 0.74"),
    "rounded duplicate": ("duplicate", "zeros(1), tensor([0, 0]), tensor([1e4, 0.])", "return a.index_put((b,), c)", "return tensor([10000.01])", "return tensor([10010.])"),
    "sign within the error": ("rounding", "tensor([-1e-8])", "return a.expm1().relu() * 1e7", "return tensor([1.])", "return tensor([1e3])"),
    "native dropout": ("randomness", "arange(1., 40.)", "return native_dropout(a, 0.5, True)", AGAIN + "return native_dropout(a, 0.5, True)", "y, m = native_dropout(a, 0.5, True); return y, ~m"),
    "sum of dropout": ("randomness", "ones(99)", "return F.dropout(a).sum()", "return a.sum() * 0 + 80", "return a.sum() * 9"),
    "random shape": ("randomness", "zeros(99)", "return (rand_like(a) > 0.5).nonzero(), a + 1", "return zeros(3, 1).long(), a + 1", "return zeros(3, 1).long(), a"),
    "copied infinity": (None, TIED, "return a.masked_fill(a > 4, -inf) + 1", "return where(a > 4, -inf, a + 1)", "return where(a > 4, nan, a + 1)", "return where(a > 4, inf, a + 1)"),
    "computed infinity": ("not finite either", "tensor([0., 1.])", "return a.digamma()", "return where(a > 0, a.digamma(), nan)", "return where(a > 0, a.digamma(), 0)", "return where(a > 0, a.digamma(), inf)"),
    "list update": (None, TIED, "torch._foreach_add_([a], [b]); return a", "return a.add_(b)", "return a"),
    "write to a split": (None, TIED, "a.unsafe_split(9)[0].fill_(2); return a", "return a.fill_(2)", "return a"),
    "floor division": (None, "tensor([2.]).double(), tensor([.2], dtype=float64)", "return a // b", "return a * 4.5", "return (a / b).floor()"),
    "computed dividend": ("rounding", "tensor([2.]).double(), tensor([.2], dtype=float64)", "return a.log().exp() // b", "return a * 5", "return a * 8"),
    "largest magnitude": (None, TIED, "return torch.linalg.vector_norm(a, inf) == 9", "return a.max() == 9", "return a.max() != 9"),
    "other norm": ("rounding", "tensor([3., 4.])", "return torch.linalg.vector_norm(a) == 5", "return tensor(False)"),
    "running statistics": (None, MATRIX + ", zeros(3), ones(3)", "F.batch_norm(a, b, c, training=True); return b", "c.mul_(0.9).add_(a.var(0) / 10); return b.add_(a.mean(0) / 10)", "return b"),
    "exact conversion": (None, "tensor([3])", "return a.float().long()", "return a + 0", "return a - 1"),
    "rounded conversion": ("precision|rounding", "tensor([2.9999])", "return a.half().long()", "return a.long()", "return a.long() + 9"),
    "whole numbers": (None, TIED, "return a + 15 >= b", "return b - a <= 15", "return a + 15 > b"),
}  # fmt: skip


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laws")
    executor = library("torch").executor(folder)

    def judge(inputs, model, stand_in, keeps_draws=False, backward=False):
        """The reasons for the differences, with None for one that has none."""
        case, other = (
            executor.read_model(
                Case(f"m{hash(body) % 2**60}", "", inputs, body).write(folder), backward
            )
            for body in (model, stand_in)
        )
        expected, actual = executor.eager(case), executor.eager(other)
        actual.keeps_draws, actual.aliases = keeps_draws, expected.aliases
        runs = executor.audit, executor.precise, executor.noisy, executor.replay
        evidence = Evidence(*(partial(each, case) for each in runs))
        found = differences(expected, actual, dtypes=True)
        results = [explain(Comparison(each, expected, actual, evidence)) for each in found]
        return [each if isinstance(each, str) else None for each in results]

    return judge


@pytest.mark.parametrize("name", ROWS)
def test_a_lawful_result_is_excused_and_one_like_it_is_reported(judge, name):
    reason, inputs, model, right, *wrong = ROWS[name]
    found = judge(inputs, model, right)
    assert all(each and re.search(reason, each) for each in found) and bool(found) == bool(
        reason
    ), found
    for stand_in in wrong:
        assert None in judge(inputs, model, stand_in), stand_in


@pytest.mark.parametrize("weights", ["zeros(3)", "tensor([1., -1., 5.])"])
def test_a_division_by_zero_may_reach_the_zeros_of_its_gradient(judge, weights):
    inputs = f"ones(2, 3).requires_grad_(), tensor([0, 1]), {weights}"
    model = "return F.nll_loss(a, b, c.detach())"
    formula = "c = c.detach(); return -(a * F.one_hot(b, 3) * c).sum() / c[b].sum()"
    found = judge(inputs, model, formula, backward=True)
    assert found and None not in found, found
    finite = "return F.nll_loss(a, b, c.detach()) + a.sum()"
    assert None in judge(inputs, model, finite, backward=True)


@pytest.mark.parametrize(
    ("inputs", "model"),
    [
        ("ones(2, 3).requires_grad_(), tensor([0, 1])", "F.nll_loss(a, b)"),
        ("ones(2, 3).requires_grad_(), tensor([-100, -100])", "F.nll_loss(a, b)"),
        ("tensor([0., 1.]).requires_grad_(), tensor([1., 0.])", "(a.sqrt() * b).sum()"),
    ],
    ids=["no division by zero", "all ignored", "another element"],
)
def test_a_nan_in_place_of_another_zero_gradient_is_reported(judge, inputs, model):
    spoilt = f"y = a.clone(); y.register_hook(lambda g: g / (g != 0)); a = y; return {model}"
    assert None in judge(inputs, f"return {model}", spoilt, backward=True)


def test_a_norm_of_a_huge_constant_may_open_a_relu_everywhere(judge):
    def model(normed):
        return f"return F.linear({normed}.relu().t(), F.linear(b, c).t()[1:])"

    norm = "F.batch_norm(a, None, None, training=True)"
    rest = "ones(72, 1), tensor([[1e12], [9e5]])"
    stand_in = model(f"({norm} * 0 + 1)")
    found = judge(f"full((72, 1), -2.0**40), {rest}", model(norm), stand_in)
    assert found and None not in found, found
    ordinary = "arange(72.)[:, None], ones(72, 1), tensor([[2.], [1.]])"
    assert None in judge(ordinary, model(norm), stand_in)


def test_randomness_is_no_excuse_where_the_same_numbers_were_drawn(judge):
    model, halved = "return a + rand(5)", "return a + rand(5) / 2"
    assert set(judge(TIED, model, halved)) == {"randomness"}
    assert set(judge(TIED, model, halved, keeps_draws=True)) == {None}
    assert set(judge(TIED, model, AGAIN + halved, keeps_draws=True)) == {"randomness"}


@pytest.mark.parametrize("run", ["eager", "audit"])
def test_an_invalid_sparse_result_is_refused_and_not_read(tmp_path, run):
    body = "return sparse_csc_tensor([0, 1], [2**40], [1.], (1, 1), check_invariants=False)"
    executor = library("torch").executor(tmp_path)
    case = executor.read_model(Case("invalid", "", "ones(1)", body).write(tmp_path), False)
    assert "breaks its invariants" in getattr(executor, run)(case).message
