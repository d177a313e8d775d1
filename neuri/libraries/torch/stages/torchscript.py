"""`torch.script`: the model scripted, traced, or traced and then optimised for inference."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from neuri.graph.program import Program
from neuri.libraries.torch.stages.base import Conversion, Features
from neuri.stages.stage import Script
from neuri.stages.target import Target, Tuning

_VARIANTS = ("script", "trace", "optimized")
_FROM_DATA = r"^((new_|as_)?tensor|asarray|from_numpy)$"

# The overloads that the documentation says TorchScript lacks, by the name of their function. It
# takes their arguments for another overload's, as a dtype for a size, and so does not refuse them.
_LACKING = {"view": "aten::view.dtype", "view_copy": "aten::view_copy.dtype"}


class TorchScript(Conversion):
    deprecated = True
    warm_variants = _VARIANTS

    def suits(self, features: Features, variant: str) -> bool:
        # TorchScript has its own policy for autocast, which refuses some calls and widens others.
        contexts = (each for call in features.case.calls for each in call.contexts)
        if features.modes or any("autocast" in each for each in contexts):
            return False
        if any(_LACKING[name] in features.overloads for name in features.names & _LACKING.keys()):
            return False
        if variant == "script":  # It copies the model's attributes, and so misses later changes.
            return not features.case.keeps_state
        # The tracer warns that all calls share what `torch.tensor` made, so a write would last.
        program = features.case.program
        constants = program and any(source.role == "const" for source in program.sources)
        if (constants or features.calls(_FROM_DATA)) and features.writes:
            return False
        return features.one_trace and (variant == "trace" or features.can_freeze)

    def convert(self, model: Any, inputs: tuple[Any, ...], variant: str) -> Callable[..., Any]:
        import torch

        if not _is_jit_on():
            raise NotImplementedError("TorchScript is turned off, as by PYTORCH_JIT=0")
        if variant == "script":
            with _as_a_limit("the model is outside TorchScript's subset of Python"):
                return torch.jit.script(model)  # type: ignore[no-any-return]
        if variant == "trace":
            return _trace(model, inputs)
        model.training = False  # Freezing insists. The layers keep their own flags.
        return torch.jit.optimize_for_inference(_trace(model, inputs))  # type: ignore[no-any-return]

    def conversion(self, program: Program, variant: str) -> Script:
        if variant == "script":
            return Script(["converted = torch.jit.script(Model())"])
        trace = "torch.jit.trace(model, example_inputs(), check_trace=False)"
        if variant == "optimized":
            optimize = f"converted = torch.jit.optimize_for_inference({trace})"
            return Script(["model = Model()", "model.training = False", optimize])
        lines = ["model = Model()", f"converted = {trace}"]
        has_weights = any(each.role == "weight" for each in program.sources)
        if has_weights or any(node.layer for node in program.nodes):
            lines.append("model.load_state_dict(Model().state_dict())  # Tracing ran the model.")
        return Script(lines)


@cache
def _is_jit_on() -> bool:
    import torch

    return isinstance(torch.jit.script(torch.nn.Identity()), torch.jit.ScriptModule)


def _trace(model: Any, inputs: tuple[Any, ...]) -> Callable[..., Any]:
    """Tracing runs the model, so its state is put back afterwards."""
    import torch

    from neuri.libraries.torch.executor.observe import saved_state

    restore = saved_state(model)
    recording = warnings.catch_warnings(record=True, action="always")
    with _as_a_limit("the tracer cannot record the model"), recording as caught:
        traced: Callable[..., Any] = torch.jit.trace(model, inputs, check_trace=False)
    if any("can't be represented" in str(warning.message) for warning in caught):
        raise NotImplementedError("the tracer warns that it leaves a call out")
    restore()
    return traced


@contextmanager
def _as_a_limit(reason: str) -> Iterator[None]:
    """TorchScript takes few models, so any error but a failed assertion counts as a limit."""
    try:
        yield
    except Exception as error:
        if "INTERNAL ASSERT" in str(error):
            raise
        raise NotImplementedError(reason) from None


TARGET = Target(
    "torch.script",
    (TorchScript("torchscript"),),
    _VARIANTS,
    time_limit=60,
    # It has many faults, which cost triage much, and which its maintainers no longer fix.
    tuning=Tuning(weight=2, usual_seconds=0.02, batch_size=64),
)
