"""`tf.tflite`: the converted model, run by the built-in kernels, and then with XNNPACK."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from neuri.graph.program import Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common.short import lettered
from neuri.libraries.tf.adapter import overrides
from neuri.libraries.tf.data import errors
from neuri.libraries.tf.executor.parts import Part, blaming
from neuri.libraries.tf.short.script import ShortScript
from neuri.libraries.tf.stages.base import Compilation, Function, trace
from neuri.libraries.tf.stages.function import FUNCTION
from neuri.libraries.tf.stages.reproducer import Lines
from neuri.stages.stage import Job, LoadedCase, Parts
from neuri.stages.target import Target, Tuning

_CONVERTING = Part("the TFLite converter", errors.TFLITE_CONVERTER, compiles=True)
_VARIANTS = ("default", "builtin", "dynamic")
_BUILTIN = "tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES"
_switched_off: list[str] = []  # Flags of the converter.


class Lite(Compilation):
    runner, errors = "the TFLite interpreter", errors.TFLITE_INTERPRETER
    uses_gpu = False
    # An infinite constant becomes the largest float. The other such flags are off by default.
    liberties = ("canonicalizing_inf_as_min_max_float",)

    @contextmanager
    def without(self, part: str | None) -> Iterator[Parts]:
        _switched_off[:] = [part] if part else []
        try:
            yield []
        finally:
            _switched_off.clear()

    def _uses_xnnpack(self, variant: str) -> bool:
        return self.name == "xnnpack" and variant != "builtin"

    def suitable(self, case: LoadedCase, variants: Sequence[str]) -> list[str]:
        # A FakeQuant op allows the converter to approximate the ops around it.
        # And the converter freezes the variables that code updates.
        return [] if case.quantises or case.code else super().suitable(case, variants)

    def open_specs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        from neuri.libraries.tf.executor import helpers

        return helpers.any_batch(inputs)

    def doomed_nodes(self, program: Program) -> frozenset[int]:
        from neuri.libraries.tf.executor import culprits

        return culprits.without_tflite_inputs(program)

    def compile(self, function: Function, specs: Sequence[Any], job: Job) -> Function:
        import tensorflow as tf

        from neuri.libraries.tf.executor import culprits, helpers, shortcuts

        concrete = trace(function, specs if job.quick else helpers.numbered(specs), job)
        attributes = overrides.part(shortcuts.OVERRIDES, overrides.CONVERTER)
        with blaming(_CONVERTING):
            if not job.quick:  # The supported path saves the model and loads it, at twice the cost.
                conversion = helpers.tflite_converter(concrete)
            elif job.case.flat and not attributes:
                conversion = shortcuts.FlatConverter([concrete])
            else:
                conversion = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
            vars(conversion).update(attributes | dict.fromkeys(_switched_off, False))
            content = conversion.convert()
        with blaming(self.part):
            interpreter = helpers.load_tflite(content, self._uses_xnnpack(job.variant))

        def run(*inputs: Any) -> Sequence[Any]:
            with culprits.noting_tflite_op(interpreter):
                return helpers.run_tflite(interpreter, inputs)

        return run

    def script(self, function: str, variant: str) -> Lines:
        dynamic = variant == "dynamic"
        content = f"to_tflite({function}, {'any_batch(inputs)' if dynamic else 'inputs'})"
        loading = f"interpreter = load_tflite({content}, xnnpack={self._uses_xnnpack(variant)})"
        return Lines("run_tflite(interpreter, inputs)", loading, fixed_shapes=not dynamic)

    def short_run(self, script: ShortScript) -> tuple[Sequence[str], str] | None:
        variant, types = script.claim.variant, tensor_types(script.program)
        if any(each and 0 in each.shape for each in types):
            return None  # A signature's runner raises if a result is empty.
        given = ", ".join(script.specs(slice(1))) if variant == "dynamic" else script.arguments
        lines = [
            f"function = tf.function({script.function}).get_concrete_function({given})",
            "converter = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module())",
        ]
        resolver = "" if self._uses_xnnpack(variant) else ", experimental_op_resolver_type=builtin"
        lines += [f"builtin = {_BUILTIN}"] * bool(resolver)
        loading = f"tf.lite.Interpreter(model_content=converter.convert(){resolver})"
        lines.append(f"interpreter = {loading}")
        # The signature has the names of the parameters, as the finished script spells them.
        names = lettered("\n".join([script.arguments, *script.definitions])).partition("\n")[0]
        keywords = ", ".join(f"{name}={name}" for name in names.split(", ") if name)
        output = f'["output_{script.number * script.several}"]' * script.claim.compares
        return lines, f"interpreter.get_signature_runner()({keywords}){output}"


TARGET = Target(
    "tf.tflite",
    (FUNCTION, Lite("tflite"), Lite("xnnpack")),
    _VARIANTS,
    time_limit=30,
    tuning=Tuning(
        weight=25,
        usual_seconds=0.03,
        batch_size=24,
        batched=False,
        # The converter's start costs as much as 20 nodes, and it names all that it lacks at once.
        pack_nodes=80,
        packed_variants=frozenset(_VARIANTS),
        has_limits=True,
        value_families=("halves", "zeros", "constants"),
    ),
)
