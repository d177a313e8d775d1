"""Dynamo's graph and what it recorded of the Python code, as plain data that a fault can edit."""

import dis
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import CodeType
from typing import Any

import torch
from torch import fx
from torch._dynamo.symbolic_convert import InstructionTranslator

from bench.planted.tensors import is_number

_FRAME = re.compile(r'^  File "(.*)", line (\d+), in (.*)$', re.MULTILINE)
_AUGMENTED = re.compile(r"i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift)")


@dataclass(frozen=True)
class Place:
    """A line of a traced function."""

    code: CodeType
    line: int

    @cached_property
    def function(self) -> list[dis.Instruction]:
        return list(dis.get_instructions(self.code))

    @cached_property
    def instructions(self) -> list[dis.Instruction]:
        return [each for each in self.function if each.positions.lineno == self.line]

    def on_line(self, opname: str) -> list[Any]:
        """The arguments of the line's instructions whose names contain this."""
        return [each.argval for each in self.instructions if opname in each.opname]

    def in_function(self, opname: str) -> list[Any]:
        return [each.argval for each in self.function if opname in each.opname]

    @property
    def in_loop(self) -> bool:
        jumps = [each for each in self.function if "JUMP_BACKWARD" in each.opname]
        return any(j.argval <= i.offset <= j.offset for j in jumps for i in self.instructions)

    @property
    def in_try(self) -> bool:
        spans = dis.Bytecode(self.code).exception_entries
        return any(s.start <= i.offset < s.end for s in spans for i in self.instructions)


@dataclass(frozen=True)
class Source:
    """How Dynamo gets a value from the frame, such as `L['batch']['mask']`."""

    kind: str  # The name of Dynamo's class.
    text: str
    key: Any  # The attribute or index of the last link.
    base: "Source | None"

    @staticmethod
    def of(source: Any) -> "Source | None":
        if source is None:
            return None
        key = getattr(source, "member", getattr(source, "index", None))
        base = Source.of(getattr(source, "base", None))
        return Source(type(source).__name__, source.name, key, base)

    def passes(self, kind: str) -> bool:
        """Whether the name of any link's class contains this."""
        return kind in self.kind or bool(self.base and self.base.passes(kind))


class Step:
    """A node of Dynamo's graph. Its facts are those from before any edit."""

    def __init__(self, node: fx.Node, trace: "Trace", known: dict[fx.Node, "Step"]) -> None:
        self.node, self.trace, self.index = node, trace, len(known)
        self.is_input = node.op == "placeholder"
        self.name: str = "input" if self.is_input else getattr(node.target, "__name__", node.target)
        self.args, self.kwargs = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
        self.operands = [known[each] for each in node.all_input_nodes]
        self.users: list[Step] = []
        self.source = Source.of(getattr(node.meta.get("grapharg"), "source", None))
        frames = _FRAME.findall(node.meta.get("stack_trace") or "")
        # Outermost first.
        self.frames = [place for frame in frames if (place := trace.place(*frame))]

        value = node.meta.get("example_value")
        self.is_tensor = (
            isinstance(value, torch.Tensor)
            and value.layout == torch.strided
            and not value.is_nested
            and not torch._C._functorch.is_functorch_wrapped_tensor(value)
        )
        self.dtype = value.dtype if self.is_tensor else None
        # Symbolic numbers are kept as text, since comparing them would add guards.
        self.shape = tuple(map(_plain, value.shape)) if self.is_tensor else None
        self.strides = tuple(map(_plain, value.stride())) if self.is_tensor else None
        self.offset = _plain(value.storage_offset()) if self.is_tensor else None
        self.storage = value.untyped_storage()._cdata if self.is_tensor else None
        self.requires_grad = self.is_tensor and value.requires_grad

    @property
    def first(self) -> "Step | None":
        return self.args[0] if self.args and isinstance(self.args[0], Step) else None

    @property
    def place(self) -> Place:
        return self.frames[-1]

    @property
    def scalar(self) -> int | float | None:
        """The Python number in a step such as `x * 3`."""
        applies = self.is_tensor and len(self.args) == 2 and self.name != "getitem"
        numbers = [each for each in self.args if is_number(each)]
        keeps_shape = applies and any(each.shape == self.shape for each in self.operands)
        return numbers[0] if keeps_shape and numbers and _is_arithmetic(self.name) else None

    @cached_property
    def written(self) -> "Step | None":
        """The tensor whose elements this step changes."""
        in_place = (
            (self.name.endswith("_") and not self.name.endswith("__"))
            or self.name == "setitem"
            or _AUGMENTED.fullmatch(self.name)
            or self.kwargs.get("inplace")
        )
        target = self.kwargs.get("out") or (self.first if in_place else None)
        is_data = self.name not in _METADATA_WRITES and self.node.op != "placeholder"
        return target if is_data and isinstance(target, Step) and target.is_tensor else None

    @cached_property
    def base(self) -> "Step":
        """The first step that has this one's storage."""
        return next((each for each in self.trace.steps if each.shares(self)), self)

    @property
    def is_view(self) -> bool:
        return self.base is not self and not self.is_input and not self.written

    @property
    def repeats(self) -> list["Step"]:
        """The earlier steps that the same line made with the same operator."""
        earlier = self.trace.steps[: self.index]
        return [e for e in earlier if e.name == self.name and e.frames[-1:] == self.frames[-1:]]

    def shares(self, other: "Step") -> bool:
        return self.is_tensor and self.storage == other.storage

    def is_like(self, other: Any) -> bool:
        """Whether it is another tensor of the same shape and dtype."""
        if not (isinstance(other, Step) and other is not self and self.is_tensor):
            return False
        return (self.shape, self.dtype) == (other.shape, other.dtype)

    def is_used_after(self, other: "Step") -> bool:
        return any(user.index > other.index for user in self.users)

    # Each edit returns True, so that a hook can end with it.

    def set_args(self, *args: Any) -> bool:
        self.node.args = fx.node.map_aggregate(args, lambda a: a.node if isinstance(a, Step) else a)
        return True

    def set_scalar(self, number: float) -> bool:
        return self.set_args(*(number if is_number(each) else each for each in self.args))

    def swap_operand(self, old: "Step", new: "Step") -> bool:
        self.node.replace_input_with(old.node, new.node)
        return True

    def skip(self) -> bool:
        """The step does nothing, and gives its first argument."""
        self.node.op, self.node.target, self.node.kwargs = "call_function", _first, {}
        return True

    def then(self, method: str) -> bool:
        """The step's users get the result of this method of it."""
        graph = self.node.graph
        with graph.inserting_after(self.trace.inputs[-1].node if self.is_input else self.node):
            new = graph.call_method(method, (self.node,))
        self.node.replace_all_uses_with(new, lambda user: user is not new)
        return True

    def write_to_copy(self) -> bool:
        """The write changes a copy, so that no alias sees it."""
        with self.node.graph.inserting_before(self.node):
            copy = self.node.graph.call_method("clone", (self.written.node,))
        self.node.replace_input_with(self.written.node, copy)
        return True


class Trace:
    """It must be made while Dynamo is calling the backend."""

    def __init__(self, module: fx.GraphModule) -> None:
        output = InstructionTranslator.current_tx().output
        self.codes: list[CodeType] = list(output.traced_code)  # The frame's, then inlined ones.
        self.guarded = [Source.of(guard.originating_source) for guard in output.guards]
        self._places: dict[tuple[str, str, str], Place | None] = {}
        known: dict[fx.Node, Step] = {}
        for node in module.graph.nodes:
            known[node] = step = Step(node, self, known)
            for operand in step.operands:
                operand.users.append(step)
        self.steps = list(known.values())
        self.inputs = [each for each in self.steps if each.is_input]
        self.outputs = self.steps[-1].operands
        self.writes = [each for each in self.steps if each.written]

    def place(self, file: str, line: str, name: str) -> Place | None:
        if (file, line, name) not in self._places:
            codes = (c for c in self.codes if (c.co_filename, c.co_name) == (file, name))
            places = (Place(code, int(line)) for code in codes)
            self._places[file, line, name] = next((p for p in places if p.instructions), None)
        return self._places[file, line, name]

    def writes_to(self, step: Step) -> list[Step]:
        """Those that change its storage."""
        return [each for each in self.writes if each.written.shares(step)]

    def calls(self, *names: str) -> bool:
        return any(each.name in names for each in self.steps)


_METADATA_WRITES = frozenset(
    {"t_", "transpose_", "swapaxes_", "swapdims_", "squeeze_", "unsqueeze_", "as_strided_"}
    | {"resize_", "resize_as_", "set_", "detach_", "requires_grad_"}
)


def _is_arithmetic(name: str) -> bool:
    operators = "add|sub|mul|div|truediv|floordiv|mod|pow|lt|le|gt|ge|clamp_min|clamp_max|clamp"
    return bool(re.fullmatch(f"i?({operators})_?", name))


def _plain(number: Any) -> int | str:
    return number if isinstance(number, int) else str(number)


def _first(value: Any, *_: Any) -> Any:
    return value


def in_code(condition: Callable[[Step], Any]) -> Callable[[Step], Any]:
    """Limits a hook to the tensor operations that a known line made."""
    return lambda step: bool(step.frames) and not step.is_input and condition(step)
