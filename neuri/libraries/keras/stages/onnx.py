"""`keras.onnx`: the model exported by `Model.export`, and run by a runtime."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Call, Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.reproducer import write
from neuri.libraries.keras.adapter import backends
from neuri.libraries.keras.adapter.emit import KerasEmitter
from neuri.libraries.keras.adapter.policies import fixed_training
from neuri.libraries.keras.data.errors import ONNX_EXPORTER
from neuri.libraries.keras.short import script as short
from neuri.process.installed import package_folder
from neuri.runtimes import ort
from neuri.runtimes.runtime import DTYPES, OnnxStage, Runtime
from neuri.stages.observation import Failure, Observation, Place, Role, Run, Value
from neuri.stages.stage import Claim, Job, LoadedCase, Script
from neuri.stages.target import Target, Tuning

# The package that exports a model for Keras, on each backend.
_EXPORTERS = {"torch": "onnxscript", "tensorflow": "tf2onnx", "jax": "jax2onnx"}
_HELPERS = "neuri.libraries.keras.executor.export"
_SAMPLE = "neuri-graph 1 keras\ninput x: float32[2, 3]\ny = keras.layers.Dense(units=2)(x)"


class KerasOnnx(OnnxStage):
    errors = ONNX_EXPORTER

    def missing(self) -> str | None:
        if command := super().missing():
            return command
        backend = os.environ.get("KERAS_BACKEND") or next(iter(backends.installed()), "")
        if backend not in _EXPORTERS:
            return "pip install torch, and leave KERAS_BACKEND unset"
        exporter = _EXPORTERS[backend]
        return None if package_folder(exporter) else f"pip install {exporter}"

    def packages(self) -> Sequence[str]:
        backend = backends.chosen()
        return backend, _EXPORTERS[backend], *super().packages()

    def warm_up(self, executor: Executor) -> Sequence[Run]:
        self.runtime.load()
        if backends.chosen() == "torch":  # No other backend can run a model and then fork.
            KerasOnnx(ort.EXPORTER).run(
                executor, Job(executor.load(Graph.parse(_SAMPLE)), "default")
            )
        return []

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        """An export is for inference, and only some dtypes can be passed to it."""
        sources, nodes = case.program.sources, case.program.nodes
        types = tensor_types(case.program)
        if any(kind and kind.dtype not in DTYPES for kind in types):
            return []
        if any(node.layer and fixed_training(node) for node in nodes):
            return []
        batches = {each.type.shape[0] for each in sources if each.type.shape}
        kept = all(kind.shape[0] in batches for kind in types if kind and kind.shape)
        return [each for each in variants if each != "dynamic" or (len(batches) == 1 and kept)]

    def run(self, executor: Executor, job: Job) -> Run:
        self.runtime.load()
        from neuri.libraries.keras.adapter import helpers, network
        from neuri.libraries.keras.executor.export import to_onnx
        from neuri.libraries.keras.executor.failures import failure

        names: dict[str, Any] = {}
        exec(KerasEmitter().module_source(_for_inference(job.case.program)), names)
        any_batch = job.variant == "dynamic"
        try:
            model, inputs = names["Model"](), names["example_inputs"]()
            expected = [network.array(each) for each in helpers.tensors(model(list(inputs)))]
            if any_batch:  # The export is traced with a batch of one, which the model must accept.
                model([each[:1] if len(each.shape) else each for each in inputs])
        except (UserError, MemoryError):
            raise
        except Exception as error:
            return replace(failure(error), unsupported=True)
        with job.watching():
            try:
                with _savings() if job.quick else nullcontext():
                    exported, arrays = to_onnx(model, inputs, any_batch)
            except MemoryError:
                raise
            except Exception as error:
                return self.errors.classified(replace(failure(error), compiling=True))
            outputs = self.runtime.run(exported, arrays, expected)
        if isinstance(outputs, Failure):
            return outputs
        values = (Value(each.dtype.name, each) for each in outputs)
        return Observation({Place(0, Role.OUTPUT, n): each for n, each in enumerate(values)})

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        if claim.short and (text := short.of_onnx(_for_inference(program), claim, self.runtime)):
            return text
        running = self.runtime.script("exported", "arrays")
        main = [
            "model, inputs = Model(), list(example_inputs())",
            "expected = [np.array(keras.ops.convert_to_numpy(x)) for x in tensors(model(inputs))]",
            f"exported, arrays = to_onnx(model, inputs, any_batch={claim.variant == 'dynamic'})",
            "print(onnx.printer.to_text(onnx.load_from_string(exported)))",
            *running.main,
        ]
        if claim.compares and claim.place:
            pair = f"outputs[{claim.place.number}], expected[{claim.place.number}]"
            main += [
                "assert len(outputs) == len(expected)",
                f"np.testing.assert_allclose({pair}, rtol=1e-4, atol=1e-5, strict=True)",
            ]
        imports = ["import tempfile", *running.imports, "import onnx"]
        script = Script(main, imports, [_HELPERS, *running.helpers])
        emitter = KerasEmitter(backends.chosen())
        return write(emitter.module_source, _for_inference(program), claim, script)


def _for_inference(program: Program) -> Program:
    return program._replace(plan=(Call("forward"),))


def _savings() -> AbstractContextManager[object]:
    if backends.chosen() != "torch":
        return nullcontext()
    from neuri.runtimes.exporter_cache import kept

    return kept()


def target(name: str, *runtimes: Runtime) -> Target:
    """Keras has no switch for the exporter's optimiser, so the exporter is a single stage."""
    stages = tuple(map(KerasOnnx, (ort.EXPORTER, *runtimes)))
    # Few nodes, since a recurrent layer is unrolled, and one refusal loses the whole graph.
    tuning = Tuning(weight=10, usual_seconds=1, batch_size=8, most_nodes=3, has_limits=True)
    return Target(name, stages, ("default", "dynamic"), tuning=tuning)


TARGET = target("keras.onnx", ort.RUNTIME, ort.OPTIMIZED_RUNTIME)
