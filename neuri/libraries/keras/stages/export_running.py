"""Exports a model with `Model.export`, and runs the export."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import keras

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Call, Program
from neuri.libraries.keras.adapter import emit, helpers, network
from neuri.libraries.keras.data import errors
from neuri.libraries.keras.executor.failures import failure
from neuri.libraries.keras.stages.export_helpers import to_onnx
from neuri.runtimes.onnx import EXPORTER, stages
from neuri.stages.observation import Failure, Observation, Place, Role, Run, Value
from neuri.stages.target import Pipeline

_WARM_UP = "neuri-graph 1 keras\ninput x: float32[2, 3]\ny = keras.layers.Dense(units=2)(x)"


def warm_up() -> None:
    """Only torch can run a model and then fork."""
    if keras.backend.backend() == "torch":
        run(Graph.parse(_WARM_UP).program(), Pipeline(EXPORTER, "default"), nullcontext, quick=True)


def run(
    program: Program,
    pipeline: Pipeline,
    around: Callable[[], AbstractContextManager[object]],
    quick: bool,
) -> Run:
    names: dict[str, Any] = {}
    exec(emit.KerasEmitter().module_source(program._replace(plan=(Call("forward"),))), names)
    any_batch = pipeline.variant == "dynamic"
    try:
        model, inputs = names["Model"](), names["example_inputs"]()
        expected = [network.array(each) for each in helpers.tensors(model(list(inputs)))]
        if any_batch:  # The export is traced with a batch of one, which the model must accept.
            model([each[:1] if len(each.shape) else each for each in inputs])
    except (UserError, MemoryError):
        raise
    except Exception as error:
        return replace(failure(error), unsupported=True)
    with around():
        try:
            with _savings() if quick else nullcontext():
                exported, arrays = to_onnx(model, inputs, any_batch)
        except MemoryError:
            raise
        except Exception as error:
            return errors.ONNX_EXPORTER.classified(replace(failure(error), compiling=True))
        outputs = stages.run(exported, arrays, expected, pipeline.stage)
    if isinstance(outputs, Failure):
        return outputs
    values = (Value(each.dtype.name, each) for each in outputs)
    return Observation({Place(0, Role.OUTPUT, number): each for number, each in enumerate(values)})


def _savings() -> AbstractContextManager[object]:
    if keras.backend.backend() != "torch":
        return nullcontext()
    from neuri.runtimes.onnx.torch_tables import kept

    return kept()
