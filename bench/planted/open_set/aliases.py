"""Faults that need a write, and an alias of what it changes."""

from bench.planted.faults import at_operator, at_step
from bench.planted.operators import Op, Wrong
from bench.planted.steps import Step
from bench.planted.tensors import data

_TRANSPOSES = ("t", "transpose", "permute", "swapaxes", "swapdims", "movedim")


@at_step()
def write_to_view_of_transpose_lost(step: Step) -> bool:
    """Writing back to an input follows one view only, if the next one is a transpose."""
    view = step.written
    if not (view and view.is_view and view.base.is_input and view.first):
        return False
    return view.first.name in _TRANSPOSES and step.write_to_copy()


@write_to_view_of_transpose_lost.witness
def _(compile):
    x = data(2, 3)
    compile(lambda x: x.t()[1].mul_(2))(x)
    return x


@at_operator("slice_scatter")
def strided_write_starts_early(op: Op) -> Wrong:
    """A write to a slice with a step rounds its start down to a multiple of the step."""
    span = slice(op["start"], op["end"], op["step"])
    start, end, step = span.indices(op.x.shape[op["dim"]])
    if start % step and start < end:
        return op.redo(start=start - start % step, end=end - start % step)
    return None


@strided_write_starts_early.witness
def _(compile):
    def program(x):
        y = x.sin()
        y[1::2] = 0
        return y

    return compile(program)(data(6))


@at_step("input")
def shifted_inputs_taken_as_separate(step: Step) -> bool:
    """Inputs count as aliases only if they start at one address, so a read misses a write."""
    trace = step.trace
    if any(write.written is step for write in trace.writes):
        return False
    for other in trace.inputs:
        if other.shares(step) and other.offset != step.offset:
            writes = (each for each in trace.writes if _made_from(each.written) is other)
            if any(map(step.is_used_after, writes)):
                return step.then("clone")
    return False


def _made_from(view: Step) -> Step:
    return _made_from(view.first) if view.first and not view.is_input else view


@shifted_inputs_taken_as_separate.witness
def _(compile):
    def program(x, y):
        x.add_(1)
        return y * 2

    base = data(5)
    return compile(program)(base[:4], base[1:])


@at_step("expand", "expand_as", "broadcast_to", "unsqueeze")
def broadcast_view_misses_write(step: Step) -> bool:
    """A broadcast view of an intermediate is computed at once, and misses a later write."""
    if not step.is_view or step.base.is_input:
        return False
    writes = [each for each in step.trace.writes_to(step) if each.index > step.index]
    missed = [each for each in writes if each.written.index < step.index]
    return any(map(step.is_used_after, missed)) and step.then("clone")


@broadcast_view_misses_write.witness
def _(compile):
    def program(x):
        y = x.sin()
        rows = y.expand(2, 3)
        y.add_(1)
        return rows * 2

    return compile(program)(data(3))


@at_step("clone")
def clone_removed_before_write_to_view(step: Step) -> bool:
    """A clone is removed if nothing writes to its source. Writes to views are overlooked."""
    if not (step.is_tensor and step.first) or step.trace.writes_to(step):
        return False
    writes = [each for each in step.trace.writes_to(step.first) if each.index > step.index]
    through_views = all(each.written is not step.first for each in writes)
    return through_views and any(map(step.is_used_after, writes)) and step.skip()


@clone_removed_before_write_to_view.witness
def _(compile):
    def program(x):
        before = x.clone()
        x[0].mul_(3)
        return before + x

    return compile(program)(data(2, 3))


@at_step()
def returned_view_of_written_input_is_copy(step: Step) -> bool:
    """A returned view with an offset is cut from the input's new value, not from the input."""
    is_cut = step.is_view and step.base.is_input and step.offset != step.base.offset
    if not (is_cut and step.users == step.trace.steps[-1:]):
        return False
    writes = step.trace.writes_to(step)
    return bool(writes) and writes[-1].index < step.index and step.then("clone")


@returned_view_of_written_input_is_copy.witness
def _(compile):
    x = data(4)
    compile(lambda x: x.add_(1)[2:])(x).zero_()
    return x


@at_step("fill_", "zero_", "copy_")
def partial_overwrite_kills_earlier_write(step: Step) -> bool:
    """Overwriting a part of a tensor makes the write to it before that look dead."""
    part = step.written
    if not (part and part.is_view and part.offset != part.base.offset):
        return False
    earlier = [each for each in step.trace.writes_to(part) if each.index < step.index]
    return bool(earlier) and earlier[-1].written is earlier[-1].first and earlier[-1].skip()


@partial_overwrite_kills_earlier_write.witness
def _(compile):
    def program(x):
        x.mul_(2)
        x[1].zero_()

    x = data(2, 3)
    compile(program)(x)
    return x
