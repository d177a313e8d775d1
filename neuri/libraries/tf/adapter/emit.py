"""Writes a graph as a Python model file that needs only TensorFlow.

Tensor number 3 is called `x3` if it is an input, `w3` a weight, `c3` a constant, and `t3` the
output of a node.
"""

import os
from collections.abc import Sequence

from neuri.code import module
from neuri.graph.program import SCALAR, Program, Source
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes, source_arrays
from neuri.libraries.common.emit import Emitter, inputs_function, name_outputs, returning, unpacking
from neuri.libraries.common.syntax import Speller, block
from neuri.libraries.tf.adapter import allowed, custom
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.adapter.startup import ONEDNN

SYNTAX = Speller(
    lambda name: f"tf.dtypes.experimental.{name}" if name.startswith("float8") else f"tf.{name}"
)
NEW_MODEL = "as_function(Model())"
_CARRIED = ("helpers", "control", "results")
HELPERS = (source_arrays.HELPERS, *(f"{__package__}.{name}" for name in _CARRIED))
ONE_THREAD = [
    "tf.config.threading.set_intra_op_parallelism_threads(1)",
    "tf.config.threading.set_inter_op_parallelism_threads(1)",
]


class _TensorFlowEmitter(Emitter):
    helpers = HELPERS
    refusal = staticmethod(allowed.refusal)

    def header(self, program: Program, imports: list[str], code: str) -> list[str]:
        needed = module.imports(program.code, allowed.code_vocabulary()) if program.code else []
        imports = [*(each for each in needed if "tensorflow" not in each), *imports]
        lines = dict.fromkeys(["import os", *imports, *["import numpy as np"] * ("np." in code)])
        setting = f"os.environ.setdefault({SYNTAX.arguments((ONEDNN, os.getenv(ONEDNN, '0')), {})})"
        return [*lines, "", setting, "import tensorflow as tf", *custom.loading_statements(program)]

    def model(self, program: Program) -> str:
        """The function `model`, which takes the sources of `parameters_of(program)`.

        For code, it is the class `Model`, from which `NEW_MODEL` makes such a function.
        """
        if program.code:
            weights = [_tensor(each) for each in program.sources if each.role == "weight"]
            code = module.with_weights(program.code, weights)
            return f"{code}\n\n\nModel.__call__ = Model.forward"
        names = [source_name(index, source) for index, source in enumerate(program.sources)]
        parameters, used = parameters_of(program).sources, used_tensors(program)
        body = [
            f"{names[index]} = {_tensor(source)}"
            for index, source in enumerate(program.sources)
            if index not in parameters
        ]
        for node in program.nodes:
            call = f"{node.api}({SYNTAX.arguments(node.args, node.kwargs, names)})"
            targets, packing = name_outputs(node, names, used), allowed.apis()[node.api].packing
            body.append(unpacking(targets, call, packing, "tf.nest.flatten"))
        header = f"def model({', '.join(names[index] for index in parameters)}):"
        return block(header, returning(program, body, names, SYNTAX))

    def inputs(self, program: Program, sources: Sequence[Source]) -> dict[str, str]:
        return {
            source_name(n, sources[n]): _tensor(sources[n]) for n in parameters_of(program).sources
        }

    def main(self, program: Program) -> list[str]:
        _, watched, weights = parameters_of(program)
        lines = [*ONE_THREAD, *[f"model = {NEW_MODEL}"] * bool(program.code)]
        for index, step in enumerate(program.plan):
            call = "results = model(*inputs)"
            if step.name != "forward":
                call = f"results, gradients = backward(model, inputs, watched={watched})"
            if step.name == "train":
                updates, rate = recipes.training(step)
                options = f"dict(zip({watched}, gradients)), {weights}, rate={SYNTAX.value(rate)}"
                update = f"inputs = descend(inputs, {options})"
                call = block(f"for _ in range({updates}):", [call, update])
            lines += [""] * bool(index) + [f"inputs = {inputs_function(program, index)}()", call]
        return lines


script, module_source = _TensorFlowEmitter().script, _TensorFlowEmitter().module_source


def source_name(index: int, source: Source) -> str:
    return {"input": "x", "weight": "w", "const": "c"}[source.role] + str(index)


def _tensor(source: Source) -> str:
    if source.layout == SCALAR:
        return SYNTAX.value(source_arrays.values_of(source).item())
    return f"tf.constant({source_arrays.expression(source)})"
