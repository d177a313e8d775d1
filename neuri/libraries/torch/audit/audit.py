"""Follows undefined values, and choices that a law limits, through a run.

Each element has a code, which is zero or names the reason why its value is not promised. `spread`
says how codes pass through an operator. Overwriting an element ends its taint. A tainted value that
decides a shape taints what is made from that tensor, and one that reaches Python taints all that is
computed afterwards.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from neuri.libraries.common.laws import Guide
from neuri.libraries.common.taint import (
    CODE_BITS,
    CODES,
    BaseAudit,
    Reason,
    Taint,
    output_codes,
    strongest,
)
from neuri.libraries.torch.adapter import arrays
from neuri.libraries.torch.audit import laws, undefined
from neuri.libraries.torch.audit.aten import Call, in_backward, names, our_code
from neuri.libraries.torch.audit.reshapes import Reshapes, is_strided
from neuri.libraries.torch.audit.shadows import Shadows
from neuri.libraries.torch.audit.spread import shape_of, spread
from neuri.stages.observation import Array, Use

_INDICES = names("index indices offsets repeats sorter target targets")
_DIVISIONS = names("div floor_divide fmod remainder")
# No compiler has another algorithm for these, so equal random numbers give equal results.
_PLAIN_DRAWS = names("""
    bernoulli multinomial native_dropout normal rand rand_like randint randint_like randn
    randn_like randperm uniform
""")


class _Marks:
    """A code for whole tensors. They are kept, so that no other takes over their identity."""

    def __init__(self) -> None:
        self._codes: dict[int, tuple[Tensor, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._codes)

    def of(self, *tensors: Any) -> int:
        return max((self._codes.get(id(each), (None, 0))[1] for each in tensors), default=0)

    def add(self, tensors: list[Tensor], code: int) -> None:
        for each in tensors if code else ():
            self._codes[id(each)] = each, max(code, self.of(each))


class Audit(BaseAudit, TorchDispatchMode):
    def __init__(self, guide: Guide | None = None) -> None:
        super().__init__(guide)
        self._shadows = Shadows()
        self._reshapes = Reshapes()
        self._unshaped = _Marks()  # A tainted value decided their shapes.
        self._misread = _Marks()  # Not their memory but their view of it is undefined.
        self._overlapping = _Marks()  # Views of tensors whose elements share memory.
        self._extents: dict[int, int] = {}  # Those that tainted values decided, with the codes.
        self._escaped = 0  # The code of what has reached Python.
        self._rewired = 0  # The code of what made it uncertain where gradients flow.
        self._has_layouts = False  # A compiler may lay some tensor out in another order.

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with our_code():
            call = Call(operator, args, kwargs)
        if call.has_no_data:
            return operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            sizes = [each.numel() for each in call.written]
            outside = undefined.reaches_outside(call)
            operands = [] if call.is_view else [self._read(each) for each in call.read]
            taints = [] if call.is_view else undefined.before(call)
        result = operator(*args, **kwargs)
        with our_code(), np.errstate(all="ignore"):
            outputs = call.outputs(result)
            self._note_control(call, outputs, operands, taints)
            if call.name in ("resize", "resize_as"):
                if sizes and outputs[0].numel() > sizes[0]:
                    self._write(outputs[0], np.asarray(CODES[Reason.UNINITIALISED]))
            elif call.is_view:
                self._note_view(call, outputs)
            else:
                self._propagate(call, outputs, operands, taints)
            if outside:
                self._misread.add(outputs, self._rewire(Reason.OUTSIDE))
                self._note_use(Use.INDEX, CODES[Reason.OUTSIDE])
            self._note_writes(call, outputs)
        return result

    def _read(self, tensor: Any) -> Array:
        if not isinstance(tensor, Tensor):
            return np.asarray(max(self._escaped, *self._extents.values(), 0))
        codes = self._shadows.read(tensor)
        whole = max(self._unshaped.of(tensor), self._misread.of(tensor))
        return np.asarray(np.maximum(codes & CODE_BITS, whole)) if whole else codes

    def _shape_code(self, tensor: Any) -> int:
        return self._unshaped.of(tensor)

    def _write(self, tensor: Tensor, codes: Array) -> None:
        if arrays.is_plain(tensor):
            self._shadows.write(tensor, codes)
        else:
            self._misread.add([tensor], strongest(codes))

    def _rewire(self, reason: Reason) -> int:
        self._rewired = max(self._rewired, CODES[reason])
        return CODES[reason]

    def _note_control(
        self, call: Call, outputs: list[Tensor], operands: list[Array], taints: list[Taint]
    ) -> None:
        """Notes where a tainted value is more than data."""
        codes = list(zip(call.roles, map(strongest, operands), call.read, strict=False))
        worst, tags = max((code for _, code, _ in codes), default=0), call.operator.tags
        for role, code, _ in codes:
            self._note_use(Use.INDEX, code * (role in _INDICES))
        if call.name in _DIVISIONS and not outputs[0].is_floating_point():
            self._note_use(Use.DIVISOR, max([worst, *(CODES[each.reason] for each in taints)]))
        if torch.Tag.data_dependent_output in tags:
            self._note_use(Use.BRANCH, worst)
            self._escaped = max(self._escaped, worst)
        shaping = worst * (torch.Tag.dynamic_output_shape in tags)
        if call.name == "index":  # Only a mask makes its shape dynamic.
            shaping = max(
                (x for role, x, each in codes if role in _INDICES and _is_mask(each)), default=0
            )
        if shaping:
            self._note_use(Use.SHAPE, shaping)
            self._extents.update((n, shaping) for each in outputs for n in shape_of(each)[:1])
        if any(each.reason is Reason.TOLERATED for each in taints):
            shaping = self._rewire(Reason.TOLERATED)
            self._note_use(Use.ARGUMENT, shaping)
        if not (shaping or self._escaped or self._unshaped):
            return
        # An extent reaches Python unseen, so any equal number may be that extent.
        given = tree_leaves([each for name, each in call.arguments.items() if "dim" not in name])
        numbers = [self._extents.get(each, 0) for each in given if type(each) is int]
        shaping = max(shaping, self._escaped, self._unshaped.of(*given), *numbers)
        self._unshaped.add(outputs, shaping)

    def _note_view(self, call: Call, outputs: list[Tensor]) -> None:
        base = call.read[0]
        self._overlapping.add(outputs, self._is_overlapping(base))
        self._misread.add(outputs, self._misread.of(*call.read))
        if not all(map(arrays.is_plain, outputs)):
            self._misread.add(outputs, max(strongest(self._read(each)) for each in call.read))
        if call.name in ("view_as_real", "view_as_complex", "_conj", "_neg_view"):
            self._shadows.taint_storage(base, 0)
        if call.name == "view" and outputs[0].dtype != base.dtype:
            self._shadows.taint_storage(base, 0)
            values = arrays.to_array(base)
            if np.isnan(values).any():  # The bits of a NaN are not specified.
                nans = np.isnan(values) * CODES[Reason.SIGN]
                self._write(base, np.maximum(self._read(base), nans))
            if outputs[0].dtype == torch.bool and not np.isin(values, (0, 1)).all():
                self._misread.add(outputs, CODES[Reason.CAST])

    def _is_overlapping(self, tensor: Tensor) -> bool:
        return bool(self._overlapping.of(tensor)) or arrays.overlaps_itself(tensor)

    def _note_writes(self, call: Call, outputs: list[Tensor]) -> None:
        """Some writes may reach other elements than they do in eager mode."""
        for tensor in self._reshapes.ambiguously_written(call, outputs):
            self._shadows.taint_storage(tensor, self._rewire(Reason.RESHAPED))
        for tensor in () if call.is_view else call.written:
            code = self._rewire(Reason.OVERLAP) if self._is_overlapping(tensor) else 0
            if code := max(code, self._misread.of(tensor), self._unshaped.of(tensor)):
                self._shadows.taint_storage(tensor, code)

    def _propagate(
        self, call: Call, outputs: list[Tensor], operands: list[Array], taints: list[Taint]
    ) -> None:
        self._has_layouts |= "convolution" in call.name or any(map(is_strided, call.read))
        for number, (before, tensor) in enumerate(zip(operands, call.read, strict=True)):
            # An operand that is also `out=` may have been resized, and then has other elements.
            is_written = any(tensor is each for each in call.written)
            if is_written and before.shape not in ((), shape_of(tensor)):
                operands[number] = np.asarray(strongest(before))
        taints += undefined.after(call, outputs)
        for reason, elements, _, operand in taints:
            self.met_not_finite |= reason is Reason.NOT_FINITE and in_backward()
            if operand is not None:
                operands[operand] = np.maximum(
                    operands[operand] & CODE_BITS, np.multiply(elements, CODES[reason])
                )
        own = [each for each in taints if each.operand is None]
        codes = spread(call, outputs, operands)
        chosen = self._choose(call, outputs, own, operands)
        floor = np.asarray(self._rewired * in_backward())
        for number, output in enumerate(outputs):
            if own or floor or number in chosen:
                more = [codes[number], floor, chosen.get(number, floor)]
                elementwise = output_codes(shape_of(output), number, [], own, call.elementwise)
                merged = output_codes(shape_of(output), number, [*more, elementwise], [], True)
                codes[number] = np.asarray(merged | (chosen.get(number, floor) & ~CODE_BITS))
            self._write(output, codes[number])

    def _choose(
        self, call: Call, outputs: list[Tensor], taints: list[Taint], operands: list[Array]
    ) -> dict[int, Array]:
        """The codes of the call's choice. A replay makes that choice anew."""
        choice = laws.choice(call, outputs)
        if choice is None:
            return {}
        if choice.law is None:
            taints += [Taint(choice.reason, output=number) for number in choice.outputs]
            return {}
        # Random numbers are dealt out in the order of memory.
        in_order = not is_strided(outputs[0]) and (outputs[0].ndim < 2 or not self._has_layouts)
        values, codes = self._obey(
            choice.law, choice.reason, call.name in _PLAIN_DRAWS and in_order
        )
        for number, each in values.items():
            if choice.law.free[number].any() and not arrays.overlaps_itself(outputs[number]):
                outputs[number].data.copy_(torch.from_numpy(each))
        if choice.reason is Reason.DUPLICATES:  # `spread` follows only the write that came last.
            written = choice.law.free[0] * max(map(strongest, operands))
            codes[0] = np.where(written > codes[0] & CODE_BITS, written, codes[0])
        return codes


def _is_mask(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.bool, torch.uint8)
