"""Writes a short script: the model, its inputs, the two runs and one assertion."""

import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from neuri.code import module
from neuri.graph.program import DType, Program, Source, TensorType
from neuri.graph.uses import arguments_of, tensor_types
from neuri.libraries.common import plan, recipes, source_arrays
from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.short import assembled, packed
from neuri.libraries.common.steps import changes_types, step_sources
from neuri.libraries.common.syntax import block
from neuri.libraries.tf.adapter import allowed, custom, emit
from neuri.libraries.tf.adapter.operators import op_name
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.adapter.startup import ONEDNN, onednn_statement
from neuri.libraries.tf.short import model
from neuri.stages.observation import Role
from neuri.stages.stage import Claim

if TYPE_CHECKING:
    from neuri.libraries.tf.stages.reproducer import Lines

# From a script, the statements that run its `function`, and an expression for the wrong result.
Running: TypeAlias = Callable[["ShortScript"], tuple[Sequence[str], str] | None]

_HELPERS = (*emit.HELPERS, "neuri.libraries.tf.executor.helpers")
# For 16 bits, those of TensorFlow's own `assertAllCloseAccordingToType`.
_TOLERANCES = {"float16": "1e-3", "bfloat16": "1e-2"}
_USUAL_TOLERANCE = "1e-5"
_WIDE = {
    "float16": "float64",
    "bfloat16": "float64",
    "float32": "float64",
    "complex64": "complex128",
}


def _wide(kind: TensorType) -> TensorType:
    return kind._replace(dtype=_WIDE.get(kind.dtype, kind.dtype))


def is_supported(program: Program, claim: Claim) -> bool:
    calls = plan.calls_to_show(program, claim)
    if recipes.array_names(program) or any(each.rate is not None for each in calls):
        return False
    if claim.compares and claim.place is None:
        return False
    # The script makes only the call that goes wrong, and code may need those before it.
    return not program.code or not (calls[-1].backward or (claim.place and claim.place.call))


class ShortScript:
    """The parts of one script. It makes only the call that goes wrong."""

    def __init__(self, program: Program, claim: Claim, is_public: bool = True) -> None:
        self.program, self.claim, place = program, claim, claim.place
        self._call = plan.calls_to_show(program, claim)[-1 if place else 0]
        sources = step_sources(program, program.plan[self._call.step])
        self.inputs: dict[str, Source] = {
            emit.source_name(at, sources[at]): sources[at] for at in parameters_of(program).sources
        }
        self.arguments = ", ".join(self.inputs)
        self.number = place.number if place and place.role is Role.OUTPUT else 0
        self.function = "Model().forward" if program.code else "model"
        if program.code:
            self.definitions, self.several = [model.code_of(program)], False
        else:
            is_open = claim.variant == "dynamic"
            self.definitions, self.several = model.definitions(
                program, self.number, is_public, is_open
            )

    @property
    def index(self) -> str:
        return f"[{self.number}]" * self.several

    @property
    def result(self) -> TensorType | None:
        """Of the output that the claim is about."""
        returns = self.program.returns
        if self.number >= len(returns):
            return None if self.program.code else TensorType("int32", ())  # A loop's counter.
        return tensor_types(self.program)[returns[self.number]]

    def of_stage(self, lines: "Lines", running: Running) -> str:
        """`lines` is the stage's part of the full script. `running` may replace its statements."""
        claim, place = self.claim, self.claim.place
        dtype = self.result.dtype if self.result else "float32"
        watched = [[*self.inputs][at] for at in parameters_of(self.program).watched]
        if claim.compares and place and place.role is Role.GRADIENT:
            dtype = self.inputs[watched[place.number]].type.dtype
            self.differentiate(watched[place.number])
        elif self._call.backward and not claim.compares:
            self.differentiate(f"[{', '.join(watched)}]", weighted=False)
        eager = f"{self.function}({self.arguments})"
        if claim.pipeline is None:
            return self.text(self._without_a_function() or [eager], lines)
        statements, actual = running(self) or self._as_in_full(lines)
        if not claim.compares:
            return self.text(
                [f"{eager}  # This works.", *statements, *[actual] * bool(actual)], lines
            )
        main = [f"expected = {eager}{self.index}", *statements, f"actual = {actual}"]
        return self.text([*main, *self._float64(), self.assertion(dtype)], lines)

    def differentiate(self, sources: str, weighted: bool = True) -> None:
        """From here on, `function` gives the gradient."""
        outputs = f"outputs = {self.function}({self.arguments})"
        taping = block("with tf.GradientTape() as tape:", [f"tape.watch({sources})", outputs])
        if self.several and weighted:
            at = [*self.inputs].index(sources)
            body = [f"return backward(model, {packed([*self.inputs])}, [{at}])[1][0]"]
        elif weighted:
            is_known = not (self.program.modes or any(map(changes_types, self.program.plan)))
            weights = model.cotangent(self.result if is_known else None, "outputs")
            body = [taping, f"return tape.gradient(outputs, {sources}, {weights})"]
        else:
            body = [taping, f"return tape.gradient(outputs, {sources})"]
        self.definitions.append(block(f"def gradient({self.arguments}):", body))
        self.function, self.several, self.number = "gradient", False, 0

    def specs(self, open_axes: slice) -> list[str]:
        """A `tf.TensorSpec` for each input, with these extents left open."""
        specs = []
        for dtype, shape in (each.type for each in self.inputs.values()):
            axes = range(len(shape))[open_axes]
            extents = [None if axis in axes else extent for axis, extent in enumerate(shape)]
            specs.append(f"tf.TensorSpec({extents}{f', tf.{dtype}' * (dtype != 'float32')})")
        return specs

    def _as_in_full(self, lines: "Lines") -> tuple[Sequence[str], str]:
        def filled(text: str) -> str:
            text = text.replace("any_extents(inputs)", f"[{', '.join(self.specs(slice(None)))}]")
            text = re.sub(r"\bmodel\b(?!=)", lambda _: self.function, text)
            return re.sub(
                r"\binputs\b(?!=)", packed([*self.inputs]), text.replace("*inputs", self.arguments)
            )

        compiling = re.fullmatch(r"compiled = (tf\.function\(.*\))", lines.compile)
        if compiling and lines.run == "compiled(*inputs)":
            return [], f"{filled(compiling[1])}({self.arguments}){self.index}"
        statements = [filled(lines.compile)] * bool(lines.compile)
        return statements, f"tf.nest.flatten({filled(lines.run)})[{self.number * self.several}]"

    def _without_a_function(self) -> list[str]:
        if len(self.definitions) > 1 or self.program.code or self.program.modes:
            return []
        statements = [each.strip() for each in self.definitions.pop().split("\n")[1:]]
        last = statements.pop().removeprefix("return ")
        return statements + [last] * (not re.fullmatch(r"[\w, ]+|\(\)", last))

    def widened(self) -> dict[str, Source] | None:
        """The inputs in 64 bits, if that widens the whole model and its ops have kernels for it."""
        import tensorflow as tf

        from neuri.libraries.tf.adapter.calls import run_nodes

        program = self.program
        names_dtypes = any(
            isinstance(x, DType) for each in program.nodes for x in arguments_of(each)
        )
        if program.code or names_dtypes or len(self.inputs) != len(program.sources):
            return None
        wide = {name: each._replace(type=_wide(each.type)) for name, each in self.inputs.items()}
        try:
            run_nodes(program, [tf.constant(source_arrays.values_of(x)) for x in wide.values()])
        except (tf.errors.OpError, TypeError, ValueError):
            return None
        return wide

    def widen(self) -> bool:
        """Goes on in 64 bits, if it can. A public call may make other ops of those."""
        if wide := self.widened():
            nodes = tuple(
                each._replace(outputs=tuple(kind and _wide(kind) for kind in each.outputs))
                for each in self.program.nodes
            )
            self.program = self.program._replace(sources=(*wide.values(),), nodes=nodes)
            self.inputs = wide
            self.definitions, _ = model.definitions(self.program, self.number, True, False)
        return bool(wide)

    def _float64(self) -> list[str]:
        is_inexact = self.result is not None and self.result.dtype in _WIDE
        wide = self.claim.baseline and self.function == "model" and is_inexact and self.widened()
        if not wide or wide == self.inputs:
            return []
        casts = (
            name if each == self.inputs[name] else f"tf.cast({name}, tf.{each.type.dtype})"
            for name, each in wide.items()
        )
        return [f'print("float64:", model({", ".join(casts)}){self.index})']

    def assertion(self, dtype: str) -> str:
        if self.program.code:
            close = "lambda *pair: np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-5)"
            return f"tf.nest.map_structure({close}, actual, expected)"
        if self.claim.kind in ("wrong-dtype", "wrong-shape"):
            what = self.claim.kind.removeprefix("wrong-")
            return f"assert expected.{what} == actual.{what}, (actual.{what}, expected.{what})"
        if "float" not in dtype and "complex" not in dtype:
            return "np.testing.assert_array_equal(actual, expected)"
        pair = (
            "np.float32(actual), np.float32(expected)"
            if dtype == "bfloat16"
            else "actual, expected"
        )
        tolerance = _TOLERANCES.get(dtype, _USUAL_TOLERANCE)
        return f"np.testing.assert_allclose({pair}, rtol={tolerance}, atol={tolerance})"

    def text(self, statements: Sequence[str], lines: "Lines", helpers: Sequence[str] = ()) -> str:
        program = self.program
        made = [f"{name} = {model.spelt(each)}" for name, each in self.inputs.items()]
        main, helpers = [*lines.settings, *made, *statements], [*_HELPERS, *helpers]
        code = "\n".join([*self.definitions, *main])
        code = "\n".join([*helper_source(code, *helpers), code])
        needed = module.imports(program.code, allowed.code_vocabulary()) if program.code else []
        imports = [*(each for each in needed if "tensorflow" not in each), *lines.imports]
        imports += ["import numpy as np"] * bool(re.search(r"\bnp\.", code))
        if self._minds_onednn() or re.search(r"\bos\.", code):
            setting = onednn_statement()
            imports = ["import os", "", setting, *(x for x in imports if x != "import os")]
        imports = [
            *dict.fromkeys(imports),
            "import tensorflow as tf",
            *custom.loading_statements(program),
        ]
        return assembled(self.claim, imports, self.definitions, main, helpers, bool(program.code))

    def _minds_onednn(self) -> bool:
        """Whether eager mode's kernels are oneDNN's on some machines. TFLite has its own."""
        from neuri.libraries.tf.executor.features import has_onednn_kernel

        stage = self.claim.pipeline.stage.name if self.claim.pipeline else ""
        if os.getenv(ONEDNN) == "1" or stage == "grappler":
            return True
        has_kernels = any(has_onednn_kernel(op_name(node.api)) for node in self.program.nodes)
        return has_kernels and stage not in ("tflite", "xnnpack")
