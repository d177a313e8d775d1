"""Writes short scripts for votes and exports. None stands for a case that needs the full script."""

from collections.abc import Sequence

from neuri.graph.program import Program
from neuri.graph.uses import tensor_types
from neuri.libraries.common.syntax import block
from neuri.libraries.keras.adapter import backends, plan
from neuri.libraries.keras.short import model
from neuri.runtimes import ort
from neuri.runtimes.runtime import Runtime
from neuri.stages.observation import Phase, Role
from neuri.stages.stage import Claim

# By backend, how `result` becomes the gradient of `loss` at `data`.
_GRADIENTS = {
    "jax": ["import jax", "result = jax.grad(loss)(data)"],
    "torch": [
        "data = keras.ops.convert_to_tensor(data).requires_grad_()",
        "loss(data).backward()",
        "result = data.grad",
    ],
    "tensorflow": [
        "import tensorflow as tf",
        "data = tf.Variable(data)",
        "with tf.GradientTape() as tape:\n    value = loss(data)",
        "result = tape.gradient(value, data)",
    ],
}
# By voter, the arguments with which `compile` runs a model as the vote does. JAX compiles unasked.
_MODES = {
    "tensorflow": ["run_eagerly=True"],
    "tf.function": ["jit_compile=False"],
    "tf.xla": ["jit_compile=True"],
    "torch.compile": ["jit_compile=True"],
}


def of_vote(program: Program, claim: Claim, comparison: Sequence[str]) -> str | None:
    """`comparison` checks `actual` against `expected`."""
    assert claim.blame is not None
    blamed, *others = *claim.blame.voters, *claim.blame.witnesses
    place = claim.place if claim.compares else None
    calls = plan.calls(program)[: claim.place.call + 1 if claim.place else None]
    is_uniform = len({call._replace(step=0) for call in calls}) == 1
    if not (is_uniform and model.fits(program)) or (place and claim.kind != "wrong-value"):
        return None
    voters = [blamed, *(claim.blame.witnesses or others)[: bool(place)]]
    if place and place.role is Role.ACTIVATION:
        program = program._replace(returns=(place.number,))
        main = _forward(blamed, calls)
    else:
        main = (
            _training(program, claim, voters, calls) if calls[0].loss else _forward(blamed, calls)
        )
    if main is None:
        return None
    backend = f'"{plan.COMPILERS.get(blamed, blamed)}"'
    if place is None:
        remark = [f"# It runs on {' and on '.join(others)}."] if others else []
        return model.script(program, claim, backend, [*remark, *main])
    main += ["", "actual = keras.ops.convert_to_numpy(result).tolist()"]
    if blamed in plan.COMPILERS:
        if calls[0].loss or _is_stateful(program):
            return None  # The eager run would start where the compiled one has ended.
        main += ["expected = keras.ops.convert_to_numpy(model(data)).tolist()", *comparison]
        return model.script(program, claim, backend, main)
    other = f'subprocess.check_output([sys.executable, __file__, "{voters[1]}"])'
    main += [
        block("if sys.argv[1:]:", ["print(json.dumps(actual))"]),
        block("else:", [f"expected = json.loads({other})", *comparison]),
    ]
    backend = f"sys.argv[1] if sys.argv[1:] else {backend}"
    return model.script(program, claim, backend, main, ["json", "subprocess", "sys"])


def _forward(blamed: str, calls: Sequence[plan.PlannedCall]) -> list[str] | None:
    if calls[0].loss:
        return ["result = model(data, training=True)"] if len(calls) == 1 else None
    if blamed in ("torch", "tensorflow"):
        return [_repeated("result = model(data)", len(calls))]
    compiling = [f"model.compile({each})" for each in _MODES.get(blamed, [])]
    return [*compiling, _repeated("result = model.predict_on_batch(data)", len(calls))]


def _training(
    program: Program, claim: Claim, voters: Sequence[str], calls: Sequence[plan.PlannedCall]
) -> list[str] | None:
    place, edges, call = claim.place if claim.compares else None, plan.edges(program), calls[0]
    output = tensor_types(program)[program.returns[0]]
    if not output or len(program.returns) > 1 or (place and plan.LABELS[str(call.loss)] != "real"):
        return None
    lines = [f'labels = np.random.default_rng(1).uniform(-1, 1, {output.shape}).astype("float32")']
    loss = f"keras.losses.{call.loss}()"
    edge = edges[place.number :][:1] if place and place.role is Role.GRADIENT else []
    is_backward = claim.blame is not None and claim.blame.phase is Phase.BACKWARD
    has_one_input = [plan.has_gradient(each.type) for each in program.sources] == [True]
    if edge or (place is None and is_backward and has_one_input):
        # `train_on_batch` takes no gradient of an input.
        is_of_input = has_one_input and all(each.tensor == 0 for each in edge)
        if not is_of_input or len(calls) > 1 or voters[0] not in _GRADIENTS:
            return None
        lines.append(f"loss = lambda data: {loss}(labels, model(data, training=True))")
        first, *second = (_GRADIENTS[each] for each in voters)
        if not second:
            return [*lines, *first]
        is_first = f'if keras.backend.backend() == "{voters[0]}":'
        return [*lines, block(is_first, first), block("else:", second[0])]
    optimizer, rate = call.update or ("SGD", 1.0)  # Then a weight moves by just its gradient.
    arguments = [f"keras.optimizers.{optimizer}({rate!r})", loss, *_MODES.get(voters[0], [])]
    lines.append(f"model.compile({', '.join(arguments)})")
    step = "model.train_on_batch(data, labels)"
    if place is None:
        return [*lines, _repeated(step, len(calls))]
    if len(calls) > 1 and not call.update:
        return None
    if place.role in (Role.LOSS, Role.PENALTY):
        return [*lines, _repeated(f"result = {step}", len(calls))]
    is_narrow = output.dtype.endswith("float16")  # Backends round such updates differently.
    if is_narrow or len(model.with_weights(program)) > 1:
        return None
    number = place.number - len(edges) * (place.role is Role.GRADIENT)
    return [*lines, _repeated(step, len(calls)), f"result = model.weights[{number}].value"]


def of_onnx(program: Program, claim: Claim, runtime: Runtime) -> str | None:
    if runtime.function is not ort.run_onnx or not model.fits(program):
        return None
    main = ["expected = model(data)"]  # Keras exports no model that has not been called.
    if claim.compares and _is_stateful(program):
        reset = block('if getattr(layer, "stateful", False):', ["layer.reset_state()"])
        main.append(block("for layer in model.layers:", [reset]))
    main.append("options = onnxruntime.SessionOptions()")
    if not runtime.keywords["optimize"]:
        level = "onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL"
        main.append(f"options.graph_optimization_level = {level}")
    export = [
        'model.export(f"{folder}/model.onnx", "onnx")',
        'session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)',
    ]
    feed = "{each.name: array for each, array in zip(session.get_inputs(), data)}"
    feed = feed if len(program.sources) > 1 else "{session.get_inputs()[0].name: data}"
    main += [block("with tempfile.TemporaryDirectory() as folder:", export)]
    main += [f"outputs = session.run(None, {feed})"]
    if claim.compares and claim.place:
        index = f"[{claim.place.number}]"
        expected = f"keras.ops.convert_to_numpy(expected{index * (len(program.returns) > 1)})"
        pair = f"outputs{index}, {expected}"
        main.append(f"np.testing.assert_allclose({pair}, rtol=1e-4, atol=1e-5, strict=True)")
    settings = runtime.script("", "").imports[1:]  # What follows `import os`.
    modules, any_batch = ["tempfile", "onnxruntime"], claim.variant == "dynamic"
    backend = f'"{backends.chosen()}"'
    return model.script(program, claim, backend, main, modules, settings, any_batch)


def _is_stateful(program: Program) -> bool:
    return any(node.layer and node.layer.kwargs.get("stateful") for node in program.nodes)


def _repeated(statement: str, count: int) -> str:
    return block(f"for _ in range({count}):", [statement]) if count > 1 else statement
