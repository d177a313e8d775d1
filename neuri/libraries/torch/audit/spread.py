"""Which elements of a call's outputs depend on which elements of its operands.

Each function here gives the codes of the outputs, or None if it does not know the operator. An
operator that none knows passes taint to all of its outputs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from neuri.libraries.common.taint import CODE_BITS, output_codes, over_last_axes
from neuri.libraries.torch.adapter.arrays import is_plain, to_array
from neuri.libraries.torch.audit.aten import Call, names
from neuri.stages.observation import Array

# The parameters that say where elements go.
_STEERING = names("condition index indices mask target")
_COPIES = names("_to_copy clone copy lift_fresh_copy")
# Each row along `dim` is computed from the same row of the operands.
_BY_ROWS = names("""
    _fft_c2c _fft_c2r _fft_r2c _log_softmax _log_softmax_backward_data _safe_softmax _softmax
    _softmax_backward_data all amax amin aminmax any argmax argmin count_nonzero cummax cummin glu
    kthvalue linalg_vector_norm logcumsumexp logsumexp max mean median min mode nanmedian nansum
    norm prod sort std std_mean sum topk var var_mean
""")
# A NaN in an operand reaches every element that depends on it.
_PASS_NAN_ON = names("""
    _adaptive_avg_pool2d _adaptive_avg_pool3d _native_batch_norm_legit
    _native_batch_norm_legit_no_training _unsafe_index_put addbmm addmm addmv addr avg_pool2d
    avg_pool2d_backward avg_pool3d avg_pool3d_backward baddbmm bmm col2im convolution
    convolution_backward cumprod cumsum embedding_dense_backward index_add index_put
    max_pool2d_with_indices max_pool2d_with_indices_backward max_pool3d_with_indices mm mv
    native_batch_norm native_group_norm native_layer_norm scatter_add trace unfold_backward
""") | names("""
    _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward linalg_cross
    reflection_pad1d_backward reflection_pad2d_backward reflection_pad3d_backward
    replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward
""")
# They lack the tag `pointwise`. A loss is elementwise unless it is reduced to one number.
_BY_ELEMENT = names("""
    _prelu_kernel binary_cross_entropy binary_cross_entropy_backward
    binary_cross_entropy_with_logits elu_backward hardshrink_backward hardsigmoid_backward hardswish
    hardswish_backward hardtanh_backward huber_loss huber_loss_backward leaky_relu_backward
    log_sigmoid_backward log_sigmoid_forward mish_backward mse_loss mse_loss_backward native_dropout
    rrelu_with_noise rrelu_with_noise_backward smooth_l1_loss smooth_l1_loss_backward
    soft_margin_loss soft_margin_loss_backward softplus_backward softshrink_backward
""")
# Operators that take so many last axes of their first operand at a time.
_LAST_AXES = {
    "upsample_linear1d": 1,
    **dict.fromkeys(
        names("""
            _linalg_det _linalg_eigh _linalg_slogdet _linalg_svd _upsample_bicubic2d_aa
            _upsample_bilinear2d_aa adaptive_max_pool2d fractional_max_pool2d grid_sampler_2d
            linalg_cholesky_ex linalg_eig linalg_inv_ex linalg_lu linalg_lu_factor_ex linalg_qr
            upsample_bicubic2d upsample_bilinear2d
        """),
        2,
    ),
    **dict.fromkeys(
        names("adaptive_max_pool3d fractional_max_pool3d grid_sampler_3d upsample_trilinear3d"), 3
    ),
}
# By operator and output, the parameters whose values that output does not depend on.
_INDEPENDENT = {
    ("histogram", 1): names("weight"),
    ("native_batch_norm_backward", 2): names("input weight save_mean save_invstd"),
    ("native_group_norm_backward", 2): names("input mean rstd weight"),
    ("native_layer_norm_backward", 2): names("input mean rstd weight bias"),
    ("nll_loss2d_forward", 1): names("self"),
    ("nll_loss_forward", 1): names("self"),
}


def spread(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array]:
    """`operands` has the codes of each tensor that the call reads."""
    if not any(each.any() for each in operands):
        return [np.zeros((), np.int32)] * len(outputs)
    if all(map(is_plain, [*call.read, *outputs])):
        for rule in (_by_position, _copied, _moved, _by_rows, _by_last_axes, _poisoned):
            if (codes := rule(call, outputs, operands)) is not None:
                return codes
    return [
        _merged(output, _read_for(call, number, operands), is_by_element(call))
        for number, output in enumerate(outputs)
    ]


def is_by_element(call: Call) -> bool:
    return call.elementwise or call.name in _BY_ELEMENT


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    return () if tensor.is_nested else tuple(tensor.shape)


def _read_for(call: Call, output: int, operands: list[Array]) -> list[Array]:
    unread = _INDEPENDENT.get((call.name, output), ())
    return [each for role, each in zip(call.roles, operands, strict=True) if role not in unread]


def _merged(output: Tensor, operands: list[Array], by_element: bool) -> Array:
    return output_codes(shape_of(output), 0, operands, [], by_element)


def _by_position(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    """A `_foreach_` operator works on each position of its lists alone."""
    if not call.name.startswith("_foreach_") or len(outputs) != len(call["self"] or ()):
        return None
    lists: dict[str, list[Array]] = {}
    for role, codes in zip(call.roles, operands, strict=True):
        lists.setdefault(role, []).append(codes)
    by_element = call.name not in ("_foreach_max", "_foreach_norm", "_foreach_powsum")
    return [
        _merged(output, [each[number % len(each)] for each in lists.values()], by_element)
        for number, output in enumerate(outputs)
    ]


def _copied(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    """Unlike other elementwise operators, a copy keeps the origins."""
    if call.name in _COPIES and len(operands) == 1 and call.read[0].dtype == outputs[0].dtype:
        return operands if operands[0].ndim <= outputs[0].ndim else None
    return None


def _moved(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    """An operator that only moves elements is run on their codes."""
    moves = call.moves or (call.exact and call.name in ("index_put", "put", "scatter"))
    if not moves or call.name in _COPIES or "as_strided" in call.name or "dtype" in call.arguments:
        return None
    steering = [x for role, x in zip(call.roles, operands, strict=True) if role in _STEERING]
    # Rounding may steer the target otherwise, and so put another element in the same place.
    data = [each & CODE_BITS for each in operands] if steering else operands
    moved = _rerun(call, outputs, data, lambda codes: codes)
    if moved is None:
        return None
    if not steering:
        return [each.astype(np.int32) for each in moved]
    by_element = call.elementwise or call.name in ("gather", "take")
    return [np.maximum(moved[0].astype(np.int32), _merged(outputs[0], steering, by_element))]


def _by_rows(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    if call.name not in _BY_ROWS or call["dim"] in (None, []) or not call.read[0].ndim:
        return None
    codes = _merged(call.read[0], operands, by_element=True)
    rows = codes.max(tuple(np.atleast_1d(call["dim"])), keepdims=True, initial=0)
    return [rows if each.ndim == rows.ndim else rows.reshape(each.shape) for each in outputs]


def _by_last_axes(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    if call.name not in _LAST_AXES or any(each.any() for each in operands[1:]):
        return None
    codes = _merged(call.read[0], operands, by_element=True)
    batch = codes.max(tuple(range(-_LAST_AXES[call.name], 0)), initial=0)
    return [over_last_axes(batch, shape_of(each)) for each in outputs]


def _poisoned(call: Call, outputs: list[Tensor], operands: list[Array]) -> list[Array] | None:
    """The operator is run on ones, with a NaN in place of each tainted element."""
    operands = [each & CODE_BITS for each in operands]
    steered = (x.any() for role, x in zip(call.roles, operands, strict=True) if role in _STEERING)
    if call.name not in _PASS_NAN_ON or any(steered):
        return None
    codes = [np.zeros(each.shape, np.int32) for each in outputs]
    for code in sorted({code for each in operands for code in np.unique(each).tolist()} - {0}):
        marked = [each == code for each in operands]
        results = _rerun(call, outputs, marked, lambda mask: np.where(mask, np.nan, 1.0))
        if results is None:
            return None
        for each, result in zip(codes, results, strict=True):
            # A pool's indices depend on what its values do.
            each[np.isnan(results[0] if result.dtype.kind == "i" else result)] = code
    return codes


def _rerun(
    call: Call, outputs: list[Tensor], operands: list[Array], value: Callable[[Array], Array]
) -> list[Array] | None:
    """The call's outputs on doubles that stand in for its data. None if it refuses them."""
    by_tensor = dict(zip(map(id, call.read), operands, strict=True))

    def stand_in(argument: Any) -> Any:
        if not isinstance(argument, Tensor):
            return argument
        values = value(by_tensor.get(id(argument), np.zeros((), bool)))
        return torch.from_numpy(np.broadcast_to(values, argument.shape).astype(float, order="C"))

    arguments = {
        name: each if name in _STEERING else tree_map(stand_in, each)
        for name, each in call.arguments.items()
    }
    if "value" in arguments and not isinstance(arguments["value"], Tensor):
        arguments["value"] = 0
    if "dtype" in arguments:
        arguments["dtype"] = None
    try:
        again = Call(call.operator, (), arguments)
        results = [to_array(each) for each in again.outputs(call.operator(**arguments))]
    except (RuntimeError, IndexError):
        return None
    return results if [each.shape for each in results] == list(map(shape_of, outputs)) else None
