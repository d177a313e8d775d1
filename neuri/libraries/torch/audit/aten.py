"""Calls of ATen operators, as a dispatch mode sees them, and what kinds of operator there are."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from neuri.libraries.torch.adapter.arrays import InvalidTensor
from neuri.libraries.torch.adapter.helpers import tensors


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Operators that copy elements, or make them, without looking at them.
MOVES = names("""
    _reshape_copy _to_copy _to_dense _to_sparse _unsafe_index _unsafe_view as_strided_scatter
    block_diag cat channel_shuffle clone constant_pad_nd copy diag_embed diagonal_backward
    diagonal_scatter embedding empty empty_like empty_permuted empty_strided eye fill flip full
    full_like gather im2col index index_copy index_fill index_select lift_fresh lift_fresh_copy
    masked_fill masked_scatter masked_select new_empty new_empty_strided new_full new_ones
    new_zeros ones ones_like pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d
    reflection_pad3d repeat replication_pad1d replication_pad2d replication_pad3d resize resize_as
    roll rot90 scalar_tensor select_backward select_scatter slice_backward slice_scatter stack take
    tril triu upsample_nearest1d upsample_nearest2d upsample_nearest3d where zero zeros zeros_like
""")
# Operators that compare, choose or round, and so make no error of their own.
SELECTS = names("""
    _local_scalar_dense _unique2 abs adaptive_max_pool2d adaptive_max_pool3d all amax amin aminmax
    any argmax argmin bucketize ceil clamp clamp_max clamp_min copysign count_nonzero cummax cummin
    eq equal floor fmax fmin ge gt hardshrink hardtanh hardtanh_backward heaviside isfinite isin
    isinf isnan isneginf isposinf kthvalue le logical_and logical_not logical_or logical_xor lt max
    max_pool2d_with_indices max_pool3d_with_indices maximum median min minimum mode nan_to_num
    nanmedian ne neg nonzero relu searchsorted sign signbit sort threshold threshold_backward topk
    trunc unique_consecutive unique_dim
""")
# Operators whose result has a small relative error, however near to zero it is.
ELEMENTARY = names("add div exp mul pow reciprocal rsqrt rsub sqrt sub")
# In place, these read only the dtype and shape of their first argument.
_IGNORE_FIRST = names("""
    bernoulli cauchy copy exponential fill geometric log_normal normal random uniform zero
""")
# In training, these update their running statistics, though their schemas do not say so.
_HIDE_WRITES = names("cudnn_batch_norm native_batch_norm")
_ELEMENTWISE = names("_to_copy clone complex copy fill floor_divide masked_fill polar where")


class DispatchModeBug(BaseException):
    """A bug of ours inside a dispatch mode. It must not pass for an exception of the model."""


@contextmanager
def our_code() -> Iterator[None]:
    try:
        yield
    except InvalidTensor:
        raise
    except Exception as error:
        raise DispatchModeBug(repr(error)) from error


def in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


@cache
def _is_elementwise(name: str) -> bool:
    """The in-place form of an operator may lack the tag that its plain form has."""
    plain = getattr(getattr(torch.ops.aten, name, None), "default", None)
    return name in _ELEMENTWISE or (plain is not None and torch.Tag.pointwise in plain.tags)


class Call:
    def __init__(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> None:
        schema = operator._schema
        self.operator = operator
        # Both `aten::add` and `aten::add_` are `add`.
        self.name: str = schema.name.partition("::")[2].removesuffix("_")
        self.is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
        self.is_view |= self.name.startswith("unsafe_split")  # Its schema hides that.
        self.moves = self.is_view or self.name in MOVES or torch.Tag.view_copy in operator.tags
        self.elementwise = torch.Tag.pointwise in operator.tags or _is_elementwise(self.name)
        self.arguments: dict[str, Any] = {}
        self.read: list[Tensor] = []
        self.roles: list[str] = []  # The parameter that each of those is given as.
        self.written: list[Tensor] = []
        self.updates: set[str] = set()  # The parameters that are written.
        for position, parameter in enumerate(schema.arguments):
            given = position < len(args) and not parameter.kwarg_only
            value = args[position] if given else kwargs.get(parameter.name, parameter.default_value)
            self.arguments[parameter.name] = value
            writes = parameter.alias_info is not None and parameter.alias_info.is_write
            if writes:
                self.written += tensors(value)
                self.updates.add(parameter.name)
            is_scratch = parameter.is_out or (parameter.name == "noise" and writes)
            if not (is_scratch or (position == 0 and self._ignores_first(writes))):
                self.read += tensors(value)
                self.roles += [parameter.name] * (len(self.read) - len(self.roles))
        if self.name == "batch_norm_update_stats" or (
            self.name in _HIDE_WRITES and self["training"]
        ):
            statistics = ("running_mean", "running_var")
            self.written += tensors([self[name] for name in statistics])
            self.updates.update(statistics)

    def _ignores_first(self, writes: bool) -> bool:
        by_type = self.name.endswith("_like") or self.name.startswith("new_")
        return by_type or (writes and self.name in _IGNORE_FIRST)

    def __getitem__(self, name: str) -> Any:
        return self.arguments.get(name)

    @property
    def exact(self) -> bool:
        if self.name in ("index_put", "put", "scatter"):
            return not (self["accumulate"] or self["reduce"])
        if self.name == "linalg_vector_norm":  # The largest or the least magnitude.
            dtype = self["self"].dtype
            same = not dtype.is_complex and self["dtype"] in (None, dtype)
            return same and abs(self["ord"]) == math.inf
        return self.moves or self.name in SELECTS or (self.name == "round" and not self["decimals"])

    @property
    def has_no_data(self) -> bool:
        """Autograd computes on meta tensors to learn the type of a result that it knows is zero."""
        return any(each.is_meta for each in self.read) or str(self["device"]) == "meta"

    def outputs(self, result: Any) -> list[Tensor]:
        """What it returned, and what else it wrote."""
        returned = tensors(result)
        return returned + [each for each in self.written if not any(each is r for r in returned)]
