"""Notices when a graph's code goes beyond what AutoGraph promises. It rests on internals.

AutoGraph *stages* a branch or a loop on a tensor: it traces each of its bodies once, whatever the
condition. Its documented limits follow from that, and most of them raise no error.
A program is unsupported if:

- a staged body changes a Python object, can reach an iterator, assigns a Python number or a whole
  container, or assigns a variable through a function that it calls;
- a staged statement raises while it is traced, as when a variable is undefined on one side;
- a Python side effect outlives the call, or the code turns a tensor into text;
- a function that AutoGraph did not convert needs a tensor's value or length.
"""

import builtins
import gc
import linecache
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any
from unittest import mock

import tensorflow as tf
from tensorflow.python.autograph.impl import api
from tensorflow.python.autograph.operators import (
    conditional_expressions,
    control_flow,
    logical,
    variables,
)
from tensorflow.python.autograph.pyct import loader

_FLAGS = ("break_", "continue_", "do_return")  # AutoGraph's own variables start with these.
_RESULT = "retval_"
_UNDEFINED = (variables.Undefined, variables.UndefinedReturnValue)
_OWN = "neuri_model"  # The start of the name of a graph's module, and of its file.
_SYMBOLIC = re.compile(r"(?i)symbolic ?(`?tf\.)?tensor")
_FOREIGN = ("tensorflow", "numpy", "neuri.")


class Limits:
    """Watches one trace. It only takes notes, since the code could catch an exception."""

    def __init__(self) -> None:
        self.passed: str | None = None  # The first limit that the code went beyond.
        self.unconverted: list[str] = []  # The functions that AutoGraph gave up on.

    @contextmanager
    def watching(self, model: Any) -> Iterator[None]:
        replaced: dict[tuple[Any, str], Callable[..., Any]] = {
            (control_flow, "_tf_if_stmt"): self._if,
            (control_flow, "_tf_while_stmt"): self._while,
            (conditional_expressions, "_tf_if_exp"): self._conditional,
            (logical, "_tf_lazy_and"): self._lazy,
            (logical, "_tf_lazy_or"): self._lazy,
            (tf.Tensor, "_disallow"): self._disallow,
            (tf.Tensor, "__str__"): self._text,
            (tf.Tensor, "__repr__"): self._text,
            (api, "_fall_back_unconverted"): self._fall_back,
        }
        before = _Objects(model)
        with ExitStack() as stack:
            for (owner, name), wrapper in replaced.items():
                stack.enter_context(_wrapped(owner, name, wrapper))
            stack.callback(sys.settrace, sys.gettrace())
            sys.settrace(self._unconverted_frame)
            yield
        if before.may_have_changed():
            self._note("a Python side effect that outlives the call")

    def _note(self, limit: str) -> None:
        self.passed = self.passed or limit

    def _if(self, stage: Any, test: Any, body: Any, orelse: Any, *state: Any) -> Any:
        get_state, set_state, names, results = state
        sides = (self._body(each, get_state, set_state, names[:results]) for each in (body, orelse))
        return self._staged(stage, test, *sides, *state)

    def _while(self, stage: Any, test: Any, body: Any, *state: Any) -> Any:
        get_state, set_state, names, _ = state
        self._check_values(names, get_state())
        body = self._body(body, get_state, set_state, names)
        return self._staged(stage, self._body(test), body, *state)

    def _conditional(self, stage: Any, test: Any, first: Any, second: Any, text: str) -> Any:
        def checked(side: Callable[[], Any]) -> Any:
            value = self._body(side)()
            self._check_values(["its value"], [value])
            return value

        return self._staged(stage, test, lambda: checked(first), lambda: checked(second), text)

    def _lazy(self, stage: Any, first: Any, second: Any) -> Any:
        return self._staged(stage, first, self._body(second))

    def _staged(self, stage: Any, *arguments: Any) -> Any:
        """The code may raise on the side not taken, or leave a variable undefined or retyped."""
        try:
            return stage(*arguments)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            self._note(f"an error in a branch or a loop on a tensor: {cause}")
            raise

    def _disallow(self, disallow: Any, tensor: Any, task: str) -> Any:
        self._note(f"{task[0].lower()}{task[1:]} in code that it has not converted")
        return disallow(tensor, task)

    def _unconverted_frame(self, frame: FrameType, event: str, argument: Any) -> Any:
        """A symbolic tensor has no `len` or `int` there, and the code may catch that error."""
        if event == "exception" and _SYMBOLIC.search(str(argument[1])):
            self._note("a symbolic tensor in code that it has not converted")
        return self._unconverted_frame if frame.f_code.co_filename.startswith(_OWN) else None

    def _text(self, text_of: Any, tensor: Any) -> Any:
        self._note("the text of a tensor, which has no values while it is traced")
        return text_of(tensor)

    def _fall_back(self, fall_back: Any, function: Any, *rest: Any) -> Any:
        self.unconverted.append(getattr(function, "__name__", ""))
        return fall_back(function, *rest)

    def _body(
        self,
        body: Callable[[], Any],
        get_state: Callable[[], Any] = tuple,
        set_state: Callable[[Any], None] = lambda _: None,
        names: Sequence[str] = (),
    ) -> Callable[[], Any]:
        """A staged body may change only the variables that AutoGraph passes through the graph."""

        def run() -> Any:
            first, before = get_state(), _Objects(body)
            result, last = body(), get_state()
            set_state(first)
            if before.may_have_changed():
                self._note("a Python side effect in a branch or a loop on a tensor")
            set_state(last)
            self._check_values(names, last)
            return result

        return run

    def _check_values(self, names: Sequence[str], values: Sequence[Any]) -> None:
        """A number would become a tensor, and a list a copy. Neither then acts as in Python."""
        for name, value in zip(names, values, strict=False):
            if not (name.startswith((*_FLAGS, "<internal")) or _is_staged(value, name == _RESULT)):
                self._note("a Python value that depends on a branch or a loop on a tensor")


def _is_staged(value: Any, is_result: bool) -> bool:
    if isinstance(value, tuple) or (is_result and isinstance(value, list)):
        return all(_is_staged(each, is_result) for each in value)
    is_absent = isinstance(value, _UNDEFINED) or (is_result and value is None)
    return is_absent or isinstance(value, tf.Tensor | tf.TensorArray)


class _Objects:
    """The Python objects that can be reached from one, each with those that it holds."""

    def __init__(self, root: Any) -> None:
        self._held: dict[int, tuple[Any, list[Any]]] = {}
        waiting = [root]
        while waiting:
            each = waiting.pop()
            if id(each) not in self._held and _may_change(each):
                self._held[id(each)] = each, _parts(each)
                waiting += self._held[id(each)][1]

    def may_have_changed(self) -> bool:
        """An iterator does not show how far it has gone."""
        return any(
            isinstance(each, Iterator) or [*map(id, _parts(each))] != [*map(id, parts)]
            for each, parts in self._held.values()
        )


def _may_change(value: Any) -> bool:
    """Whether the graph's code can change it, or what it holds."""
    if isinstance(value, ModuleType | CodeType) or value is vars(builtins):
        return False
    if isinstance(value, type):
        return value.__module__.startswith(_OWN)
    return isinstance(value, list | dict) or not type(value).__module__.startswith(_FOREIGN)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):  # AutoGraph's own closures lead on to the code's.
        names = [value.__globals__] if "Model" in value.__globals__ else []
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *names]
    if isinstance(value, dict):
        return [part for pair in value.items() if not _is_cache(pair[0]) for part in pair]
    if isinstance(value, list):
        return [*value]
    # Reading `__dict__` makes it, so that must come first.
    getattr(value, "__dict__", None)
    return gc.get_referents(value)


def _is_cache(key: Any) -> bool:
    """Python adds these to a class when it is first inspected or copied."""
    return isinstance(key, str) and key in ("__annotations__", "__slotnames__")


def _wrapped(owner: Any, name: str, wrapper: Callable[..., Any]) -> Any:
    """A context in which `wrapper` is called instead, with the original as its first argument."""
    original = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *args, **kw: wrapper(original, *args, **kw))


@contextmanager
def leaving_no_files() -> Iterator[None]:
    """AutoGraph deletes its generated modules at exit, which a worker never reaches."""

    def load(load_source: Any, source: str, delete_on_exit: bool) -> Any:
        with mock.patch.object(sys, "dont_write_bytecode", True):
            module, file = load_source(source, False)
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        os.unlink(file)
        return module, file

    with _wrapped(loader, "load_source", load):
        yield
