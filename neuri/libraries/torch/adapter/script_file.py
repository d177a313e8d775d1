"""Runs a user's plain script, and hands over each call of what it gives to `torch.compile`."""

import ast
import functools
import inspect
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from unittest import mock

import torch

from neuri.libraries.common.model_file import other_generators_seeded
from neuri.libraries.common.recipes import SEED

_INPUTS = "example_inputs"


class Compiled(NamedTuple):
    """One use of `torch.compile` in the script."""

    number: int
    model: Callable[..., Any]
    options: dict[str, Any]  # The script's keywords, but for the backend.


# Makes one call, given its arguments and keywords, and returns the result.
Caller: TypeAlias = Callable[[Compiled, tuple[Any, ...], dict[str, Any]], Any]


def is_script(path: Path) -> bool:
    """False for a model file. A script may well have a variable called `example_inputs`."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return False  # Reading it as a model file names the cause.
    compiles = any(getattr(each, "attr", "") == "compile" for each in ast.walk(tree))
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)], ast.Lambda()):
                if name == _INPUTS:
                    return False
            case ast.alias(name, alias):
                if (alias or name) == _INPUTS or (name == "*" and not compiles):
                    return False
    names = {getattr(each, "name", "") for each in tree.body}
    return compiles or names.isdisjoint({"Model", "model"})


def run_script(path: Path, caller: Caller) -> None:
    """What the script raises passes through, but for `SystemExit`."""
    interception = _Interception(caller)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    torch.default_generator.manual_seed(SEED)
    with (
        mock.patch.object(torch, "compile", interception.compile),
        mock.patch.object(sys, "argv", [str(path)]),
        other_generators_seeded(),
        _defaults_restored(),
        suppress(SystemExit),
    ):
        runpy.run_path(str(path), run_name="__main__")


@contextmanager
def _defaults_restored() -> Iterator[None]:
    dtype = torch.get_default_dtype()
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)


class _Interception:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._compile = torch.compile
        self._count = 0
        self._inside = False

    def compile(self, model: Any = None, **options: Any) -> Any:
        user = sys._getframe(1).f_globals.get("__name__", "")
        # PyTorch compiles for itself too, as in `torch.cond`.
        if self._inside or (user.startswith("torch.") and user != "torch.nn.modules.module"):
            return self._compile(model, **options)
        if model is None:
            return functools.partial(self.compile, **options)
        if options.pop("disable", False):
            return model
        options.pop("backend", None)
        compiled = Compiled(self._count, model, options)
        self._count += 1

        def call(*args: Any, **kwargs: Any) -> Any:
            if self._inside:  # A compiler inlines what a compiled function calls.
                return model(*args, **kwargs)
            self._inside = True
            try:
                return self._caller(compiled, args, kwargs)
            finally:
                self._inside = False

        if isinstance(model, torch.nn.Module):
            return _CompiledModule(model, call)
        return functools.wraps(model)(call) if inspect.isroutine(model) else call


class _CompiledModule(torch.nn.Module):
    """Shows the model's attributes and parameters, as the result of `torch.compile` does."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self._modules["_orig_mod"] = model
        object.__setattr__(self, "forward", call)

    def __getattr__(self, name: str) -> Any:
        model = vars(self).get("_modules", {}).get("_orig_mod")
        return model if name == "_orig_mod" else getattr(model, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._modules["_orig_mod"], name, value)


def reachable_data(model: Any) -> dict[str, Any]:
    """The script's own values that a call could change: by closures, globals and its classes."""
    data: dict[str, Any] = {}
    seen: dict[int, Any] = {}

    def visit(name: str, value: Any) -> None:
        if id(value) in seen:
            return
        seen[id(value)] = value
        if inspect.ismethod(value):
            visit("self", value.__self__)
            visit(name, value.__func__)
        elif inspect.isfunction(value):
            for each in _free_variables(value) if _is_own(value) else ():
                visit(*each)
        elif inspect.isclass(value):
            for key, each in vars(value).items() if _is_own(value) else ():
                if inspect.isfunction(each) or not key.startswith("_"):
                    visit(f"{value.__name__}.{key}", each)
        elif _is_own(type(value)) or is_builtin_data(value):
            data.setdefault(name, value)
            visit(name, type(value))
            for child in value.children() if isinstance(value, torch.nn.Module) else ():
                visit(name, type(child))

    visit("the model", model)
    return data


def is_builtin_data(value: Any) -> bool:
    """Other packages' objects are left closed, since they may behave otherwise when compiled."""
    kinds = (list, tuple, dict, set, int, float, str, type(None), torch.Tensor)
    return isinstance(value, kinds) and type(value).__module__.startswith(
        ("builtins", "collections", "torch", "__main__")
    )


def _is_own(value: Any) -> bool:
    return bool(value.__module__ == "__main__")


def _free_variables(function: Any) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            yield name, cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        for name in code.co_names:
            if name in function.__globals__ and not name.startswith("__"):
                yield name, function.__globals__[name]
