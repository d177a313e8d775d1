"""The modes that add control flow. Each wraps a function, as those in `modes.py` do.

PyTorch's own operators for it compile their functions even in eager mode. So the reference, which
must be free of any compiler, uses Python's `if` and `while`.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import torch

from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.modes import Function


def isolated(function: Function) -> Function:
    """A branch or a loop's body may neither write to its operands nor return a view."""

    def call(*inputs):
        outputs = function(*(x.clone() for x in inputs))
        return tuple(y.clone(memory_format=torch.contiguous_format) for y in outputs)

    return call


def cond(function: Function, taken: bool) -> Function:
    """The model is the branch that runs, and the other one gives zeros."""
    model = isolated(function)

    def zeros(*inputs):
        return tuple(torch.zeros_like(y) for y in model(*inputs))

    def call(*inputs):
        count = (inputs[0] != 0).sum()
        if not torch.compiler.is_compiling():
            return model(*inputs)
        if taken:
            return torch.cond(count >= 0, model, zeros, inputs)
        return torch.cond(count < 0, zeros, model, inputs)

    return call


def while_loop(function: Function, start: int, stop: int, step: int) -> Function:
    """Each trip runs the model and halves its inputs. Gives the last results, and the counter."""
    model = isolated(function)

    def call(*inputs):
        count = len(inputs)

        def goes_on(i, *state):
            return i < stop if step > 0 else i > stop

        def trip(i, *state):
            halved = (x * 0.5 if is_inexact(x) else x.clone() for x in state[:count])
            return (i + step, *halved, *model(*state[:count]))

        dense = (x.clone(memory_format=torch.contiguous_format) for x in inputs)
        state = (torch.full((), start), *dense, *model(*inputs))
        if torch.compiler.is_compiling():
            state = torch.while_loop(goes_on, trip, state)
        else:
            while goes_on(*state):
                state = trip(*state)
        return (*state[1 + count :], state[0])

    return call


def data_dependent(function: Function, axis: int) -> Function:
    """Changes no value, but a compiler no longer knows the first input's extent on that axis."""

    def call(*inputs):
        length = inputs[0].shape[axis]
        if length < 2:  # A compiler may take an unknown extent for one that does not broadcast.
            return function(*inputs)
        every = (torch.arange(length) >= 0).nonzero()[:, 0]
        alike = [x.ndim > 0 and x.shape[axis] == length for x in inputs]
        return function(
            *(x.index_select(axis, every) if alike[n] else x for n, x in enumerate(inputs))
        )

    return call
