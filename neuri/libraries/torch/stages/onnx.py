"""`torch.onnx`: the model exported by `torch.onnx.export`, and run by a runtime.

An ONNX model is a function from inputs to outputs. So only the outputs of the first call are the
export's: gradients, writes and shared storage are taken over from eager mode.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.graph.program import Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.common.reproducer import write
from neuri.libraries.torch.adapter import emit
from neuri.libraries.torch.data.errors import ONNX_EXPORTER
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.stages.base import Features, TorchExecutor, TorchStage
from neuri.libraries.torch.stages.export import EXPORT, FREE_AXES, free_axes
from neuri.libraries.torch.stages.reproducer import ONE_THREAD
from neuri.process.installed import package_files
from neuri.runtimes import ort
from neuri.runtimes.runtime import DTYPES, OnnxStage, Outputs, Runtime
from neuri.stages.observation import Array, Failure, Observation, Place, Role, Run, Value
from neuri.stages.stage import Claim, Job, Parts
from neuri.stages.target import Target, Tuning

# The variants that ask for a version of ONNX's operators. This one has attention.
_OPSETS = {"opset-23": 23}
_VARIANTS = ("default", "dynamic", *_OPSETS)
_DTYPES = DTYPES | {"complex64", "complex128"}


class TorchOnnx(OnnxStage, TorchStage):
    errors = ONNX_EXPORTER
    warm_variants = _VARIANTS

    @property
    def _optimizes(self) -> bool:
        """Whether the exporter's optimiser runs, as it does for a user."""
        return self.name != ort.EXPORTER.name

    def python_folders(self) -> list[Path]:
        """The exporter, its translations of PyTorch's operators, and its optimiser."""
        translations = package_files("onnxscript", "function_libs", "optimizer", "rewriter")
        return package_files("torch", "onnx") + translations

    def warm_up(self, executor: TorchExecutor) -> Sequence[Run]:
        """The sample runs in ONNX Runtime, since another runtime may start threads."""
        self.runtime.load()
        return TorchStage.warm_up(TorchOnnx(ort.OPTIMIZED_RUNTIME), executor)

    def suits(self, features: Features, variant: str) -> bool:
        """An export is for inference, needs an output, has no strides, and lacks some dtypes."""
        return (
            not features.modes
            and isinstance(features.run, Observation)
            and any(place.role is Role.OUTPUT for place in features.run.values)
            and features.same_in_inference
            and _has_its_dtypes(features.run)
            and features.is_plain
            and not features.keeps_python_state
            and not (features.strided and features.sees_strides)
            and (variant != "dynamic" or features.has_free_axes)
        )

    def without(self, part: str | None) -> AbstractContextManager[Parts]:
        from neuri.libraries.torch.stages import onnx_parts

        return onnx_parts.without(part)

    def run(self, executor: TorchExecutor, job: Job) -> Run:
        from neuri.libraries.torch.adapter.helpers import onnx_array
        from neuri.libraries.torch.adapter.leaves import tensors_of

        self.runtime.load()
        eager = executor.eager(job.case)
        if isinstance(eager, Failure):
            return replace(eager, unsupported=True)
        if not _has_its_dtypes(eager):  # Reduction tries graphs without asking what suits them.
            return Failure("the runtime takes no arrays of this dtype", unsupported=True)
        places = [place for place in eager.values if place[:2] == (0, Role.OUTPUT)]
        expected = [_as_real(eager.values[place].data) for place in places]
        inputs = [onnx_array(each) for each in tensors_of(job.case.inputs())]
        with job.watching():
            outputs = self._outputs(job, inputs, expected)
        return outputs if isinstance(outputs, Failure) else _with_outputs(eager, places, outputs)

    def _outputs(self, job: Job, inputs: list[Array], expected: Outputs) -> Outputs | Failure:
        from neuri.libraries.torch.executor.failures import failure

        plain = None
        try:
            program = _export(job)
            model = plain = program.model_proto.SerializeToString()
            if self._optimizes:
                program.optimize()  # It is the last step of an export with `optimize=True`.
                model = program.model_proto.SerializeToString()
        except (UserError, MemoryError):
            raise
        except Exception as error:
            result: Outputs | Failure = failure(error, True, self.errors)
        else:
            result = self.runtime.run(model, inputs, expected)
        if plain is None or not self._optimizes:
            return result
        return ort.unless_broken_before(result, plain, inputs, expected)

    def reproducer(self, program: Program, claim: Claim, device: str | None) -> str:
        options = "dynamo=True" if self._optimizes else "dynamo=True, optimize=False"
        if claim.variant == "dynamic":
            options += f", dynamic_shapes={FREE_AXES}"
        elif claim.variant in _OPSETS:
            options += f", opset_version={_OPSETS[claim.variant]}"
        running = self.runtime.script("exported", "inputs")
        main = [
            "model = Model().eval()",
            "with torch.no_grad():",
            f"    program = torch.onnx.export(model, example_inputs(), {options})",
            "print(program.model.graph)",
        ]
        # An exported program runs itself in ONNX Runtime, but gives complex numbers as two reals.
        is_real = not any(each and "complex" in each.dtype for each in tensor_types(program))
        runs_itself = claim.short and is_real and self.runtime.function is ort.run_onnx
        if runs_itself:
            main.append("outputs = program(*example_inputs())")
        else:
            main.append("exported = program.model_proto.SerializeToString()")
            main += ["inputs = [onnx_array(x) for x in example_inputs()]", *running.main]
        if claim.kind.startswith("wrong") and claim.place:
            main += _comparison(program, claim, "{}" if runs_itself else "onnx_array({})")
        script = running._replace(main=main)
        if claim.short and (text := short.of_checker(program, claim, script, as_module=True)):
            return text
        main = [line.replace("example_inputs", inputs_function(program, 0)) for line in main]
        return write(emit.module_source, program, claim, running._replace(main=main), ONE_THREAD)


def _has_its_dtypes(run: Observation) -> bool:
    return all(value.dtype in _DTYPES for value in run.values.values())


def _export(job: Job) -> Any:
    import torch

    from neuri.runtimes import exporter_cache

    model, inputs = job.case.model().eval(), job.case.inputs()
    options: dict[str, Any] = {"dynamo": True, "optimize": False, "verbose": False}
    if job.variant == "dynamic":
        options["dynamic_shapes"] = free_axes(inputs)
    elif job.variant in _OPSETS:
        options["opset_version"] = _OPSETS[job.variant]
    with torch.no_grad(), exporter_cache.kept() if job.quick else nullcontext():
        return torch.onnx.export(model, inputs, **options)


def _as_real(data: Array) -> Array:
    """ONNX has no complex numbers, so the exporter adds a last axis for their two parts."""
    import numpy as np

    return np.stack([data.real, data.imag], -1) if data.dtype.kind == "c" else data


def _with_outputs(eager: Observation, places: list[Place], outputs: Outputs) -> Observation:
    """The eager run with the export's outputs in these places, complex again where it was."""
    eager.blank = not places
    before = {place: eager.values.pop(place).data for place in places}
    eager.borrowed = set(eager.values)
    for number, data in enumerate(outputs):
        place = places[number] if number < len(places) else Place(0, Role.OUTPUT, number)
        in_parts = data.shape[-1:] == (2,) and data.dtype.name in ("float32", "float64")
        if in_parts and place in before and before[place].dtype.kind == "c":
            data = data.copy().view(f"c{2 * data.itemsize}")[..., 0]
        eager.values[place] = Value(data.dtype.name, data)
    return eager


def _comparison(program: Program, claim: Claim, converted: str) -> list[str]:
    """`converted` turns eager mode's tensor into the runtime's kind of value."""
    assert claim.place is not None
    count, number = len(program.returns), claim.place.number
    lines = [f"assert len(outputs) == {count}"] if count > 1 or number else []
    if number >= count:
        return lines
    index = f"[{number}]" if count > 1 else ""
    return [
        *lines,
        *[emit.SEED_STATEMENT] * (claim.draws or not claim.short),
        "expected = " + converted.format(f"Model().eval()(*example_inputs()){index}"),
        'print("eager:", expected)',
        f'print("ONNX:", outputs[{number}])',
        f"torch.testing.assert_close(outputs[{number}], expected, equal_nan=True)",
    ]


def target(name: str, *runtimes: Runtime) -> Target:
    """The exporter's own stages, and then one for each runtime."""
    stages = map(TorchOnnx, (ort.EXPORTER, ort.OPTIMIZER, *runtimes))
    tuning = Tuning(
        weight=13, usual_seconds=0.25, most_nodes=5, has_limits=True, costly=frozenset({"dynamic"})
    )
    return Target(name, (EXPORT, *stages), _VARIANTS, tuning=tuning)


TARGET = target("torch.onnx", ort.RUNTIME, ort.OPTIMIZED_RUNTIME)
