"""Takes out of `torch.compile` the work that affects neither its code nor its guards."""

import ctypes
import pkgutil
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any, TypeVar

import torch

from neuri.libraries.torch.inductor import compat

T = TypeVar("T")

# In pointers: just over 1 MB. CPython rounds that up to 2 MB, and keeps the rest for deeper frames.
_STACK_SLOTS = 140_000
# Each fake mode notes where it was made, for a message about mixing two modes.
_NO_STACKS = SimpleNamespace(**vars(traceback) | {"extract_stack": list})


@contextmanager
def removed() -> Iterator[None]:
    with ExitStack() as stack:
        for feature, name, replace in (
            # Dynamo times its guards for a log, and first writes 32 MB to flush the CPU's caches.
            (compat.GUARD_TIMING, compat.TIME_GUARDS, lambda _: lambda *_: 0.0),
            (compat.SETTINGS_LOG, compat.LOG_SETTINGS, lambda _: lambda: None),
            (compat.FRAME_HOOK, compat.COMPILE_FRAME, _without_frame_hook),
            (compat.FAKE_STACKS, compat.FAKE_TRACEBACK, lambda _: _NO_STACKS),
            (compat.LOG_STACKS, compat.CALLERS_STACK, lambda _: traceback.StackSummary),
            (compat.PHILOX, compat.RESET_PHILOX, _with_real_placeholders),
        ):
            if feature.available:
                stack.enter_context(compat.replaced(name, replace(compat.find(name))))
        yield


def _without_frame_hook(compile_frame: Callable[..., T]) -> Callable[..., T]:
    """Dynamo's hook does nothing during a compile, but while it is set CPython inlines no call."""
    api = ctypes.pythonapi
    interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", api))()
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(
        ("_PyInterpreterState_GetEvalFrameFunc", api)
    )
    put = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
        ("_PyInterpreterState_SetEvalFrameFunc", api)
    )

    def compile_plainly(*args: Any, **kwargs: Any) -> T:
        hook = get(interpreter)
        put(interpreter, api._PyEval_EvalFrameDefault)
        try:
            return compile_frame(*args, **kwargs)
        finally:
            put(interpreter, hook)

    return compile_plainly


def _with_real_placeholders(reset: Callable[[Any], None]) -> Callable[[Any], None]:
    """AOTAutograd makes a dozen empty fake tensors, which only a setting for GPUs would use."""
    modes_off = compat.find(compat.MODES_OFF)

    def reset_quickly(state: Any) -> None:
        if torch._functorch.config.functionalize_rng_ops:
            return reset(state)
        with modes_off():
            return reset(state)

    return reset_quickly


def read_settings_directly() -> None:
    """A compile reads thousands of settings, each through a failed look-up and three calls."""
    for table in compat.CONFIGS if compat.CONFIG_ENTRIES.available else ():
        kind = type(pkgutil.resolve_name(table.rpartition(".")[0]))  # Each module has its own.
        for name, entry in compat.find(table).items():
            if name.isidentifier() and _is_ordinary(entry):
                setattr(kind, name, property(_reader(entry, compat.find(compat.UNSET))))


def _is_ordinary(entry: Any) -> bool:
    unset = compat.find(compat.UNSET)
    return (
        isinstance(entry.user_override, ContextVar)
        and isinstance(entry.default, bool | int | float | str | None)
        and not (entry.alias or entry.justknob or entry.deprecated)
        and entry.env_value_force is entry.env_value_default is unset
    )


def _reader(entry: Any, unset: object) -> Callable[[object], Any]:
    override = entry.user_override.get

    def read(_: object) -> Any:
        if entry.hide:
            raise AttributeError  # The module's own `__getattr__` then gives the message.
        value = override()
        return entry.default if value is unset else value

    return read


def on_a_roomy_stack(function: Callable[[], T]) -> T:
    """CPython maps and unmaps 16 KB whenever a call crosses the end of its stack of frames."""
    return function()


on_a_roomy_stack.__code__ = on_a_roomy_stack.__code__.replace(co_stacksize=_STACK_SLOTS)
