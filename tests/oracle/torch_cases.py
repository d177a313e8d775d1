"""Small PyTorch models with a known verdict (model-labelled).

Each fault is followed by variations of it. The numbers are those of PyTorch's own issues.
"""

# The cases are a table, one to a line.
# ruff: noqa: E501

import textwrap
from typing import NamedTuple

from neuri.libraries.registry import library

# The version that has every fault below.
FAULTY_VERSION = "2.13.0"
IS_FAULTY_VERSION = library("torch").version().partition("+")[0] == FAULTY_VERSION


class Case(NamedTuple):
    name: str
    expected: str  # The kind of a fault; for a benign case, the reasons that may dismiss it.
    inputs: str  # Named a, b and c.
    body: str
    target: str = "torch.inductor"
    backward: bool = False

    def write(self, folder):
        path = folder / f"{self.name}.py"
        body = textwrap.indent("\n".join(self.body.split("; ")), " " * 8)
        path.write_text(
            "import torch\nimport torch.nn.functional as F\nfrom torch import *\n"
            "class Model(torch.nn.Module):\n"
            f"    def forward(self, a, b=None, c=None):\n{body}\n"
            f"def example_inputs():\n    return ({self.inputs},)\n"
        )
        return path


AOT = "torch.aot_eager"
VALUE = "wrong-value"
_QKV = "randn(1, 3, 3, 3), randn(1, 3, 3, 3), randn(1, 3, 3, 3)"

FAULTS = [
    # 197739: the index is one into memory.
    Case("argmax_of_view", VALUE, "tensor([[1., 2., 8.], [3., 4., 5.]])", "return (a.t() * 2).argmax()"),
    Case("argmin_among_ties", VALUE, "tensor([[0, 0, -5], [0, 0, 0]])", "return (a.t() + 1).argmin()"),
    # 197829: the clone that keeps the copy from overlapping is dropped.
    Case("rows_shifted", VALUE, "arange(48.).view(6, 8)", "a[2:].copy_(a[:4].clone()); return a + 1"),
    Case("rows_shifted_in_input", VALUE, "arange(48).view(6, 8)", "a[1:] = a[:5].clone(); return a.sum()"),
    # 198094: the result is built inside the input.
    Case("scatter_then_fill", VALUE, "rand(3, 2), rand(2)", "y = a.select_scatter(b, 0, 2); a.fill_(7); return y"),
    Case("slice_scatter_then_zero", VALUE, "rand(4, 2), rand(2, 2)", "y = a.slice_scatter(b, 0, 1, 3); a.zero_(); return y"),
    # 197893: the input itself comes back.
    Case("times_ones", "aliasing", "rand(4)", "return a * ones_like(a)"),
    Case("plus_zeros", "aliasing", "rand(2, 3)", "return a + zeros_like(a)"),
    # 195422: inactive dropout is traced as a copy.
    Case("write_through_dropout", VALUE, "rand(4) + 1", "F.dropout(a, 0.5, False).mul_(3); return a - 1", AOT),
    Case("write_through_no_dropout", VALUE, "rand(4) + 1", "F.dropout(a, 0.0).zero_(); return a * 2", AOT),
    # 133512: a strided input is replaced by a dense copy.
    Case("strided_input", VALUE, "arange(20.)[::2]", "a.add_(1); return a.as_strided((4,), (2,)) * 3", AOT),
    Case("strided_half_input", VALUE, "arange(20.).half()[::2]", "a.neg_(); return a.as_strided((3,), (4,)) + 1", AOT),
    # 191308: the product takes the dtype of a sum.
    Case("int8_bmm", "wrong-dtype", "ones(2, 1, 4).char(), ones(2, 4, 3).char()", "return a.bmm(b)"),
    Case("int32_bmm", "wrong-dtype", "ones(3, 1, 2).int(), ones(3, 2, 2).int()", "return a.bmm(b)"),
    # 187018: uint8 does not wrap around.
    Case("uint8_negated", VALUE, "tensor([5, 9, 100]).byte()", "y = -a.abs(); return cat([y, y]).sum()"),
    # 193265: a rewrite indexes an empty shape.
    Case("cumsum_of_scalar", "exception", "rand(3)", "return a + a.new_full((), 2.0).cumsum(0)"),
    Case("cumsum_of_one", "exception", "rand(3)", "return a * ones(()).cumsum(-1)"),
    # An operator's meta function refuses what its kernel takes.
    Case("shift_by_bool", "exception", "ones(3).int(), ones(3).bool()", "return a << b", AOT),
    # 196468 and 195320: attention is fused without checking the axes.
    Case("softmax_over_queries", VALUE, _QKV, "return (a @ b.transpose(-2, -1) / 1.5).softmax(-2) @ c"),
    Case("softmax_over_heads", VALUE, _QKV, "return (a @ b.transpose(-2, -1) * 0.5).softmax(1) @ c"),
    Case(
        "keys_permuted",
        VALUE,
        "randn(1, 4, 4, 4), randn(1, 4, 4, 4), randn(1, 4, 4, 4)",
        "s = a.permute(0, 2, 1, 3) @ b.permute(0, 2, 3, 1); "
        "return (s / 3.0).softmax(-1) @ c.permute(0, 2, 1, 3)",
    ),
    # 196467: a size is taken for data.
    Case("size_as_data", "wrong-shape", "rand(2, 4)", "return Tensor(a.shape).zero_()", AOT),
    # 198119: windows that overhang are divided by the whole kernel's area.
    Case("pool_gradient", VALUE, "rand(1, 2, 5, 3)", "return F.avg_pool2d(a, 2, ceil_mode=True)", backward=True),
    Case("half_pool_gradient", VALUE, "rand(1, 1, 4, 4).half()", "return F.avg_pool2d(a, 3, ceil_mode=True)", backward=True),
    # 186799: the gradient is NaN, though this looks like a matter of precision.
    Case("half_amax_gradient", VALUE, "randn(3, 10).half(), randn(3, 10).half()", "return (a * b).amax(1)", backward=True),
    Case("bfloat16_amin_gradient", VALUE, "randn(3, 10).bfloat16(), randn(3, 10).bfloat16()", "return (a * b).amin(-1)", backward=True),
    # Undefined values beside a fault must not hide it.
    Case("fault_beside_randomness", VALUE, "tensor([[1., 2., 8.], [3., 4., 5.]])", "return rand_like(a), (a.t() * 2).argmax()"),
]  # fmt: skip

_THIRDS = "stack([full((600,), 1 / n) for n in (3, 5, 6, 10, 12, 15, 20, 30)])"

BENIGN = [
    Case("half_overflow", "low precision", "tensor([400., 3., -300.]).half()", "return a * a / a"),
    Case("fractional_factor", "merely tolerates", "tensor([4, 9]), tensor([3, 5])", "return a.addcmul_(b, b, value=0.25)", AOT),
    Case("folded_empty", "uninitialised", "randn(())", "return F.hinge_embedding_loss(empty(6, 18, dtype=bfloat16), a, margin=3.0)"),
    Case("reshape_that_copies", "reshape that may copy", "randn(1, 3, 1, 2).as_strided((1, 3, 1, 2), (1, 1, 3, 3))", "b = cat([a]); c = b.reshape(2, 3); b.add_(1); return c"),
    Case("window_of_padding", "ties", "randn(1, 2, 1)", "return F.max_pool2d(a, 2, padding=[0, 1], dilation=[1, 2], return_indices=True)[1]"),
    Case("negative_window", "merely tolerates", "randn(1, 1, 1, 1)", "return F.fractional_max_pool3d(a, [-1, -1, -1], output_size=[0, 0, 0])"),
    Case("byte_condition", "merely tolerates", "tensor(3, dtype=uint8)", "return where(a, 1.0, 2.0)", AOT),
    Case("half_underflow", "low precision", "tensor([1e-4, 2e-5]).half()", "return a * a / a / a"),
    Case("beside_float32_only", "low precision", "zeros(2).half(), ones(2)", "return F.normalize(a, dim=0), fake_quantize_per_channel_affine(b, b, b.int(), 0, 0, 2)"),
    Case("rounded_tie", "low precision", "full((3,), 512.).bfloat16(), tensor([.5, 1., 1.5]).bfloat16()", "return (a + b).argmax()"),
    Case("rounded_comparison", "low precision", "full((3,), 512.).bfloat16()", "return a + 0.5 > a"),
    Case("floor_of_sum", "rounding|low precision", _THIRDS, "return a.sum(1).floor()"),
    Case("cast_of_sum", "rounding|low precision", _THIRDS, "return a.sum(1).long()"),
    Case("cancelling_sum", "rounding|low precision", "cat([v := randn(900) * 1e4, -v.flip(0)])", "return a.sum()"),
    Case("ill_conditioned", "rounding|low precision", "randn(6, 6) * 1e-4", "return torch.linalg.inv(a.softmax(1))"),
    Case("random_values", "randomness", "zeros(8)", "return a + rand_like(a)"),
    Case("random_gradient", "randomness", "ones(64)", "return F.dropout(a, 0.5) + randn_like(a) * a", backward=True),
    Case("random_shape", "randomness", "zeros(999)", "return (rand_like(a) > 0.5).nonzero()"),
    Case("empty_memory", "uninitialised", "randn(4096)", "return empty_like(a).view(int32) + (a * 3).view(int32)"),
    Case("overlapping_add", "overlapping", "ones(2, 5)", "a[:, 1:].add_(a[:, :-1]); return a"),
    Case("index_written_twice", "duplicate", "zeros(3), tensor([[0, 1], [1, 2]]), tensor([[1., 2.], [3., 4.]]).t()", "return a.index_put((b,), c)"),
    Case("signed_overflow", "signed overflow", "tensor([100, 120, -128]).char()", "return (a + a).float(), a.abs().float()"),
    Case("oversized_shift", "oversized shift", "tensor([1, 2, -8]).int(), tensor([40, 33, -1]).int()", "return a << b, a >> b"),
    Case("cast_out_of_range", "cast", "tensor([nan, 1e10, -300.] * 11)", "return a.byte(), a.char(), a.int()"),
]  # fmt: skip
