"""Runs a model with `Jitter`'s noise on the operands and results of each inexact operator."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from neuri.libraries.common.jitter import Jitter
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.audit.aten import ELEMENTARY, Call, in_backward, names, our_code
from neuri.stages.observation import Array

_REMAINDERS = names("fmod remainder")
# Given whole numbers, these give whole numbers. No partial result is above the sum of the
# operands' sizes, or above their product.
_SUMS = _REMAINDERS | names("""
    _foreach_add _foreach_copy _foreach_neg _foreach_sub _foreach_zero add cumsum index_add
    index_put put rsub scatter_add scatter_reduce sub sum
""")
_PRODUCTS = names("_foreach_mul addcmul addmm addmv bmm dot mm mul mv pow")


class Noise(TorchDispatchMode):
    def __init__(self, run: int) -> None:
        super().__init__()
        self._jitter = Jitter(run)
        # By storage: wide gradients that come from 16-bit ones, each with that dtype's epsilon.
        # They are kept, so that no other tensor takes over their storage.
        self._coarse: dict[Any, tuple[Tensor, float]] = {}

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with our_code():
            call = Call(operator, args, kwargs)
        if call.has_no_data:
            return operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            whole, coarse = _is_exact_arithmetic(call), self._inherited_epsilon(call)
            if not (call.moves or whole):
                args, kwargs = tree_map(lambda x: self._operand(call, x, coarse), (args, kwargs))
        result = operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            for output in filter(_can_change, [] if call.is_view else call.outputs(result)):
                # Under a transform, what is copied may be a Python number.
                copied = call.read[:1] if call.name in ("_to_copy", "copy") else []
                converts = any(each.dtype != output.dtype for each in copied)
                if coarse > torch.finfo(output.dtype).eps:
                    self._coarse[arrays.storage_key(output)] = output, coarse
                if converts or not call.moves:
                    rounds = _changes(call, output) if converts else not (call.exact or whole)
                    values = self._result(call, output, rounds)
                    output.data.copy_(torch.from_numpy(values))
        return result

    def _inherited_epsilon(self, call: Call) -> float:
        """A fused backward kernel may work from 16-bit results, even in a step that was float32.

        Attention does so for its softmax. The terms that cancel there then have 16-bit errors.
        """
        if not in_backward():
            return 0.0
        inexact = [each for each in call.read if is_inexact(each) and arrays.is_plain(each)]
        found = [self._coarse.get(arrays.storage_key(each), (None, 0.0))[1] for each in inexact]
        found += [torch.finfo(x.dtype).eps for x in inexact if x.dtype.itemsize == 2]
        return float(max(found, default=0.0))

    def _operand(self, call: Call, operand: Any, coarse: float) -> Any:
        inexact = [each for each in call.read if is_inexact(each)]
        exact = call.exact or _floors(call) or call.name in _REMAINDERS
        if isinstance(operand, float) and inexact and exact:
            # A kernel may compare with the number itself, or with the nearest in the dtype.
            dtype = inexact[0].dtype
            if torch.tensor(operand, dtype=torch.float64).to(dtype).item() != operand:
                return float(self._jitter.scaled(np.asarray(operand), torch.finfo(dtype).eps))
        if exact or not any(operand is each for each in inexact):
            return operand
        if not arrays.is_plain(operand) or any(operand is each for each in call.written):
            return operand
        epsilon = max(coarse, torch.finfo(operand.dtype).eps)
        values = self._jitter.scaled(arrays.to_doubles(operand), epsilon)
        return torch.empty_like(operand).copy_(torch.from_numpy(values))

    def _result(self, call: Call, output: Tensor, rounds: bool) -> Array:
        values, limits = arrays.to_doubles(output), torch.finfo(output.dtype)
        if rounds and call.name in _REMAINDERS and isinstance(dividend := call["self"], Tensor):
            # `a - b * floor(a / b)` has the error of a number as large as `a`.
            term = arrays.to_doubles(dividend) * (values != 0)
            values = self._jitter.cancelled(values, term, limits.eps)
        elif rounds and not _floors(call):
            size = max((each.numel() for each in call.read), default=1)
            approximate = not (call.moves or call.name in ELEMENTARY)
            values = self._jitter.rounded(values, limits, size, call.elementwise, approximate)
        return self._jitter.flushed(values, limits.tiny)


def _changes(conversion: Call, output: Tensor) -> bool:
    """A conversion has no error if the new dtype holds every value."""
    if not arrays.is_plain(operand := conversion.read[0]):
        return True
    return bool((arrays.to_doubles(operand) != arrays.to_doubles(output)).any())


def _floors(call: Call) -> bool:
    """Floor division has one right result for given operands, unlike `floor(a / b)`."""
    return call.name == "floor_divide" or (call.name == "div" and call["rounding_mode"] == "floor")


def _is_exact_arithmetic(call: Call) -> bool:
    """Sums and products of small whole numbers, halves and quarters are exact, in any order."""
    inexact = [each for each in call.read if is_inexact(each)]
    if call.name not in _SUMS | _PRODUCTS or not inexact or call["dtype"]:
        return False
    if call["reduce"] in ("prod", "mean") or (call.name == "pow" and not _is_small_power(call)):
        return False
    numbers = tree_leaves([call[name] for name in ("self", "other", "scalar", "scalars")])
    operands = [np.asarray(each) for each in numbers if isinstance(each, int | float | complex)]
    operands += [*map(arrays.to_doubles, call.read)] * (1 + (call.name == "pow"))
    factors = [call[name] for name in ("alpha", "beta", "value")]
    scales = [np.asarray(each) for each in factors if isinstance(each, int | float | complex)]
    if not all(_is_whole(4 * each) for each in (*operands, *scales)):
        return False
    in_step = call.elementwise or call.name.startswith("_foreach")
    sizes = [float(np.abs(x).max(initial=0) if in_step else np.abs(x).sum()) for x in operands]
    bound = sum(sizes) if call.name in _SUMS else math.prod(1 + each for each in sizes)
    bound *= math.prod(max(abs(each.item()), 1) for each in scales)
    bound *= math.prod(1 if _is_whole(each) else 4 for each in (*operands, *scales))  # Quarters.
    dtypes = [each.dtype for each in inexact + list(filter(is_inexact, call.written))]
    return all(bound * torch.finfo(each).eps < 1 for each in dtypes)


def _is_whole(values: Array) -> bool:
    return bool((values == np.round(values)).all())


def _is_small_power(call: Call) -> bool:
    """Only a real square is sure to be computed as a product."""
    is_number = isinstance(call["exponent"], int | float)
    return is_number and call["exponent"] in (1, 2) and not call.read[0].is_complex()


def _can_change(tensor: Tensor) -> bool:
    plain = arrays.is_plain(tensor) and tensor.numel() > 0
    return plain and is_inexact(tensor) and not arrays.overlaps_itself(tensor)
