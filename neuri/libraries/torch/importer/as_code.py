"""Imports a model file as a graph with code, which keeps the Python that a recording loses."""

import ast
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from neuri.code import tidy
from neuri.code.conversion import Frame, converted
from neuri.errors import FormatError, UserError
from neuri.graph import Graph, find_arrays_in
from neuri.graph.program import SCALAR, Call, Program, Source, TensorType
from neuri.libraries.common.arrays import Inexpressible, same_values
from neuri.libraries.common.recipes import SEED
from neuri.libraries.torch.adapter import allowed, emit
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.adapter.model_file import ModelFile
from neuri.libraries.torch.adapter.outline import outline
from neuri.libraries.torch.adapter.tensors import array_of
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.importer.values import source_of, with_labels

_SCALARS = {bool: "bool", int: "int64", float: "float64"}
_PROVING_CALLS = 3


def graph_with_code(path: Path, folder: Path | None, backward: bool, steps: int = 1) -> Graph:
    """Raises Inexpressible, which names what stands in the way."""
    if folder is not None:
        find_arrays_in(folder)
    file, case = ModelFile(path), loading.of_file(path, backward)
    inputs = _Inputs(folder)
    spelt = [*map(inputs.spelt, case.inputs())]
    spelt = [f"{key}={x}" for key, x in zip(file.keywords, spelt, strict=False)] or spelt
    is_module = isinstance(file.model(), torch.nn.Module)
    frame = Frame("torch.nn.Module", emit.SEED_STATEMENT, is_module, inputs.names, ", ".join(spelt))
    code = tidy.formatted(converted(path.read_bytes(), frame, allowed.code_vocabulary()))
    plan = (Call("backward" if backward else "forward"),) * steps
    try:
        graph = Graph(Program("torch", inputs.sources(), (), (), plan, code=code))
    except FormatError as error:
        raise Inexpressible(str(error)) from error
    if problem := allowed.refusal(graph.program()):
        raise Inexpressible(_with_its_line(problem, code))
    _prove(graph, case)
    return graph


class _Inputs:
    """Each tensor, and each number outside a container, becomes a source."""

    def __init__(self, folder: Path | None) -> None:
        self.names: list[str] = []
        self._values: list[Any] = []
        self._folder = folder

    def spelt(self, value: Any, is_nested: bool = False) -> str:
        if isinstance(value, Tensor) or (type(value) in _SCALARS and not is_nested):
            self.names.append(f"x{len(self.names)}")
            self._values.append(value)
            return self.names[-1]
        if type(value) in (list, tuple):
            parts = "".join(f"{self.spelt(each, True)}, " for each in value)
            return f"[{parts}]" if type(value) is list else f"({parts})"
        if type(value) is dict:
            pairs = (f"{self.spelt(k, True)}: {self.spelt(v, True)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if value is None or type(value) in (*_SCALARS, str, torch.dtype):
            return ast.unparse(ast.Constant(value)) if type(value) is float else repr(value)
        raise Inexpressible(f"an input of type {type(value).__name__}")

    def sources(self) -> tuple[Source, ...]:
        tensors = [each for each in self._values if isinstance(each, Tensor)]
        made = iter(with_labels([source_of(x, "input", self._folder) for x in tensors], tensors))
        return tuple(next(made) if isinstance(x, Tensor) else _scalar(x) for x in self._values)


def _scalar(value: float) -> Source:
    kind = TensorType(_SCALARS[type(value)], ())
    return Source("input", kind, Call("full", (value,)), layout=SCALAR)


def _with_its_line(problem: str, code: str) -> str:
    """The user has never seen the converted code, so a line's number would mean nothing."""
    if found := re.match(r"line (\d+) of the code: ([^;]*)", problem):
        return f"`{code.splitlines()[int(found[1]) - 1].strip()}`, as {found[2]}"
    return problem


def _prove(graph: Graph, original: loading.LoadedCase) -> None:
    try:
        expected = _results(original)
    except UserError:
        raise
    except Exception as error:
        raise Inexpressible(f"a model that raises {type(error).__name__}: {error}") from error
    try:
        actual = _results(loading.of_program(graph.program()))
    except Exception as error:
        said = f"{type(error).__name__}: {error}"
        raise Inexpressible(f"this file, which raises {said} once converted") from error
    if len(actual) != len(expected) or not all(map(same_values, actual, expected)):
        raise Inexpressible("this file, which computes other values once converted")


def _results(case: loading.LoadedCase) -> list[Any]:
    model, arrays = case.model(), list[Any]()
    for _ in range(_PROVING_CALLS):
        inputs = case.inputs()
        torch.default_generator.manual_seed(SEED)
        with torch.set_grad_enabled(case.backward):
            arrays += (dense_array(each).copy() for each in tensors_of(model(*inputs)))
    return arrays


def dense_array(tensor: Tensor) -> Any:
    return array_of(tensor.dequantize() if tensor.is_quantized else tensor.to_dense())


def has_scalars(inputs: Sequence[Any]) -> bool:
    return any(type(each) in _SCALARS for each in inputs)


def python_state(model: Callable[..., Any], names: Mapping[str, Any]) -> object:
    """A value that changes if a call changes the model's attributes or the file's globals."""
    values = [model] if isinstance(model, torch.nn.Module) else []
    if any(map(torch.nn.parameter.is_lazy, (x for each in values for x in each.parameters()))):
        values = []  # A lazy layer changes on its first call, which a recording follows.
    held: list[Any] = [*values]
    for name, each in names.items():
        is_own = getattr(each, "__module__", None) == names["__name__"]
        if inspect.isfunction(each) and is_own:
            held += [each.__defaults__, *inspect.getclosurevars(each).nonlocals.values()]
        elif inspect.isclass(each) and is_own:
            held += (x for key, x in vars(each).items() if not key.startswith("__"))
        elif not name.startswith("__"):
            held.append(each)
    text, numbers = outline(held)
    return text, [id(each) if isinstance(each, Tensor) else repr(each) for each in numbers]
