"""Faults that need a Python construct in the traced code."""

import dataclasses

import torch

from bench.planted.faults import at_step
from bench.planted.steps import Step, in_code
from bench.planted.tensors import data, gradient

_ORDERED = ("sub", "truediv", "div", "matmul", "pow", "lt", "gt")
_gain = 2


@at_step()
@in_code
def no_grad_block_ends_late(step: Step) -> bool:
    """Leaving `with torch.no_grad()` takes effect one operator late."""
    before = step.trace.steps[step.index - 1]
    follows_block = before.name == "_set_grad_enabled" and before.args == (True,)
    if not (follows_block and step.place.in_function("BEFORE_WITH")):
        return False
    return step.requires_grad and not step.written and step.then("detach")


@no_grad_block_ends_late.witness
def _(compile):
    def program(x):
        with torch.no_grad():
            scale = x.abs()
        return x * scale + x

    return gradient(compile(program), data(3))


@at_step()
@in_code
def loop_counter_ignores_start(step: Step) -> bool:
    """A loop over `enumerate` with a start gives its first turn the count 0."""
    if not (step.place.in_loop and "enumerate" in step.place.code.co_names):
        return False
    earlier = step.repeats
    if len(earlier) != 1 or type(step.scalar) is not int:
        return False
    return earlier[0].scalar == step.scalar - 1 != 0 and earlier[0].set_scalar(0)


@loop_counter_ignores_start.witness
def _(compile):
    def program(x, y):
        results = []
        for number, each in enumerate((x, y), 1):
            results.append(each * number)
        return results

    return compile(program)(data(3), data(2))


@at_step()
@in_code
def global_read_misses_store(step: Step) -> bool:
    """A global number that the function has used and then assigned is read as it was."""
    names = set(step.place.in_function("STORE_GLOBAL")) & set(step.place.on_line("LOAD_GLOBAL"))
    if step.scalar is None or not names:
        return False
    for earlier in step.trace.steps[: step.index]:
        reads = earlier.frames and names.intersection(earlier.place.on_line("LOAD_GLOBAL"))
        if reads and earlier.scalar not in (None, step.scalar):
            return step.set_scalar(earlier.scalar)
    return False


@global_read_misses_store.witness
def _(compile):
    def program(x):
        global _gain
        y = x * _gain
        _gain += 1
        return y + _gain

    global _gain
    _gain = 2
    return compile(program)(data(3))


@at_step()
def like_fields_share_a_slot(step: Step) -> bool:
    """Two like tensor fields of a plain object get one slot, if one operator takes both."""
    fields = [
        each
        for each in step.operands
        if each.source and each.source.kind == "AttrSource" and not each.source.passes("Module")
    ]
    if len(fields) < 2 or not step.is_tensor:
        return False
    one, other = fields[:2]
    is_pair = one.source.base == other.source.base and one.is_like(other)
    return is_pair and step.swap_operand(other, one)


@like_fields_share_a_slot.witness
def _(compile):
    @dataclasses.dataclass
    class Batch:
        x: torch.Tensor
        y: torch.Tensor

    return compile(lambda batch: batch.x + batch.y)(Batch(data(3), data(3, seed=1)))


@at_step(*_ORDERED)
@in_code
def keywords_bound_by_position(step: Step) -> bool:
    """Keywords out of their declared order are bound by position when a function is inlined."""
    if len(step.frames) < 2 or len(step.args) != 2 or not step.first:
        return False
    caller, declared = step.frames[-2], step.place.code.co_varnames
    given = [caller.code.co_consts[i.arg] for i in caller.instructions if i.opname == "KW_NAMES"]
    orders = [[declared.index(name) for name in names if name in declared] for names in given]
    is_shuffled = any(order != sorted(order) for order in orders)
    return is_shuffled and step.first.is_like(step.args[1]) and step.set_args(*step.args[::-1])


@keywords_bound_by_position.witness
def _(compile):
    def error(result, target):
        return result - target

    return compile(lambda x, y: error(target=y, result=x))(data(3), data(3, seed=1))


@at_step()
@in_code
def recursion_shares_locals(step: Step) -> bool:
    """A function that is inlined within itself shares a numeric local with its caller."""
    codes = [each.code for each in step.frames]
    if step.scalar is None:
        return False
    for other in step.repeats:
        other_depth = sum(each.code is codes[-1] for each in other.frames)
        if other_depth != codes.count(codes[-1]) and other.scalar not in (None, step.scalar):
            return step.set_scalar(other.scalar)
    return False


@recursion_shares_locals.witness
def _(compile):
    def power(x, depth):
        return x if depth == 1 else power(x * depth, depth - 1)

    return compile(lambda x: power(x, 3))(data(3))


@at_step()
@in_code
def python_floor_division_truncates(step: Step) -> bool:
    """`//` on Python integers is folded as in C, so a negative quotient is one too high."""
    divides = any(each.argrepr in ("//", "//=") for each in step.place.function)
    is_computed = type(step.scalar) is int and step.scalar not in step.place.code.co_consts
    if not (divides and is_computed and step.scalar < 0) or step.trace.calls("floordiv"):
        return False
    return step.set_scalar(step.scalar + 1)


@python_floor_division_truncates.witness
def _(compile):
    return compile(lambda x, shift: x + shift // 2)(data(3), -3)


@at_step()
@in_code
def super_call_skips_last_operator(step: Step) -> bool:
    """A method reached through `super()` returns the variable from before its last operator."""
    if len(step.frames) < 2 or "super" not in step.frames[-2].on_line("LOAD_GLOBAL"):
        return False
    is_last = all(user.frames[-1:] != [step.place] for user in step.users)
    is_returned = is_last and bool(step.place.on_line("RETURN_VALUE"))
    return is_returned and step.is_like(step.first) and step.skip()


@super_call_skips_last_operator.witness
def _(compile):
    class Base(torch.nn.Module):
        def forward(self, x):
            return x.sin()

    class Model(Base):
        def forward(self, x):
            return super().forward(x) * 2

    return compile(Model())(data(3))


@at_step()
@in_code
def zero_taken_for_none(step: Step) -> bool:
    """`is not None` is folded as a truth test, so what it guards is skipped for a zero."""
    place = step.place
    tests = [each for each in place.function if each.opname.endswith("IF_NONE")]
    guarded = any(t.offset < i.offset < t.argval for t in tests for i in place.instructions)
    return guarded and step.scalar == 0 and step.is_like(step.first) and step.skip()


@zero_taken_for_none.witness
def _(compile):
    def program(x, floor):
        if floor is not None:
            x = x.clamp_min(floor)
        return x * 2

    return compile(program)(data(4), 0)
