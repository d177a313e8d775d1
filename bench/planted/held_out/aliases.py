"""Faults that need a write, and an alias of what it changes."""

import torch

from bench.planted.faults import at_operator, at_step
from bench.planted.operators import Op, Wrong
from bench.planted.steps import Step
from bench.planted.tensors import data

_SPLITS = ("split", "chunk", "unbind", "tensor_split", "split_with_sizes")
_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "truediv": 1, "div": 1, "pow": 1}


@at_operator("diagonal_scatter")
def write_to_diagonal_is_mirrored(op: Op) -> Wrong:
    """A write to an off-diagonal of a square matrix goes to the other side."""
    if op["offset"] and op.x.shape[op["dim1"]] == op.x.shape[op["dim2"]]:
        return op.redo(offset=-op["offset"])
    return None


@write_to_diagonal_is_mirrored.witness
def _(compile):
    def program(x):
        y = x.sin()
        y.diagonal(1).zero_()
        return y

    return compile(program)(data(3, 3))


@at_step()
def write_to_later_piece_lost(step: Step) -> bool:
    """Of the pieces that a split makes of an intermediate, only the first counts as an alias."""
    piece = step.written
    if not (piece and piece.name == "getitem" and piece.first.name in _SPLITS):
        return False
    is_later = piece.args[1] != 0 and not piece.base.is_input
    return is_later and piece.base.is_used_after(step) and step.write_to_copy()


@write_to_later_piece_lost.witness
def _(compile):
    def program(x):
        y = x.sin()
        y.chunk(2)[1].mul_(3)
        return y

    return compile(program)(data(4))


@at_step()
def out_to_offset_view_lost(step: Step) -> bool:
    """`out=` with a view that has an offset fills a temporary that is not copied back."""
    view = step.written
    if not (view and "out" in step.kwargs and view.is_view):
        return False
    return view.offset != view.base.offset and step.write_to_copy()


@out_to_offset_view_lost.witness
def _(compile):
    x = data(4)
    compile(lambda x, y: torch.neg(y, out=x[2:]))(x, data(2, seed=1))
    return x


@at_step("detach")
def detached_view_is_a_copy(step: Step) -> bool:
    """`detach` of a view counts as a new tensor, so a write to it misses the base."""
    if not (step.first and step.first.is_view):
        return False
    writes = [each for each in step.trace.writes if each.written is step]
    is_seen = step.base.is_input or any(map(step.base.is_used_after, writes))
    return bool(writes) and is_seen and step.then("clone")


@detached_view_is_a_copy.witness
def _(compile):
    x = data(2, 3)
    compile(lambda x: x[0].detach().add_(1))(x)
    return x


@at_step()
def second_aliased_input_overwrites_first(step: Step) -> bool:
    """Two inputs that share storage are written back in turn, which undoes the first write."""
    if not (step.written and step.written.is_input):
        return False
    for earlier in step.trace.writes_to(step.written):
        is_other = earlier.written.is_input and earlier.written is not step.written
        if earlier.index < step.index and is_other:
            return earlier.write_to_copy()
    return False


@second_aliased_input_overwrites_first.witness
def _(compile):
    def program(x, y):
        x.add_(1)
        y.mul_(2)

    base = data(5)
    compile(program)(base[:4], base[1:])
    return base


@at_step(*_IDENTITIES)
def identity_removed_before_write(step: Step) -> bool:
    """`x * 1` is replaced by `x` though the result is then written, which changes `x`."""
    is_identity = step.scalar == _IDENTITIES[step.name] and step.is_like(step.first)
    if not (is_identity and (writes := step.trace.writes_to(step))):
        return False
    return (step.first.is_input or step.first.is_used_after(writes[0])) and step.skip()


@identity_removed_before_write.witness
def _(compile):
    return compile(lambda x: (x * 1).add_(2) + x)(data(3))


@at_step("sum", "mean", "amax", "amin", "prod", "cumsum")
def reduction_sinks_below_write(step: Step) -> bool:
    """A reduction is scheduled beside its user, past a write to another view of its operand."""
    if not (step.first and step.users) or step.written:
        return False
    for write in step.trace.writes_to(step.first):
        if step.index < write.index < step.users[0].index and write.written is not step.first:
            write.node.append(step.node)
            return True
    return False


@reduction_sinks_below_write.witness
def _(compile):
    def program(x):
        total = x.sum(1)
        x.view(-1).add_(1)
        return total * 2

    return compile(program)(data(2, 3))
