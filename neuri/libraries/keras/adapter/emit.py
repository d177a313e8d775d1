"""Writes a graph as a Python model file that needs only Keras.

Tensor number 3 is called `x3` if it is a source, and `t3` if a node returns it. The model takes
every source as an input.
"""

from collections.abc import Sequence

from neuri.graph.program import Argument, DType, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import used_tensors
from neuri.libraries.common import recipes, source_arrays, steps
from neuri.libraries.common.emit import Emitter, inputs_function, name_outputs, returning
from neuri.libraries.common.syntax import Speller, block, tuple_of
from neuri.libraries.keras.adapter import allowed, backends
from neuri.libraries.keras.adapter.plan import optimizer_of
from neuri.libraries.keras.adapter.policies import (
    DEFAULT_DTYPE,
    constructions,
    fixed_training,
    layer_dtypes,
)

_SPELLER = Speller()
# The keywords with which a layer returns more than one tensor.
_SEVERAL = ("return_state", "return_attention_scores")


class KerasEmitter(Emitter):
    helpers = (source_arrays.HELPERS, f"{__package__}.helpers")
    refusal = staticmethod(allowed.refusal)

    def __init__(self, backend: str | None = None) -> None:
        """The file selects `backend`, unless its user has set KERAS_BACKEND."""
        self._settings = ({"KERAS_BACKEND": backend} if backend else {}) | backends.SEMANTICS

    def header(self, program: Program, imports: list[str], code: str) -> list[str]:
        standard = dict.fromkeys(["import os", *imports])
        settings = (f'os.environ.setdefault("{k}", "{v}")' for k, v in self._settings.items())
        return [*standard, "", *settings, "", "import keras", "import numpy as np"]

    def model(self, program: Program) -> str:
        names = [f"x{index}" for index in range(len(program.sources))]
        types: list[TensorType | None] = [source.type for source in program.sources]
        # Layers are built for the first call, and the graph states no types for other shapes.
        as_stated = not steps.changes_types(program.plan[0])
        used = used_tensors(program)
        init = ["super().__init__(autocast=False)"]
        body = [f"{tuple_of(names)} = inputs"]
        for index, (node, dtype) in enumerate(
            zip(program.nodes, layer_dtypes(program), strict=True)
        ):
            layer = f"self.{node.api.rpartition('.')[2].lower()}_{index}"
            if node.layer:
                made = constructor(node, dtype)
                try:
                    shapes = _shapes(node.args, types if as_stated else [None] * len(types))
                    made = f"seeded({made}, {_SPELLER.arguments(shapes, {})})"
                except LookupError:
                    body.append(
                        f"seeded({layer}, *shape_of({_SPELLER.value([*node.args], names)}))"
                    )
                init.append(f"{layer} = {made}")
            targets = name_outputs(node, names, used)
            expression = call(node, layer, names)
            if targets and returns_several(node):
                expression, targets = f"tensors({expression})", [*targets, "*_"]
            body.append(f"{', '.join(targets)} = {expression}" if targets else expression)
            types += node.outputs
        body = returning(program, body, names, _SPELLER)
        methods = [
            block("def __init__(self):", [*init, "self.built = True"]),
            "",
            block("def call(self, inputs, training=False):", body),
        ]
        return block("class Model(keras.Model):", methods)

    def inputs(self, program: Program, described: Sequence[Source]) -> dict[str, str]:
        return {
            f"x{n}": f"tensor({source_arrays.expression(each)})" for n, each in enumerate(described)
        }

    def main(self, program: Program) -> list[str]:
        watched = [
            index for index, source in enumerate(program.sources) if recipes.wants_grad(source)
        ]
        differentiate = f"gradients = backward(model, inputs, {watched})"
        lines = [f"keras.utils.set_random_seed({recipes.SEED})", "model = Model()"]
        for index, step in enumerate(program.plan):
            lines += [""] * bool(index) + [f"inputs = {inputs_function(program, index)}()"]
            if step.name == "forward":
                lines.append("results = model(inputs)")
            elif step.name == "backward":
                lines.append(differentiate)
            else:
                updates, rate = recipes.training(step)
                kind = f"keras.optimizers.{optimizer_of(step)}"
                update = [differentiate, "descend(optimizer, model, gradients)"]
                lines.append(f"optimizer = {kind}(learning_rate={_SPELLER.value(float(rate))})")
                lines.append(block(f"for _ in range({updates}):", update))
        return lines


def constructor(node: Node, dtype: str) -> str:
    """The expression for a node's layer, not yet built."""
    policy = {} if dtype == DEFAULT_DTYPE else {"dtype": DType(dtype)}
    made = ""
    for api, keywords in constructions(node, dtype):
        arguments = (made, _SPELLER.arguments((), keywords | policy))
        made = f"{api}({', '.join(filter(None, arguments))})"
    return made


def call(node: Node, layer: str, names: Sequence[str], training: str = "training") -> str:
    """The expression that calls a node. `layer` and `training` are expressions too."""
    arguments = _SPELLER.arguments(node.args, node.kwargs, names)
    if node.layer is None:
        return f"{node.api}({arguments})"
    fixed = fixed_training(node)
    return f"{layer}({arguments}, training={training if fixed is None else fixed})"


def _shapes(argument: Argument, types: Sequence[TensorType | None]) -> Argument:
    """What `build` takes for an argument of a layer. Raises LookupError if it is not known."""
    if not isinstance(argument, Ref):
        return [_shapes(each, types) for each in argument]
    if (kind := types[argument.index]) is None:
        raise LookupError
    return kind.shape


def returns_several(node: Node) -> bool:
    keywords = node.kwargs | (node.layer.kwargs if node.layer else {})
    return any(map(keywords.get, _SEVERAL)) or keywords.get("merge_mode", "") is None
