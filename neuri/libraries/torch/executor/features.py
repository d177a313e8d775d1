"""Facts about a case, from which a stage tells the variants that suit it."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._python_dispatch import TorchDispatchMode

from neuri.graph.program import Node, Ref
from neuri.libraries.common.executor import Setup
from neuri.libraries.torch.adapter import arrays, kinds
from neuri.libraries.torch.adapter.helpers import is_inexact
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.audit.aten import Call
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import observe, state_of
from neuri.stages.observation import Observation, Place, Role, Run

# The results of these operators depend on where elements lie in memory.
_SEES_STRIDES = r"as_strided|resize|stride$|is_contiguous|storage|set_$|data_ptr"
_WRITES = r"[^_]_$|^__i(?!nvert|nt|ndex|ter)\w+__$|^__setitem__$|^out=$"


def _is_built_late(node: Node) -> bool:
    """A layer whose state is made during a call, which each target handles in its own way."""
    given = [*node.layer.args, *node.layer.kwargs.values()] if node.layer else []
    return "Lazy" in node.api or any(isinstance(each, Ref) for each in given)


def _first_outputs(run: Observation) -> list[bytes]:
    return [each.data.tobytes() for at, each in run.values.items() if at[:2] == (0, Role.OUTPUT)]


def _same_outputs(first: Run, second: Run) -> bool:
    if not (isinstance(first, Observation) and isinstance(second, Observation)):
        return False
    ours, theirs = (
        [each.data.tobytes() for at, each in run.values.items() if at.role is Role.OUTPUT]
        for run in (first, second)
    )
    return ours == theirs


class _Survey(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.add(getattr(function, "__name__", ""))
        if kwargs and (kwargs.get("out") is not None or kwargs.get("inplace")):
            self.names.add("out=")
        return function(*args, **(kwargs or {}))


class _Overloads(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[Any] = set()
        self.casts: set[torch.dtype] = set()

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        self.seen.add(operator)
        if operator is torch.ops.aten._to_copy.default:
            self.casts |= {kwargs.get("dtype")} - {None, args[0].dtype}
        return operator(*args, **kwargs)


class _TrainingNorms(TorchDispatchMode):
    """Notes a batch norm that has running statistics, and is told to use the batch's."""

    seen = False

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if "batch_norm" in operator.name():
            call = Call(operator, args, kwargs or {})
            self.seen |= bool(call["training"]) and call["running_mean"] is not None
        return operator(*args, **(kwargs or {}))


class Features:
    """Each is worked out when it is first asked for, since some take a run of the model."""

    def __init__(self, case: LoadedCase) -> None:
        self.case = case
        # The names of the graph's `under` lines.
        self.modes = {mode.name for mode in case.program.modes} if case.program else set()
        # All calls have equal inputs. A trace or an export is specialised to their shapes, and to
        # any value that reaches Python.
        self.one_shape = len({call.inputs for call in case.calls}) == 1

    def calls(self, pattern: str) -> bool:
        """Whether the regular expression is found in one of the `names`."""
        return any(re.search(pattern, name) for name in self.names)

    @cached_property
    def is_comparable(self) -> bool:
        """If not, two right runs of it may differ, whatever the target."""
        if self.case.program and any(map(_is_built_late, self.case.program.nodes)):
            return False
        if "out=" in self.names and "empty" in self.names:
            return False  # That calls no kernel, so the audit cannot see what it leaves undefined.
        # These operators hide that they return views, and forbid writes to them.
        return not (self.calls(r"^unsafe_(chunk|split)") and self.writes)

    @cached_property
    def is_ordinary(self) -> bool:
        """Whether it has no mode but control flow, and no layout that cannot be widened."""
        program = self.case.program
        return not program or (kinds.is_comparable(program) and not self.modes & kinds.TRANSFORMS)

    @cached_property
    def writes(self) -> bool:
        return self.calls(_WRITES)

    @property
    def may_write_through_view(self) -> bool:
        return self.writes and self.operators > 1

    @cached_property
    def sees_strides(self) -> bool:
        return self.calls(_SEES_STRIDES)

    @cached_property
    def has_state(self) -> bool:
        return bool(state_of(self._model))

    @cached_property
    def names(self) -> set[str]:
        """The last part of each operator's name, and `out=` if a keyword asks for a write."""
        if program := self.case.nodes:
            names = {node.api.rpartition(".")[2] for node in program.nodes}
            keywords = [
                {**node.kwargs, **(node.layer.kwargs if node.layer else {})}
                for node in program.nodes
            ]
            writes = any(each.get("out") is not None or each.get("inplace") for each in keywords)
            return names | ({"out="} if writes else set())
        return self.surveyed

    @cached_property
    def surveyed(self) -> set[str]:
        """The `names` as a function mode sees them in a run."""
        survey = _Survey()
        observe(self.case, Setup(context=lambda: survey))
        return survey.names

    @cached_property
    def _overloads(self) -> _Overloads:
        survey, first = _Overloads(), self.case.calls[0]._replace(backward=False, rate=None)
        observe(replace(self.case, calls=[first]), Setup(context=lambda: survey))
        return survey

    @property
    def overloads(self) -> set[str]:
        """The ATen overloads of the first call's forward pass, such as `aten::view.dtype`."""
        return {each.name() for each in self._overloads.seen}

    @cached_property
    def kernels(self) -> set[Any]:
        """Those of them that make new tensors."""
        return {x for x in self._overloads.seen if not (x.is_view or x._schema.is_mutable)}

    @property
    def only_casts(self) -> bool:
        """Whether all that it does is to convert to some other dtype than float32."""
        return len(self.kernels) == 1 and bool(self._overloads.casts - {torch.float32})

    @cached_property
    def optimizer_options(self) -> set[str]:
        """The names of the options of the optimisers that it steps."""
        options: set[str] = set()
        if not self.case.nodes or "optimizer" in self.modes:
            hook = register_optimizer_step_pre_hook(lambda each, *_: options.update(each.defaults))
            with hook:
                observe(replace(self.case, calls=self.case.calls[:1]), Setup())
        return options

    @cached_property
    def calls_inner_operators(self) -> bool:
        """Whether a graph calls ATen directly, which leaves many checks to its callers."""
        nodes = self.case.program.nodes if self.case.program else ()
        return any(node.api.startswith("torch.ops.aten.") for node in nodes)

    @cached_property
    def layers(self) -> list[torch.nn.Module]:
        return list(self._model.modules())

    @cached_property
    def has_own_results(self) -> bool:
        """Whether a call's result may give way to another tensor with the same values."""
        return self.is_ordinary and not (self.sees_strides or self.hides_out) and self.is_plain

    @cached_property
    def hides_out(self) -> bool:
        """Some of torch's wrappers drop their `out=` before a function mode sees the call."""
        return "out=" in self.names and "out=" not in self.surveyed

    @cached_property
    def _model(self) -> torch.nn.Module:
        return self.case.model()

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        return self._inputs + state_of(self._model)

    @cached_property
    def _inputs(self) -> list[torch.Tensor]:
        return tensors_of(self.case.inputs())

    @cached_property
    def strided(self) -> bool:
        return any(arrays.is_plain(each) and not each.is_contiguous() for each in self.tensors)

    @cached_property
    def has_free_axes(self) -> bool:
        """Whether dynamic shapes change anything. Extents of 0 and 1 always stay fixed."""
        return any(each.numel() > 1 for each in self._inputs)

    @cached_property
    def has_inexact_inputs(self) -> bool:
        return any(map(is_inexact, self._inputs))

    @cached_property
    def has_nested_inputs(self) -> bool:
        return any(each.is_nested for each in self._inputs)

    @cached_property
    def operators(self) -> int:
        """How many calls a graph has, or how many different functions a model file calls."""
        return len(self.case.nodes.nodes if self.case.nodes else self.names)

    @cached_property
    def is_plain(self) -> bool:
        """Whether its inputs and weights are all dense, and none is nested or quantised."""
        return all(map(arrays.is_plain, self.tensors))

    @cached_property
    def run(self) -> Run:
        return observe(self.case, Setup())

    @cached_property
    def one_trace(self) -> bool:
        """Whether one trace or export serves every call. It fixes shapes and Python's values."""
        has_contexts = any(call.contexts for call in self.case.calls)
        return self.one_shape and not has_contexts and not self.keeps_python_state

    @cached_property
    def keeps_python_state(self) -> bool:
        """Whether a model that has run differs from a new one that is given its tensors."""
        if self.case.keeps_state:
            return True
        if self.case.program or not _same_outputs(self.run, observe(self.case, Setup())):
            return False
        used = self.case.model()
        observe(replace(self.case, make_model=lambda: used), Setup())
        if any(map(torch.nn.parameter.is_lazy, state_of(used))):
            return False
        state = [each.detach().clone() for each in state_of(used)]
        again = observe(replace(self.case, make_model=lambda: used), Setup())

        def given_state(model: torch.nn.Module) -> torch.nn.Module:
            for tensor, values in zip(state_of(model), state, strict=True):
                tensor.data = values
            return model

        anew = observe(self.case, Setup(given_state))
        return isinstance(anew, Observation) and not _same_outputs(again, anew)

    @cached_property
    def same_in_inference(self) -> bool:
        """Whether `eval()` leaves its results alone, and turns off all use of batch statistics."""
        norms = _TrainingNorms()
        inference = observe(self.case, Setup(lambda model: model.eval(), context=lambda: norms))
        return (
            isinstance(self.run, Observation)
            and isinstance(inference, Observation)
            and not norms.seen
            and _first_outputs(self.run) == _first_outputs(inference)
        )

    @cached_property
    def can_freeze(self) -> bool:
        """Freezing is for inference, by a model whose state stays as it is."""
        forward = getattr(type(self._model).forward, "__code__", None)
        if self.case.backward or (forward and "training" in forward.co_names):
            return False
        if any(map(torch.nn.parameter.is_lazy, state_of(self._model))):
            return False
        return isinstance(self.run, Observation) and all(
            arrays.to_array(tensor).tobytes() == value.data.tobytes()
            for number, tensor in enumerate(state_of(self._model))
            if (value := self.run.values.get(Place(0, Role.STATE, number)))
        )
