"""Writes a graph as a Python model file that needs only TensorFlow.

Tensor number 3 is called `x3` if it is an input, `w3` a weight, `c3` a constant, and `t3` the
output of a node.
"""

import os
from collections.abc import Iterable, Sequence

from neuri.errors import UserError
from neuri.graph.program import Node, Program, Source
from neuri.graph.uses import used_tensors
from neuri.libraries.common import control, recipes, sources
from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.syntax import Speller, block, tuple_of
from neuri.libraries.tf.adapter import allowed, custom
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.adapter.startup import ONEDNN

HELPERS = (
    sources.HELPERS,
    "neuri.libraries.tf.adapter.helpers",
    "neuri.libraries.tf.adapter.control",
)
SYNTAX = Speller(
    lambda name: f"tf.dtypes.experimental.{name}" if name.startswith("float8") else f"tf.{name}"
)
ONE_THREAD = [
    "tf.config.threading.set_intra_op_parallelism_threads(1)",
    "tf.config.threading.set_inter_op_parallelism_threads(1)",
]


def script(program: Program) -> str:
    """The model file, with a main block that runs the plan. Its arrays must lie beside it."""
    main = block('if __name__ == "__main__":', [*ONE_THREAD, *_plan(program)])
    return module_source(program, main, portable=True)


def module_source(
    program: Program,
    main: str = "",
    *,
    portable: bool = False,
    imports: Iterable[str] = (),
    helpers: Iterable[str] = (),
) -> str:
    """`model`, `example_inputs()` and the other `inputs_function`s, and then the code `main`.

    The functions that any of these call from `HELPERS` and the modules `helpers` are included.
    Arrays are read from where they are now, or from beside the file if it is `portable`. `imports`
    are further import statements.
    """
    if problem := allowed.refusal(program):
        raise UserError(problem)
    parts = [model_source(program), _inputs("example_inputs", program, program.sources)]
    for index, step in enumerate(program.plan):
        if "shapes" in step.kwargs:
            reshaped = recipes.step_sources(program, step)
            parts.append(_inputs(inputs_function(program, index), program, reshaped))
    parts += [main.strip("\n")] if main else []
    parts = helper_source("\n".join(parts), *HELPERS, *helpers) + parts
    header = ["import os", *imports]
    if reader := sources.array_reader(program, portable):
        header += ["from pathlib import Path"] if portable else []
        parts.insert(0, reader)
    header += ["import numpy as np"] if any("np." in part for part in parts) else []
    setting = f"os.environ.setdefault({SYNTAX.arguments((ONEDNN, os.getenv(ONEDNN, '0')), {})})"
    header = [*dict.fromkeys(header), "", setting, "import tensorflow as tf"]
    header += custom.loading_statements(program)
    return "\n\n\n".join(["\n".join(header), *parts]) + "\n"


def inputs_function(program: Program, step: int) -> str:
    """The name of the emitted function that makes the arguments for a step of the plan."""
    reshaped = "shapes" in program.plan[step].kwargs
    return f"inputs_of_call_{step + 1}" if reshaped else "example_inputs"


def model_source(program: Program) -> str:
    """The function `model`, which takes the sources of `parameters_of(program)`."""
    names = [_name(index, source) for index, source in enumerate(program.sources)]
    parameters = parameters_of(program).sources
    header = f"def model({', '.join(names[index] for index in parameters)}):"
    body = [
        _assignment(index, source)
        for index, source in enumerate(program.sources)
        if index not in parameters
    ]
    used = used_tensors(program)
    for node in program.nodes:
        numbers = range(len(names), len(names) + len(node.outputs))
        call = f"{node.api}({SYNTAX.arguments(node.args, node.kwargs, names)})"
        body.append(_unpacking(node, call, [f"t{n}" if n in used else "_" for n in numbers]))
        names += [f"t{number}" for number in numbers]
    results = [names[index] for index in program.returns]
    if program.modes:
        inputs = [name for name in names if name.startswith("x")]
        return block(header, control.under(program.modes, body, inputs, results, SYNTAX.arguments))
    return block(
        header, [*body, f"return {results[0] if len(results) == 1 else tuple_of(results)}"]
    )


def _name(index: int, source: Source) -> str:
    return {"input": "x", "weight": "w", "const": "c"}[source.role] + str(index)


def _assignment(index: int, source: Source) -> str:
    return f"{_name(index, source)} = tf.constant({sources.expression(source)})"


def _inputs(function: str, program: Program, described: Sequence[Source]) -> str:
    numbers = parameters_of(program).sources
    names = tuple_of([_name(index, described[index]) for index in numbers])
    lines = [_assignment(index, described[index]) for index in numbers]
    return block(f"def {function}():", [*lines, f"return {names}"])


def _unpacking(node: Node, call: str, targets: list[str]) -> str:
    """The statement that gives a call's first tensors to `targets`, where `_` is one not needed."""
    while targets and targets[-1] == "_":
        targets.pop()
    packing, count = allowed.apis()[node.api].packing, len(targets)
    if not targets:
        return call
    if packing not in ("list", "nested") and count <= (returned := int(packing or 1)):
        return f"{', '.join(targets + ['_'] * (returned - count))} = {call}"
    sequence = call if packing == "list" else f"tf.nest.flatten({call})"
    if count == 1:
        return f"{targets[0]} = {sequence}[0]"
    return f"{', '.join(targets)} = {sequence}[:{count}]"


def _plan(program: Program) -> list[str]:
    _, watched, weights = parameters_of(program)
    lines: list[str] = []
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
