"""Eager PyTorch, as the engine sees a library."""

import importlib
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

# The backward pass imports this on first use, which would cost every forked worker a second.
import torch.fx.experimental.symbolic_shapes
from torch import Tensor

from neuri.graph import Graph
from neuri.graph.outcome import Result
from neuri.graph.program import Node, Program, Source, TensorType
from neuri.libraries.common import recipes
from neuri.libraries.common.execution import (
    EagerBackend,
)
from neuri.libraries.torch.adapter import allowed, calls, custom, helpers, tensors
from neuri.libraries.torch.adapter.execution import TorchExecution
from neuri.libraries.torch.data import errors
from neuri.libraries.torch.importer.proof import import_model
from neuri.stages.errors import raise_if_ours

_RUNNERS = ("calls", "execution", "helpers", "tensors")
_OUR_MODULES = (__name__, *(f"{__package__}.adapter.{name}" for name in _RUNNERS))
_CONVERTERS = ("blocked", "uncoalesced", "quantised", "per_channel", "nested")
# Our functions that do nothing but hand the graph's arguments to the library.
_LIBRARY_CALLS = {"invoke", "build_layer", "bind", "_absent", *_CONVERTERS}


class TorchBackend(EagerBackend):
    def __init__(self, cache: tensors.TensorCache | None = None) -> None:
        torch.set_num_threads(1)
        warnings.simplefilter("ignore")
        for file in custom.files():
            torch.ops.load_library(file)
        self._cache = cache or tensors.TensorCache()

    def preload(self) -> None:
        # Operators written in Python, modes and layouts import these on first use.
        for name in ("_dynamo", "_decomp.decompositions_for_jvp", "nested._internal.ops"):
            importlib.import_module(f"torch.{name}")

    def is_documented(self, api: str) -> bool:
        if api.endswith("__") or api in allowed.PROPERTIES or api in custom.operators():
            return True
        # `torch.relu_` has no text of its own, and is described as `torch.nn.functional.relu`.
        name = api.rpartition(".")[2].removesuffix("_")
        twins = (getattr(home, name, None) for home in (torch, Tensor, torch.nn.functional))
        spellings = [calls.resolve(api), *filter(callable, twins)]
        return not api.startswith("torch.ops.") and any(each.__doc__ for each in spellings)

    def tensor(self, source: Source) -> Tensor:
        tensor = self._cache.dense(source)
        if source.layout:
            tensor = tensors.with_layout(tensor, source.layout)
        return tensor.requires_grad_() if recipes.wants_grad(source) else tensor

    def call(self, node: Node, values: Sequence[Any]) -> list[Tensor]:
        function = calls.resolve(node.api)
        args = calls.substitute(node.args, values)
        kwargs = node.kwargs and calls.substitute_keywords(node.kwargs, values)
        if node.layer:
            layer_args, layer_kwargs, state = calls.layer_arguments(node.layer, values)
            function = calls.build_layer(function, layer_args, layer_kwargs)
            calls.fit_layer(function, args, kwargs)
            calls.bind(function, state)
        return helpers.tensors(calls.invoke(function, args, kwargs))

    def describe(self, tensor: Tensor) -> TensorType | None:
        return tensors.describe(tensor)

    def classify(self, error: BaseException) -> Result:
        """Raises the error again if it is ours."""
        raise_if_ours(error, _OUR_MODULES, _LIBRARY_CALLS)
        return errors.EAGER.result(error)

    def execution(self, program: Program) -> TorchExecution:
        return TorchExecution(program, self._cache)

    def observed_types(self) -> list[list[TensorType | None]]:
        return [[each and tensors.tensor_type(*each) for each in node] for node in self._observed]

    def import_model(self, path: Path, folder: Path) -> tuple[Graph, list[str]]:
        return import_model(self, path, folder)
