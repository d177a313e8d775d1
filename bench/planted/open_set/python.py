"""Faults that need a Python construct in the traced code."""

import inspect

import torch

from bench.planted.faults import at_step
from bench.planted.steps import Step, in_code
from bench.planted.tensors import data


@at_step()
@in_code
def nonlocal_keeps_first_value(step: Step) -> bool:
    """A closure that assigns to a `nonlocal` number is inlined again with the number it had."""
    cells = set(step.place.in_function("STORE_DEREF")) & set(step.place.code.co_freevars)
    if step.scalar is None or not cells:
        return False
    earlier = [each.scalar for each in step.repeats if each.scalar not in (None, step.scalar)]
    return bool(earlier) and step.set_scalar(earlier[0])


@nonlocal_keeps_first_value.witness
def _(compile):
    def program(x):
        count = 1

        def scale(y):
            nonlocal count
            count += 1
            return y * count

        return scale(scale(x))

    return compile(program)(data(3))


@at_step()
@in_code
def loop_carries_stale_tensor(step: Step) -> bool:
    """From the third turn of a loop, a carried tensor is the one from the turn before."""
    if not (step.place.in_loop and step.first and len(earlier := step.repeats) >= 2):
        return False
    stale = earlier[-1].first
    is_carried = step.first.index >= earlier[-1].index and step.first.is_like(stale)
    return is_carried and not step.written and step.swap_operand(step.first, stale)


@loop_carries_stale_tensor.witness
def _(compile):
    def program(x):
        for _ in range(3):
            x = x * 2
        return x

    return compile(program)(data(3))


@at_step()
@in_code
def float_default_truncated(step: Step) -> bool:
    """A fractional default argument of an inlined function is recorded as an integer."""
    uses_default = any(each.kind == "DefaultsSource" for each in step.trace.guarded)
    is_fraction = isinstance(step.scalar, float) and 0 < step.scalar % 1 < 1
    is_passed = is_fraction and step.scalar not in step.place.code.co_consts
    if not (uses_default and is_passed and len(step.frames) > 1):
        return False
    return step.set_scalar(float(int(step.scalar)))


@float_default_truncated.witness
def _(compile):
    def scale(x, by=2.5):
        return x * by

    return compile(lambda x: scale(x))(data(3))


@at_step("input")
def dict_flattened_in_key_order(step: Step) -> bool:
    """Like tensors in a dict are passed in the order of their keys, but bound in that of use."""

    def is_entry(each: Step) -> bool:
        source = each.source
        return bool(source) and source.kind == "DictGetItemSource" and not source.passes("Module")

    if not (is_entry(step) and isinstance(step.source.key, str)):
        return False
    for other in filter(is_entry, step.trace.inputs[: step.index]):
        is_sibling = other.source.base == step.source.base and other.is_like(step)
        if is_sibling and str(other.source.key) > step.source.key:
            return _exchange(step, other)
    return False


def _exchange(one: Step, other: Step) -> bool:
    swapped = {one.node: other.node, other.node: one.node}
    for user in {*one.node.users, *other.node.users}:
        arguments = (user.args, user.kwargs)
        user.args, user.kwargs = torch.fx.node.map_arg(arguments, lambda n: swapped.get(n, n))
    return True


@dict_flattened_in_key_order.witness
def _(compile):
    batch = {"x": data(3), "mean": data(3, seed=1)}
    return compile(lambda batch: batch["x"].sin() + batch["mean"])(batch)


@at_step()
@in_code
def generator_repeats_operand(step: Step) -> bool:
    """A resumed generator reads the tensor that its variable held before the `yield`."""
    if not (step.place.code.co_flags & inspect.CO_GENERATOR and step.first):
        return False
    earlier = [each.first for each in step.repeats if step.first.is_like(each.first)]
    return bool(earlier) and step.swap_operand(step.first, earlier[-1])


@generator_repeats_operand.witness
def _(compile):
    return compile(lambda x, y: sum(each.sin() for each in (x, y)))(data(3), data(3, seed=1))


@at_step()
@in_code
def write_in_try_rolled_back(step: Step) -> bool:
    """Catching an exception restores a checkpoint, which undoes a write in the `try` block."""
    place = step.place
    catches = place.in_function("CHECK_EXC_MATCH") and place.in_try
    if not (step.written and catches):
        return False
    handled = [i.positions.lineno for i in place.function if i.opname == "CHECK_EXC_MATCH"]
    later = [each.place for each in step.trace.steps[step.index :] if each.frames]
    in_handler = (p.code is place.code and p.line > max(handled) and p.in_try for p in later)
    return any(in_handler) and step.skip()


@write_in_try_rolled_back.witness
def _(compile):
    def program(x, scales):
        try:
            x.add_(1)
            return x * scales["gain"]
        except KeyError:
            return x * 2

    return compile(program)(data(3), {})


@at_step("sub", "truediv", "div", "matmul", "pow", "lt", "gt")
def resumed_locals_swapped(step: Step) -> bool:
    """After a graph break, two like tensors that meet in one operator are restored crosswise."""
    if not step.trace.codes[0].co_name.startswith("torch_dynamo_resume") or len(step.args) != 2:
        return False
    left, right = step.args
    is_pair = step.first and left.is_like(right) and left.is_input and right.is_input
    return bool(is_pair) and step.set_args(right, left)


@resumed_locals_swapped.witness
def _(compile):
    def program(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return x - y

    return compile(program)(data(3))


@at_step()
@in_code
def attribute_read_misses_store(step: Step) -> bool:
    """A tensor attribute that the function has read and then assigned is read as it was."""
    place = step.place
    stores = [each for each in place.function if each.opname == "STORE_ATTR"]
    stored = {each.argval for each in stores if each.positions.lineno < place.line}
    names = stored.intersection(place.on_line("LOAD_ATTR") + place.on_line("LOAD_METHOD"))
    for old in step.trace.inputs:
        if old.source and isinstance(old.source.key, str) and old.source.key in names:
            new = [each for each in step.operands if each.is_like(old) and not each.is_input]
            return bool(new) and step.swap_operand(new[0], old)
    return False


@attribute_read_misses_store.witness
def _(compile):
    class Cell:
        def __init__(self):
            self.hidden = data(3, seed=1)

    def program(cell, x):
        cell.hidden = cell.hidden + x
        return cell.hidden * 2

    return compile(program)(Cell(), data(3))


@at_step("cat", "stack", "concat")
@in_code
def list_insert_appends(step: Step) -> bool:
    """`insert` at the front of a list of at least two tensors appends, as a join then shows."""
    parts = step.args[0] if step.args else ()
    if "insert" not in step.place.code.co_names or not isinstance(parts, list) or len(parts) < 3:
        return False
    is_newest = parts[0].index > parts[1].index
    return is_newest and step.set_args([*parts[1:], parts[0]], *step.args[1:])


@list_insert_appends.witness
def _(compile):
    def program(x):
        parts = [x, x.sin()]
        parts.insert(0, x.cos())
        return torch.stack(parts)

    return compile(program)(data(3))
