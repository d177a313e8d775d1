"""The calls, and the elements of them, for which PyTorch promises no particular result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuri.libraries.common.taint import Reason, Taint, out_of_range, over_last_axes
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.adapter.arrays import is_plain, to_array, to_doubles
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.audit.aten import ELEMENTARY, Call, in_backward, names
from neuri.libraries.torch.audit.spread import is_by_element
from neuri.stages.observation import Array

_EMPTY = names("empty empty_like empty_permuted empty_strided new_empty new_empty_strided")
# In these sums, all implementations agree on what comes of NaN and infinities.
_TAME = names("cumsum mean nansum sum")
# Attention masks are made of -inf, so these must cope with it.
_MASKED = names("""
    _log_softmax _safe_softmax _scaled_dot_product_flash_attention_for_cpu _softmax logsumexp
""")
_INTEGER_ARITHMETIC = names("""
    abs add addbmm addcmul addmm addmv addr baddbmm bmm convolution cumprod cumsum div dot
    floor_divide index_add linalg_cross mm mul mv neg pow prod rsub scatter_add sub sum trace vdot
""")
_SHIFTS = names("__ilshift_ __irshift_ __lshift_ __rshift_ bitwise_left_shift bitwise_right_shift")
# IEEE 754 or C says where these give an infinity, and that they pass a NaN on.
_EXACT_INFINITIES = names("""
    _log_softmax add atanh cosh cumsum div erfinv exp exp2 expm1 log log10 log1p log2 logit mean mul
    reciprocal rsqrt rsub sinh special_xlog1py sqrt sub sum xlogy
""")


def before(call: Call) -> list[Taint]:
    """Taints that follow from the arguments, which the call may be about to overwrite."""
    found = (taint for rule in _RULES for taint in rule(call) if taint.elements is not False)
    return [taint for taint in found if np.any(taint.elements)]


def after(call: Call, outputs: list[Tensor]) -> Iterator[Taint]:
    """Taints that only the results show."""
    for number, output in enumerate([] if call.exact else outputs):
        if is_inexact(output) and is_plain(output):
            values = to_array(output)
            made = ~np.isfinite(values)
            if made.any() and call.name in _EXACT_INFINITIES and not output.is_complex():
                kept = [each for each in call.read if each is not output and is_inexact(each)]
                made = np.isnan(values) & (not any(np.isnan(to_array(x)).any() for x in kept))
            if made.any():
                if in_backward() and not is_by_element(call):
                    # Where a kernel leaves a zero, a formula may multiply zero by that value.
                    made = made | (values == 0)
                yield Taint(Reason.EITHER, made, number)
    if call.name.endswith("_ex") and outputs[-1].any():  # LAPACK's status.
        failed = to_array(outputs[-1]) != 0
        if "solve" in call.name:  # Its batch is broadcast with that of another operand.
            failed = np.asarray(True)
        for number, output in enumerate(outputs[:-1]):
            yield Taint(Reason.UNINITIALISED, over_last_axes(failed, tuple(output.shape)), number)


def reaches_outside(call: Call) -> bool:
    """Whether the call exposes memory that is not among its argument's elements."""
    tensor = call["self"]
    if call.name in ("resize", "resize_as"):
        return tensor.numel() > 0 and not (tensor.is_contiguous() and tensor._base is None)
    if not call.name.startswith("as_strided") or not is_plain(tensor):
        return False
    offset = tensor.storage_offset() if call["storage_offset"] is None else call["storage_offset"]
    wanted = arrays.addresses(call["size"], call["stride"], offset)
    if call.name == "as_strided_scatter" and arrays.repeats(wanted):
        return True
    return not np.isin(wanted, arrays.addresses_of(tensor)).all()


def _uninitialised(call: Call) -> Iterator[Taint]:
    yield Taint(Reason.UNINITIALISED, call.name in _EMPTY)


def _overlaps(call: Call) -> Iterator[Taint]:
    if call.name.endswith("_scatter") and arrays.overlaps_itself(call["self"]):
        yield Taint(Reason.OVERLAP)
    in_step = call.elementwise or call.name.startswith(("_foreach_", "_fused_"))
    for target in call.written:
        key = arrays.storage_key(target)
        others = [each for each in call.read if key and arrays.storage_key(each) == key]
        # An operand that is updated in place is both read and written.
        updated = [role for role, each in zip(call.roles, call.read, strict=True) if each is target]
        if others and not call.updates.isdisjoint(updated):
            del others[[each is target for each in others].index(True)]
        for other in others:
            if other.element_size() != target.element_size():
                yield Taint(Reason.OVERLAP)
                continue
            written, read = arrays.addresses_of(target), arrays.addresses_of(other)
            if not (in_step and np.array_equal(written, read)):
                yield Taint(Reason.OVERLAP, bool(np.isin(written, read).any()))


def _special_values(call: Call) -> Iterator[Taint]:
    if call.moves:
        return
    is_complex = any(each.is_complex() for each in call.read)
    for number, tensor in enumerate(call.read):
        if not is_inexact(tensor):
            continue
        values = to_doubles(tensor)
        finite = np.isfinite(values)
        if call.name in ("signbit", "copysign"):
            yield Taint(Reason.SIGN, np.isnan(values))
        if call.name in _MASKED:
            yield Taint(Reason.NOT_FINITE, ~finite & (values != -np.inf), operand=number)
        elif (
            in_backward()
            or is_complex
            or not (call.elementwise or call.exact or call.name in _TAME)
        ):
            yield Taint(Reason.NOT_FINITE, ~finite, operand=number)
        if is_complex or not (call.exact or call.name in ELEMENTARY):
            # An algorithm may square its operands, or add them up in any order.
            limits = np.finfo(np.float64 if tensor.dtype.to_real().itemsize == 8 else np.float32)
            size = np.abs(values)
            huge = finite & (size > np.sqrt(limits.max))
            huge &= values.real > 0 if call.name in _MASKED else True
            yield Taint(Reason.EXTREME, huge, operand=number)


def _casts(call: Call) -> Iterator[Taint]:
    if call.is_view:
        return
    dtype = call["dtype"] or (call.written[0].dtype if len(call.written) == 1 else None)
    converts = call["dtype"] is not None or call.name == "copy"
    if converts and isinstance(dtype, torch.dtype) and (limits := _narrow_range(dtype)):
        for tensor in filter(is_inexact, call.read):
            yield Taint(Reason.CAST, out_of_range(np.trunc(to_doubles(tensor).real), limits))
    # A Python number is converted to the tensor's dtype by some kernels, and not by others.
    tensors = [each for each in call.arguments.values() if isinstance(each, Tensor)]
    dtypes = [dtype] if isinstance(dtype, torch.dtype) else [each.dtype for each in tensors]
    for name in ("self", "other", "value", "fill_value", "min", "max", "alpha", "exponent", "s"):
        number = call[name]
        if isinstance(number, Tensor) and number.ndim == 0 and not is_inexact(number):
            number = to_array(number).item()
        if isinstance(number, int | float):
            yield Taint(Reason.CAST, any(not _holds(each, number) for each in dtypes))


def _tolerated(call: Call) -> Iterator[Taint]:
    """Some kernels truncate a factor for integers, and skip checks if there is nothing to do."""
    factors = [call[name] for name in ("alpha", "beta", "value")]
    if call.name.startswith(("add", "badd")) and not any(map(is_inexact, call.read)):
        yield Taint(Reason.TOLERATED, any(isinstance(f, float) and f % 1 != 0 for f in factors))
    if isinstance(window := call["kernel_size"], list | tuple):
        yield Taint(Reason.TOLERATED, min(window, default=1) < 1)
    if call.name.startswith("grid_sampler"):  # With any other code, the kernel writes nothing.
        yield Taint(
            Reason.TOLERATED, not {call["interpolation_mode"], call["padding_mode"]} <= {0, 1, 2}
        )
    if call.name == "native_group_norm":  # The kernel checks only the product of these extents.
        yield Taint(Reason.TOLERATED, call["input"].shape[:2] != (call["N"], call["C"]))
    if call.name == "_ctc_loss":  # The kernel takes each label for an index, unchecked.
        labels, lengths = to_array(call["targets"]), np.asarray(call["target_lengths"])
        if labels.ndim == 2:
            labels = labels[np.arange(labels.shape[1]) < lengths.reshape(-1, 1)]
        outside = (labels < 0) | (labels >= call["log_probs"].shape[-1])
        yield Taint(Reason.TOLERATED, bool(outside.any()))
    if call.name == "where":  # Any other dtype is deprecated.
        yield Taint(Reason.TOLERATED, call["condition"].dtype != torch.bool)
    if "masked_index" in call.name:
        yield Taint(Reason.TOLERATED, call["mask"].dtype != torch.bool)
    if isinstance(index := call["index"], Tensor):
        yield Taint(Reason.TOLERATED, is_inexact(index))


def _interpolations(call: Call) -> Iterator[Taint]:
    """Kernels interpolate integers in fixed point, and each rounds in its own way."""
    if "upsample" in call.name and "nearest" not in call.name:
        yield Taint(Reason.INTERPOLATION, not is_inexact(call.read[0]))


def _narrow_range(dtype: torch.dtype) -> torch.finfo | torch.iinfo | None:
    """The range of a dtype that has no infinity for what lies beyond it."""
    if dtype == torch.bool or dtype.is_complex or (dtype.is_floating_point and dtype.itemsize > 1):
        return None
    return torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)


def _holds(dtype: torch.dtype, number: float) -> bool:
    if limits := _narrow_range(dtype):
        return float(limits.min) <= number <= float(limits.max)
    return dtype == torch.bool or not torch.finfo(dtype).max < abs(number) < np.inf


def _integer_overflow(call: Call) -> Iterator[Taint]:
    if not call.read or any(is_inexact(each) or not is_plain(each) for each in call.read):
        return
    if any(isinstance(call[name], float | complex) for name in ("self", "other")):
        return  # The result is no integer.
    if call.name in _SHIFTS:
        values, amounts = _operands(call)
        dtype = torch.result_type(call["self"], call["other"])
        wrong = (amounts < 0) | (amounts >= 8 * dtype.itemsize)
        if dtype.is_signed and ("lshift" in call.name or "left" in call.name):
            wrong = wrong | out_of_range(values * 2.0**amounts, torch.iinfo(dtype))
        yield Taint(Reason.OVERFLOW, wrong)
    elif call.name in ("gcd", "lcm", "remainder", "fmod"):
        first, second = _operands(call)
        dtype = torch.result_type(call["self"], call["other"])
        size = np.abs(first * second) if call.name == "lcm" else np.maximum(-first, -second)
        yield Taint(Reason.OVERFLOW, dtype.is_signed and out_of_range(size, torch.iinfo(dtype)))
    elif call.name in _INTEGER_ARITHMETIC:
        narrow, wide = _rerun(call, torch.clone), _rerun(call, Tensor.double)
        if narrow is not None and narrow.dtype.is_signed and not is_inexact(narrow):
            limits = torch.iinfo(narrow.dtype)
            yield Taint(Reason.OVERFLOW, wide is None or out_of_range(to_doubles(wide), limits))


def _operands(call: Call) -> list[Array]:
    return [
        to_doubles(each) if isinstance(each, Tensor) else np.asarray(float(each))
        for each in (call["self"], call["other"])
    ]


def _rerun(call: Call, convert: Callable[[Tensor], Tensor]) -> Tensor | None:
    """The call's result on converted copies of its operands; None if that is refused."""
    arguments: dict[str, Any] = {
        name: convert(value) if isinstance(value, Tensor) and name != "index" else value
        for name, value in call.arguments.items()
    }
    if convert is Tensor.double and "dtype" in arguments:
        arguments["dtype"] = torch.float64
    try:
        return call.operator(**arguments)
    except RuntimeError:
        return None


_RULES = (
    _uninitialised,
    _overlaps,
    _special_values,
    _casts,
    _tolerated,
    _interpolations,
    _integer_overflow,
)
