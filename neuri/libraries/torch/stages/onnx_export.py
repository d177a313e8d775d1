"""Exports a model with `torch.onnx.export`, and runs the export.

An ONNX model is a function from inputs to outputs. So only the outputs of the first call are the
export's: gradients, writes and shared storage are taken over from eager mode.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from neuri.errors import UserError
from neuri.libraries.torch.adapter.helpers import onnx_array
from neuri.libraries.torch.adapter.leaves import tensors_of
from neuri.libraries.torch.data import errors
from neuri.libraries.torch.executor import failures
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.observe import Setup, observe
from neuri.libraries.torch.stages import capture, plan
from neuri.runtimes import onnx
from neuri.runtimes.onnx import stages, torch_tables
from neuri.stages.observation import Array, Failure, Observation, Place, Role, Run, Value
from neuri.stages.target import Pipeline


def run(
    case: LoadedCase,
    pipeline: Pipeline,
    around: Callable[[], AbstractContextManager[object]],
    quick: bool,
) -> Run:
    eager = observe(case, Setup())
    if isinstance(eager, Failure):
        return replace(eager, unsupported=True)
    places = [place for place in eager.values if place[:2] == (0, Role.OUTPUT)]
    expected = [_as_real(eager.values[place].data) for place in places]
    inputs = [onnx_array(each) for each in tensors_of(case.steps[0].inputs())]
    with around():
        outputs = _outputs(case, pipeline, quick, inputs, expected)
    return outputs if isinstance(outputs, Failure) else _with_outputs(eager, places, outputs)


def _outputs(
    case: LoadedCase, pipeline: Pipeline, quick: bool, inputs: list[Array], expected: list[Array]
) -> list[Array] | Failure:
    plain = None
    try:
        program = _export(case, pipeline.variant, quick)
        model = plain = program.model_proto.SerializeToString()
        if pipeline.stage != onnx.EXPORTER:
            program.optimize()  # It is the last step of an export with `optimize=True`.
            model = program.model_proto.SerializeToString()
    except (UserError, MemoryError):
        raise
    except Exception as error:
        result: list[Array] | Failure = failures.failure(error, True, errors.ONNX_EXPORTER)
    else:
        result = stages.run(model, inputs, expected, pipeline.stage)
    if plain is None or pipeline.stage == onnx.EXPORTER:
        return result
    return stages.unless_broken_before(result, plain, inputs, expected)


def _export(case: LoadedCase, variant: str, quick: bool) -> Any:
    model, inputs = case.model().eval(), tuple(case.steps[0].inputs())
    options: dict[str, Any] = {"dynamo": True, "optimize": False, "verbose": False}
    if variant == "dynamic":
        options["dynamic_shapes"] = tree_map(capture.free_axes, inputs)
    elif variant in plan.OPSETS:
        options["opset_version"] = plan.OPSETS[variant]
    with torch.no_grad(), torch_tables.kept() if quick else nullcontext():
        return torch.onnx.export(model, inputs, **options)


def _as_real(data: Array) -> Array:
    return np.stack([data.real, data.imag], -1) if data.dtype.kind == "c" else data


def _with_outputs(eager: Observation, places: list[Place], outputs: list[Array]) -> Observation:
    """ONNX has no complex numbers, so the exporter adds a last axis for their two parts."""
    eager.blank = not places
    before = {place: eager.values.pop(place).data for place in places}
    for number, data in enumerate(outputs):
        place = places[number] if number < len(places) else Place(0, Role.OUTPUT, number)
        in_parts = data.shape[-1:] == (2,) and data.dtype in (np.float32, np.float64)
        if in_parts and place in before and before[place].dtype.kind == "c":
            data = np.ascontiguousarray(data).view(f"c{2 * data.itemsize}")[..., 0]
        eager.values[place] = Value(data.dtype.name, data)
    return eager
