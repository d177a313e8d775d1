"""The calls, and the elements of them, for which PyTorch promises no particular result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuri.libraries.common.taint import Reason, Taint, out_of_range
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.adapter.arrays import is_plain, to_array, to_doubles
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.audit.aten import ELEMENTARY, Call, names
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
_PICKS = names("argmax argmin cummax cummin kthvalue max median min mode nanmedian sort topk")
# The outputs that are defined up to a sign, a phase or an order.
_FACTORS = {
    "_linalg_eigh": (1,),
    "_linalg_svd": (0, 2),
    "geqrf": (0, 1),
    "linalg_eig": (0, 1),
    "_linalg_eigvals": (0,),
    "linalg_qr": (0, 1),
}


def before(call: Call) -> list[Taint]:
    """Taints that follow from the arguments, which the call may be about to overwrite."""
    return [taint for rule in _RULES for taint in rule(call) if np.any(taint.elements)]


def after(call: Call, outputs: list[Tensor]) -> Iterator[Taint]:
    """Taints that only the results show."""
    if call.name == "topk" and not call["sorted"]:
        yield Taint(Reason.TIES)
    elif call.name in _PICKS or ("max_pool" in call.name and "backward" not in call.name):
        has_indices = len(outputs) == 2 or call.name.startswith("arg")
        if has_indices and not call["stable"]:
            yield Taint(Reason.TIES, _tied(call, outputs[-1]), len(outputs) - 1)
        if has_indices and "max_pool" in call.name:  # A window of padding alone has no index.
            yield Taint(Reason.TIES, to_doubles(outputs[0]) == -np.inf, 1)
    for output in _FACTORS.get(call.name, ()):
        yield Taint(Reason.SIGN, output=output)
    if call.name.endswith("_ex") and outputs[-1].any():  # LAPACK's status.
        yield Taint(Reason.UNINITIALISED)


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


def _random(call: Call) -> Iterator[Taint]:
    if call.name in _EMPTY:
        yield Taint(Reason.UNINITIALISED)
    elif torch.Tag.nondeterministic_seeded in call.operator.tags:
        switches = [call[name] for name in ("train", "training", "dropout_p", "dropout")]
        if all(switch is None or switch for switch in switches):
            yield Taint(Reason.RANDOM)


def _duplicates(call: Call) -> Iterator[Taint]:
    if call["accumulate"] or call["reduce"]:
        return
    if call.name.startswith("max_unpool"):
        planes = call["indices"].flatten(-int(call.name[-2]))
        yield Taint(Reason.DUPLICATES, bool((planes.sort().values.diff() == 0).any()))
        return
    readers: dict[str, Callable[[Tensor], Tensor]] = {
        "index_put": lambda places: torch.ops.aten.index(places, call["indices"]),
        "index_copy": lambda places: places.index_select(call["dim"], call["index"]),
        "put": lambda places: places.take(call["index"]),
        "scatter": lambda places: places.gather(call["dim"], call["index"]),
    }
    reader = readers.get("index_put" if "index_put" in call.name else call.name)
    # If every write is of the same value, their order does not matter.
    if reader and "value" not in call.arguments and call.read[-1].numel() > 1:
        places = torch.arange(call["self"].numel()).reshape(call["self"].shape)
        try:
            written = to_array(reader(places))
        except (IndexError, RuntimeError):  # Reading is stricter about ranks than writing is.
            yield Taint(Reason.DUPLICATES)
        else:
            yield Taint(Reason.DUPLICATES, arrays.repeats(written))


def _overlaps(call: Call) -> Iterator[Taint]:
    if call.name.endswith("_scatter") and arrays.overlaps_itself(call["self"]):
        yield Taint(Reason.OVERLAP)
    for target in call.written:
        key = arrays.storage_key(target)
        others = [each for each in call.read if key and arrays.storage_key(each) == key]
        if target is call["self"] and others and others[0] is target:
            del others[0]
        for other in others:
            if other.element_size() != target.element_size():
                yield Taint(Reason.OVERLAP)
                continue
            written, read = arrays.addresses_of(target), arrays.addresses_of(other)
            if not (call.elementwise and np.array_equal(written, read)):
                yield Taint(Reason.OVERLAP, bool(np.isin(written, read).any()))


def _special_values(call: Call) -> Iterator[Taint]:
    if call.moves:
        return
    in_backward = torch._C._current_graph_task_id() != -1
    is_complex = any(each.is_complex() for each in call.read)
    for tensor in filter(is_inexact, call.read):
        values = to_doubles(tensor)
        finite = np.isfinite(values)
        if call.name in ("signbit", "copysign"):
            yield Taint(Reason.SIGN, np.isnan(values))
        if call.name in _MASKED:
            yield Taint(Reason.NOT_FINITE, ~finite & (values != -np.inf))
        elif (
            in_backward or is_complex or not (call.elementwise or call.exact or call.name in _TAME)
        ):
            yield Taint(Reason.NOT_FINITE, ~finite)
        if is_complex or not (call.exact or call.name in ELEMENTARY):
            # An algorithm may square its operands, or add them up in any order.
            limits = np.finfo(np.float64 if tensor.dtype.to_real().itemsize == 8 else np.float32)
            size = np.abs(values)
            huge = finite & (size > np.sqrt(limits.max))
            yield Taint(Reason.EXTREME, huge & (values.real > 0) if call.name in _MASKED else huge)


def _searches(call: Call) -> Iterator[Taint]:
    if call.name in ("searchsorted", "bucketize"):
        edges = to_doubles(call["boundaries" if call.name == "bucketize" else "sorted_sequence"])
        if call["sorter"] is not None and edges.ndim:
            edges = np.take_along_axis(edges, to_array(call["sorter"]), -1)
        in_order = (np.diff(np.atleast_1d(edges)) >= 0).all() and not np.isnan(edges).any()
        yield Taint(Reason.UNSORTED, not in_order)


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
    if call.name == "where":  # Any other dtype is deprecated.
        yield Taint(Reason.TOLERATED, call["condition"].dtype != torch.bool)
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


def _tied(call: Call, indices: Tensor) -> Array | bool:
    """Where the element that an index names has an equal, which it might as well have named."""
    values, picks = to_array(call["self"]), to_array(indices)
    if values.size <= 1 or picks.size == 0 or any(each is call["self"] for each in call.written):
        return values.size > 1
    if "max_pool" in call.name:
        spatial = 3 if "3d" in call.name else 2
        values, picks = (each.reshape(*each.shape[:-spatial], -1) for each in (values, picks))
        axis = -1
    elif call["dim"] is None:
        values, picks, axis = values.ravel(), picks.ravel(), 0
    else:
        axis = call["dim"]
        picks = picks if picks.ndim == values.ndim else np.expand_dims(picks, axis)
    # Number the classes of equal elements, row by row, and count their members.
    classes = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    rows = np.arange(values.size // values.shape[axis]).reshape(
        classes.sum(axis, keepdims=True).shape
    )
    keys = rows * values.size + classes
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    tied = (counts > 1)[inverse].reshape(values.shape)
    picks = picks.clip(0, values.shape[axis] - 1)
    return np.take_along_axis(tied, picks, axis).reshape(indices.shape)


_RULES = (
    _random,
    _duplicates,
    _overlaps,
    _special_values,
    _searches,
    _casts,
    _tolerated,
    _interpolations,
    _integer_overflow,
)
