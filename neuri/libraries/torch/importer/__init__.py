"""Records what a model does to its example inputs, as a graph that does the same."""

import os
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from neuri.graph import find_arrays_in
from neuri.graph.program import Call, Node, Program, Ref, Source
from neuri.graph.uses import renumbered
from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.common.recipes import SEED
from neuri.libraries.common.recording import Recording
from neuri.libraries.torch.adapter import allowed, helpers
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.adapter.tensors import describe
from neuri.libraries.torch.importer.values import (
    api_of,
    argument_of,
    memory,
    needed_keywords,
    source_of,
    with_labels,
)

__all__ = ["READS_VALUES", "Inexpressible", "record"]

READS_VALUES = "reads a tensor into Python"  # In a note of the recording.


def _methods(names: str) -> set[str]:
    return {f"torch.Tensor.{name}" for name in names.split()}


# These give a tensor's values to Python, so the recording may hold only for the example inputs.
_READS_VALUES = {"torch.equal", "torch.allclose", "torch.is_nonzero"} | _methods(
    "item tolist equal allclose is_nonzero __bool__ __int__ __float__ __complex__ __index__ "
    "__contains__"
)
# These return no tensor, yet let values or gradients be changed unseen.
_ESCAPES = _methods("numpy __array__ __dlpack__ backward register_hook")
_SYNONYMS = {
    "torch.Tensor.data": "torch.Tensor.detach",
    "torch.Tensor.type": "torch.Tensor.to",
    "torch.Tensor.cpu": "torch.Tensor.to",
}
_NOT_THE_USERS = (f"{Path(torch.__file__).parent}{os.sep}", f"{Path(__file__).parents[3]}{os.sep}")


def record(
    model: Callable[..., Any],
    inputs: Sequence[Any],
    folder: Path | None = None,
    backward: bool = False,
    around: AbstractContextManager[object] | None = None,
) -> Recording:
    """Calls the model once, which may change it and its inputs. What it raises passes through.

    Large values become arrays in `folder`, or literals if there is none. Raises Inexpressible.
    The context `around` is held during the call alone.
    """
    if folder is not None:
        find_arrays_in(folder)
    state = [*model.parameters(), *model.buffers()] if isinstance(model, torch.nn.Module) else []
    recorder = _Recorder({id(tensor) for tensor in state}, folder, backward)
    for tensor in tensors_of(inputs):
        recorder.add_source(tensor, "input")
    # Other weights are added on first use. These may be written before that, through an alias.
    state = [each for each in state if not torch.nn.parameter.is_lazy(each)]
    owners = Counter(map(memory, [*tensors_of(inputs), *state]))
    for tensor in state:
        if memory(tensor) and owners[memory(tensor)] > 1:
            recorder.add_source(tensor, "weight")
    torch.default_generator.manual_seed(SEED)
    try:
        with around or nullcontext(), recorder:
            returned = model(*inputs)
    finally:
        if recorder.bug:
            raise recorder.bug
    results = tensors_of(returned)
    return Recording(recorder.program(results), results, list(recorder.notes))


def _place() -> str:
    """The line of the user's code that is running."""
    frames = [f for f in traceback.extract_stack() if not f.filename.startswith(_NOT_THE_USERS)]
    return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "the model"


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


class _Recorder(TorchFunctionMode):
    """Sees each outermost call of the public API.

    Sources are found as the model runs, so source `n` has the number `~n` until `program` is made.
    """

    def __init__(self, weights: set[int], folder: Path | None, backward: bool) -> None:
        super().__init__()
        self.notes: dict[str, None] = {}
        self.bug: Exception | None = None
        self._weights = weights
        self._folder = folder
        self._backward = backward
        self._sources: list[Source] = []
        self._tensors: list[Tensor] = []  # That of each source.
        self._nodes: list[Node] = []
        self._outputs = 0
        # Holding each tensor keeps its id, and its memory's address, from being used again.
        self._known: dict[int, tuple[Tensor, Ref]] = {}
        self._memories: dict[int | None, Tensor] = {}
        self._sharing: list[tuple[Tensor, int]] = []  # Aliases that the graph makes independent.
        self._problem: str | None = None

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._problem:
            return function(*args, **kwargs)
        before = len(self._nodes), self._outputs
        with self._own_errors():
            api = api_of(function)
            given = tensors_of([args, kwargs])
            versions = [_version(tensor) for tensor in given]
            node: Node | Inexpressible
            try:  # Before the call, which may overwrite a source that is new to us.
                node = self._node(_SYNONYMS.get(api, api), args, needed_keywords(function, kwargs))
            except Inexpressible as error:
                node = error
        result = function(*args, **kwargs)
        with self._own_errors():
            outputs = helpers.tensors(result)
            wrote = versions != [_version(tensor) for tensor in given]
            if not (outputs or wrote or api in _ESCAPES or api.endswith("= ...")):
                # The call only reads, as size() does, so drop any detach that was added for it.
                del self._nodes[before[0] :]
                self._outputs = before[1]
                if api in _READS_VALUES:
                    self.notes[f"{_place()} {READS_VALUES}: the graph fixes its value"] = None
            elif isinstance(node, Node):
                self._add_node(node, outputs, given)
            else:  # Raised later, where the model cannot catch it.
                self._problem = f"{node} at {_place()}"
        return result

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """Remembers an error of the recorder, so that it is not reported as the model's."""
        try:
            yield
        except Exception as error:
            self.bug = error
            raise

    def _node(self, api: str, args: Any, kwargs: dict[str, Any]) -> Node:
        if api not in allowed.apis():
            raise Inexpressible(f"the call of {api}")
        if torch.is_autocast_enabled("cpu"):
            raise Inexpressible("autocast")
        if api == "torch.Tensor.to" and len(args) == 1 and not kwargs:
            args = (*args, "cpu")
        keywords = {key: argument_of(value, self._operand) for key, value in kwargs.items()}
        node = Node(api, argument_of(tuple(args), self._operand), keywords, ())
        if problem := allowed.node_refusal(node):
            raise Inexpressible(problem)
        return node

    def _add_node(self, node: Node, outputs: list[Tensor], given: list[Tensor]) -> None:
        self._nodes.append(node._replace(outputs=tuple(map(describe, outputs))))
        for tensor in outputs:
            # A write under no_grad went through a detached alias, which must not replace it.
            if not (_hidden_from_autograd(tensor) and any(tensor is each for each in given)):
                self._known[id(tensor)] = tensor, Ref(self._outputs)
                self._memories.setdefault(memory(tensor), tensor)
            self._outputs += 1

    def _operand(self, tensor: Tensor) -> Ref:
        reference = self._reference(tensor)
        if not _hidden_from_autograd(tensor):
            return reference
        self._nodes.append(Node("torch.Tensor.detach", (reference,), {}, (describe(tensor),)))
        self._outputs += 1
        return Ref(self._outputs - 1)

    def _reference(self, tensor: Tensor) -> Ref:
        custom = isinstance(tensor.grad_fn, torch.autograd.function.BackwardCFunction)
        if custom and self._backward:
            raise Inexpressible("the gradient of a torch.autograd.Function")
        if id(tensor) in self._known:
            return self._known[id(tensor)][1]
        if tensor.grad_fn is not None and not custom:
            raise Inexpressible("a tensor computed out of sight (by TorchScript or an extension)")
        return self.add_source(tensor, "weight" if id(tensor) in self._weights else "const")

    def add_source(self, tensor: Tensor, role: str) -> Ref:
        reference = Ref(~len(self._sources))
        self._sources.append(source_of(tensor, role, self._folder))
        self._known.setdefault(id(tensor), (tensor, reference))
        self._tensors.append(tensor)
        first = self._memories.setdefault(memory(tensor), tensor)
        has_lazy_bit = any(each.is_conj() or each.is_neg() for each in (first, tensor))
        gets_label = role != "const" and first.dtype == tensor.dtype and not has_lazy_bit
        if first is not tensor and memory(tensor) is not None and not gets_label:
            self._sharing += [(first, _version(first)), (tensor, _version(tensor))]
        return reference

    def program(self, results: list[Tensor]) -> Program:
        if self._problem:
            raise Inexpressible(self._problem)
        if any(_version(tensor) != version for tensor, version in self._sharing):
            raise Inexpressible("a write to memory that is shared across dtypes, or by a constant")
        if not results:
            raise Inexpressible("a model that returns no tensor")
        returns = [self._reference(tensor).index for tensor in results]
        count = len(self._sources)
        numbers = {~n: n for n in range(count)} | {n: count + n for n in range(self._outputs)}
        return Program(
            "torch",
            tuple(with_labels(self._sources, self._tensors)),
            tuple(renumbered(node, numbers) for node in self._nodes),
            tuple(numbers[number] for number in returns),
            (Call("backward" if self._backward else "forward"),),
        )


def _hidden_from_autograd(tensor: Tensor) -> bool:
    """A graph has no `no_grad` blocks, so inside one each operand is detached."""
    return bool(tensor.requires_grad and not torch.is_grad_enabled())
