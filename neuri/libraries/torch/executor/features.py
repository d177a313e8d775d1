"""Which of a target's variants can tell something about a case."""

import math
import re
from functools import cached_property
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from neuri.graph.program import Node, Ref, TensorType
from neuri.graph.uses import inputs_of
from neuri.libraries.torch.adapter import arrays, kinds
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.audit.aten import Call
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import Setup, observe, state_of
from neuri.libraries.torch.inductor import compat
from neuri.libraries.torch.stages import plan
from neuri.runtimes import onnx
from neuri.stages.observation import Observation, Place, Role
from neuri.stages.target import PRECISION

# Their meaning depends on where elements lie in memory, or on how many bits they have.
_SEES_STRIDES = re.compile(r"as_strided|resize|stride$|is_contiguous|storage|set_$|data_ptr")
_SEES_PRECISION = re.compile(
    r"nan_to_num|nextafter|frexp|pinv|matrix_rank|lstsq|rms_?norm|cond$|lowrank|quantize|"
    r"element_size|ldexp|hash",
    re.IGNORECASE,
)
_FROM_DATA = re.compile(r"^((new_|as_)?tensor|asarray|from_numpy)$")
_SPLITS_OR_JOINS = re.compile(r"^(split|chunk|unbind|cat|concat|stack|einsum)")
_MULTIPLIES_MATRICES = re.compile(r"^((add)?mm|matmul|__matmul__|linear)$", re.IGNORECASE)
_UNSAFE = re.compile(r"^unsafe_(chunk|split)")
_WRITES = re.compile(r"[^_]_$|^__i(?!nvert|nt|ndex|ter)\w+__$|^__setitem__$|^out=$")
_ONNX_DTYPES = onnx.DTYPES | {"complex64", "complex128"}


def _is_built_late(node: Node) -> bool:
    """A layer whose state is made during a call, which each target handles in its own way."""
    given = [*node.layer.args, *node.layer.kwargs.values()] if node.layer else []
    return "Lazy" in node.api or any(isinstance(each, Ref) for each in given)


def _fills_a_template(product: TensorType) -> bool:
    return product.dtype in ("float32", "bfloat16", "float16") and math.prod(product.shape) > 1


def _first_outputs(run: Observation) -> list[bytes]:
    return [each.data.tobytes() for at, each in run.values.items() if at[:2] == (0, Role.OUTPUT)]


class _Survey(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.add(getattr(function, "__name__", ""))
        if kwargs and (kwargs.get("out") is not None or kwargs.get("inplace")):
            self.names.add("out=")
        return function(*args, **(kwargs or {}))


class _TrainingNorms(TorchDispatchMode):
    """The ONNX exporter takes running statistics, where there are any, whatever it is told."""

    seen = False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "batch_norm" in operator.name():
            call = Call(operator, args, kwargs or {})
            self.seen |= bool(call["training"]) and call["running_mean"] is not None
        return operator(*args, **(kwargs or {}))


class Features:
    def __init__(self, case: LoadedCase) -> None:
        self._case = case

    def suit(self, stage: str, variant: str) -> bool:
        case = self._case
        # A trace or an export is specialised to the shapes that it saw.
        one_shape = len({step.inputs for step in case.steps}) == 1
        if case.program and any(map(_is_built_late, case.program.nodes)):
            return False
        if self._calls(_UNSAFE) and self._calls(_WRITES):
            return False  # These hide that they return views, and forbid such writes.
        modes = {mode.name for mode in case.program.modes} if case.program else set()
        if modes and stage in ("torchscript", *onnx.STAGES):
            return False
        if modes & kinds.TRANSFORMS and not plan.is_compiled(stage):
            return False
        if variant in compat.VARIANTS and not compat.VARIANTS[variant].available:
            return False
        if stage in onnx.STAGES:
            return self._fits_onnx and (variant != "dynamic" or self._has_free_axes)
        match variant:
            case "contiguous":
                return self._strided and not (self._calls(_SEES_STRIDES) or self._calls(_WRITES))
            case "out-of-place":
                # Autograd does not see a write by `out=`, and does see one by `copy_`.
                # And some wrappers lose their `out=` on the way to a mode.
                unseen = "out=" in self._names and (case.backward or "out=" not in self._surveyed)
                return self._calls(_WRITES) and not (self._calls(_SEES_STRIDES) or unseen)
            case "dynamic":
                return self._has_free_axes and (stage != "export" or one_shape)
            case "freezing":
                return bool(state_of(self._model)) and self._can_freeze
            case "max-autotune":
                return self._applies_a_matrix and self.suit(stage, "freezing")
            case "split-cat":
                return self._calls(_SPLITS_OR_JOINS)
            case "parallel":
                return self._has_free_axes
            case "planned":  # It pools the buffers between kernels, in inference.
                return not case.backward and len(self._names) > 2
            case "optimized":
                return one_shape and self._can_trace and self._can_freeze
            case "decomposed":  # It writes to buffers last, after autograd has saved them.
                return one_shape and not case.backward
            case "trace":
                return one_shape and self._can_trace
            case _ if variant == PRECISION:
                # A conversion that has become a no-op no longer shields its input from a write.
                return not (self._calls(_SEES_PRECISION) or self._calls(_WRITES))
        return stage != "export" or one_shape

    def _calls(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self._names))

    @cached_property
    def _applies_a_matrix(self) -> bool:
        """The C++ templates take a product whose last operand is a weight, of at most 32 bits."""
        if (program := self._case.program) is None:
            return self._calls(_MULTIPLIES_MATRICES)
        matrices = {
            index
            for index, each in enumerate(program.sources)
            if each.role == "weight" and len(each.type.shape) == 2
        }
        return any(
            (node.layer or not matrices.isdisjoint(inputs_of(node)[1:]))
            and all(each is None or _fills_a_template(each) for each in node.outputs)
            for node in program.nodes
            if _MULTIPLIES_MATRICES.search(node.api.rpartition(".")[2])
        )

    @cached_property
    def _names(self) -> set[str]:
        if program := self._case.program:
            names = {node.api.rpartition(".")[2] for node in program.nodes}
            keywords = [
                {**node.kwargs, **(node.layer.kwargs if node.layer else {})}
                for node in program.nodes
            ]
            writes = any(each.get("out") is not None or each.get("inplace") for each in keywords)
            return names | ({"out="} if writes else set())
        return self._surveyed

    @cached_property
    def _surveyed(self) -> set[str]:
        survey = _Survey()
        observe(self._case, Setup(context=lambda: survey))
        return survey.names

    @cached_property
    def _model(self) -> torch.nn.Module:
        return self._case.model()

    @cached_property
    def _tensors(self) -> list[torch.Tensor]:
        return tensors_of(self._case.steps[0].inputs()) + state_of(self._model)

    @cached_property
    def _strided(self) -> bool:
        return any(arrays.is_plain(each) and not each.is_contiguous() for each in self._tensors)

    @cached_property
    def _has_free_axes(self) -> bool:
        return any(each.numel() > 1 for each in tensors_of(self._case.steps[0].inputs()))

    @cached_property
    def _fits_onnx(self) -> bool:
        """An export is for inference, has no strides, and takes only some dtypes from NumPy."""
        run = observe(self._case, Setup())
        norms = _TrainingNorms()
        inference = observe(self._case, Setup(lambda model: model.eval(), context=lambda: norms))
        return (
            isinstance(run, Observation)
            and isinstance(inference, Observation)
            and not norms.seen
            and _first_outputs(run) == _first_outputs(inference)
            and all(value.dtype in _ONNX_DTYPES for value in run.values.values())
            and all(map(arrays.is_plain, self._tensors))
            and not (self._strided and self._calls(_SEES_STRIDES))
        )

    @cached_property
    def _can_trace(self) -> bool:
        """The tracer warns that all calls share what `torch.tensor` made, so a write would last."""
        program = self._case.program
        constants = program and any(source.role == "const" for source in program.sources)
        return not ((constants or self._calls(_FROM_DATA)) and self._calls(_WRITES))

    @cached_property
    def _can_freeze(self) -> bool:
        """Freezing is for inference, by a model whose state stays as it is."""
        forward = getattr(type(self._model).forward, "__code__", None)
        if self._case.backward or (forward and "training" in forward.co_names):
            return False
        if any(map(torch.nn.parameter.is_lazy, state_of(self._model))):
            return False
        run = observe(self._case, Setup())
        return isinstance(run, Observation) and all(
            arrays.to_array(tensor).tobytes() == value.data.tobytes()
            for number, tensor in enumerate(state_of(self._model))
            if (value := run.values.get(Place(0, Role.STATE, number)))
        )
