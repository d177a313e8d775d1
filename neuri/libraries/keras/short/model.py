"""The start of a short script: its imports, a functional `model`, and the `data` to call it on."""

import re
from collections.abc import Sequence

from neuri.graph.program import Node, Program, Source
from neuri.graph.uses import tensor_types
from neuri.libraries.common import recipes, source_arrays, steps
from neuri.libraries.common.short import assembled
from neuri.libraries.common.syntax import Speller, block
from neuri.libraries.keras.adapter import backends, emit, policies
from neuri.libraries.keras.adapter.signatures import constructors
from neuri.stages.stage import Claim

_SPELLER = Speller()
_SCALED = re.compile("Normalization|Attention")  # These may have scales, without an initialiser.


def fits(program: Program) -> bool:
    """A functional model has one shape for each input, and one `training` flag for all layers."""
    return not (
        any(map(steps.input_keywords, program.plan))
        or any(policies.fixed_training(node) is not None for node in program.nodes)
        or any(each.recipe.name == "file" for each in program.sources)
    )


def script(
    program: Program,
    claim: Claim,
    backend: str,
    main: Sequence[str],
    modules: Sequence[str] = (),
    settings: Sequence[str] = (),
    any_batch: bool = False,
) -> str:
    """`backend` is an expression. `main` may use the `modules` and `model`, `data` and `np`."""
    settings = [*backends.script_settings(backend, main), *settings]
    if any(each and "64" in each.dtype for each in tensor_types(program)):
        settings += [f'os.environ["{k}"] = "{v}"' for k, v in backends.SEMANTICS.items()]
    late = [each for each in modules if each == "onnxruntime"]  # It reads the settings too.
    imports = [f"import {each}" for each in sorted({"os", *modules} - {*late})]
    imports += ["", *settings, *(f"import {each}" for each in ["keras", "numpy as np", *late])]
    lines = _model(program, any_batch) + (_weights(program) if claim.compares else [])
    lines += [f"data = {_listed([*map(_array, program.sources)])}", "", *main]
    return assembled(claim, imports, [], lines, [source_arrays.HELPERS])


def with_weights(program: Program) -> list[Node]:
    def has_weights(api: str) -> bool:
        return bool(_SCALED.search(api)) or any(
            key.endswith("initializer") for key in constructors()[api]
        )

    return [
        node
        for node in program.nodes
        if node.layer and any(has_weights(api) for api, _ in policies.constructions(node, ""))
    ]


def _model(program: Program, any_batch: bool) -> list[str]:
    names, lines = [f"x{number}" for number in range(len(program.sources))], []
    for name, (dtype, shape) in zip(names, (each.type for each in program.sources), strict=True):
        keywords = {"batch_shape": (None, *shape[1:]) if any_batch and shape else shape}
        typed = {} if dtype == policies.DEFAULT_DTYPE else {"dtype": dtype}
        lines.append(f"{name} = keras.Input({_SPELLER.arguments((), {**keywords, **typed})})")
    inputs = _listed(names)
    for node, dtype in zip(program.nodes, policies.layer_dtypes(program), strict=True):
        function = emit.constructor(node, dtype) if node.layer else node.api
        call = f"{function}({_SPELLER.arguments(node.args, node.kwargs, names)})"
        outputs = [f"t{len(names) + number}" for number in range(len(node.outputs))]
        lines.append(f"{', '.join(outputs)} = {call}")
        names += outputs
    return [
        *lines,
        f"model = keras.Model({inputs}, {_listed([names[n] for n in program.returns])})",
    ]


def _weights(program: Program) -> list[str]:
    """The values of `helpers.weight_values`, as it is in those that the oracle found the fault."""
    layers, limits = with_weights(program), "-bound, bound"
    body = ["bound = (3 / max(np.prod(w.shape[:-1]), 3)) ** 0.5"]
    if any(_SCALED.search(f"{node.api} {node.layer}") for node in layers):
        body.append('is_scale = w.name.endswith(("gamma", "scale", "variance", "stddev"))')
        body.append("low, high = (0.5, 1.5) if is_scale else (-bound, bound)")
        limits = "low, high"
    body.append(f"w.assign(np.random.default_rng(seed).uniform({limits}, w.shape))")
    if len(layers) > 1:
        inner = block("for seed, w in enumerate(layer.weights):", body)
        return [block("for layer in model.layers:", [inner])]
    return [block("for seed, w in enumerate(model.weights):", body)] if layers else []


def _array(source: Source) -> str:
    (name, _, keywords), (dtype, shape) = recipes.helper_call(source), source.type
    if name == "normal" and "float" in dtype and shape:
        return f'np.random.default_rng({keywords["seed"]}).normal(size={shape}).astype("{dtype}")'
    return source_arrays.expression(source)


def _listed(expressions: Sequence[str]) -> str:
    return expressions[0] if len(expressions) == 1 else f"[{', '.join(expressions)}]"
