"""Writes the script that shows the result of a vote to Keras's maintainers."""

from neuri.graph.program import Call, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import renumbered, tensor_types
from neuri.libraries.common.emit import inputs_function
from neuri.libraries.common.reproducer import write
from neuri.libraries.common.syntax import block
from neuri.libraries.keras.adapter import backends, emit, plan
from neuri.libraries.keras.executor.compilers import SCRIPTS
from neuri.libraries.keras.short import script as short
from neuri.stages.observation import Place, Role
from neuri.stages.stage import Blame, Claim, Script

_STANDALONE = "neuri.libraries.keras.executor.standalone"
_RANDOM = ("dropout", "noise")  # In the name, or a keyword, of every random layer.
_TOLERANCES = {"bfloat16": 5e-2, "float16": 1e-2}
_FINE_TOLERANCE = 1e-4


def reproducer(program: Program, claim: Claim, blame: Blame) -> str:
    # Only the full script gives all backends the same random numbers.
    draws = _is_random(program) and any(call.loss for call in plan.calls(program))
    may_be_short = claim.short and not (claim.compares and draws)
    if may_be_short and (text := short.of_vote(program, claim, _comparison(program, claim.kind))):
        return text
    blamed, *others = *blame.voters, *blame.witnesses
    backend = f'"{plan.COMPILERS.get(blamed, blamed)}"'
    compares = claim.compares
    observer = _Observer(program, claim.place, blamed, compares)
    main = ["share_randomness()"] if compares and _is_random(program) else []
    imports = []
    observed = "observe(compiled=True)" if blamed in SCRIPTS else "observe()"
    if not compares:
        main += [f"# It runs on {' and on '.join(others)}."] if others else []
        main.append(observed)
    elif blamed in SCRIPTS:
        main.append(f"actual, expected = {observed}, observe(compiled=False)")
    else:
        imports += ["import subprocess", "import sys", "import tempfile"]
        backend = f"sys.argv[1] if sys.argv[1:] else {backend}"
        witness = (blame.witnesses or others)[0]
        main += [
            block("if sys.argv[1:]:", ["np.save(sys.argv[2], observe())", "sys.exit()"]),
            f'actual, expected = observe(), on_backend("{witness}")',
        ]
    main += _comparison(program, claim.kind) if compares else []
    imports += ["", *backends.script_settings(backend, main)]
    script = Script(main, imports, [_STANDALONE], [observer.observe(claim.kind)])
    return write(emit.KerasEmitter().module_source, observer.program, claim, script)


def _is_random(program: Program) -> bool:
    words = (f"{node.api} {node.layer}".lower() for node in program.nodes)
    return any(mark in each for each in words for mark in _RANDOM)


def _is_float(kind: TensorType | None) -> bool:
    return kind is None or plan.has_gradient(kind)


def _comparison(program: Program, kind: str) -> list[str]:
    if kind != "wrong-value":
        return ['assert actual == expected, f"{actual}, and it should be {expected}"']
    dtypes = [each.dtype for each in tensor_types(program) if each]
    tolerance = max(_TOLERANCES.get(each, _FINE_TOLERANCE) for each in dtypes)
    return [
        f"np.testing.assert_allclose(actual, expected, rtol={tolerance}, atol={tolerance / 10})"
    ]


class _Observer:
    """The function `observe`, which runs the plan as far as one tensor and returns that."""

    def __init__(self, program: Program, place: Place | None, blamed: str, compares: bool) -> None:
        self._blamed = blamed
        self._calls = plan.calls(program)[: place.call + 1 if place else None]
        self._place = place if compares else None
        self.program = program
        self._watched = [n for n, each in enumerate(program.sources) if _is_float(each.type)]
        self._results = list(dict.fromkeys(program.returns))  # Those that the loss reads.
        self._shown = self._choose() if self._place else "None"

    def _choose(self) -> str:
        """The expression for the tensor. The program gains what it needs to show it."""
        assert self._place is not None
        program, edges, (_, role, number) = self.program, plan.edges(self.program), self._place
        if role is Role.ACTIVATION:
            returns = list(dict.fromkeys([*self._results, number]))
            self.program = program._replace(returns=tuple(returns))
            return f"results[{returns.index(number)}]"
        self.program = program._replace(returns=tuple(self._results))
        if role is Role.STATE:
            return f"model.weights[{number}].value"
        if role is not Role.GRADIENT:
            return "loss"
        if number >= len(edges):
            return f"by_weight[sum(w.trainable for w in model.weights[:{number - len(edges)}])]"
        edge = edges[number]
        alone = sum(each.tensor == edge.tensor for each in edges) == 1
        if edge.tensor in self._watched and alone:
            return f"by_input[{self._watched.index(edge.tensor)}]"
        self.program = _with_tap(self.program, edge)
        self._watched.append(len(program.sources))
        return "by_input[-1]"

    def observe(self, kind: str) -> str:
        lines = ["model = Model()"]
        steps = list(dict.fromkeys(self._calls))
        for call in steps:
            lines += ["", *self._step(call, self._shown if call == steps[-1] else "None")]
            made = f"step({inputs_function(self.program, call.step)}())"
            made = f"value = {made}" if self._place else made
            count = self._calls.count(call)
            lines.append(block(f"for _ in range({count}):", [made]) if count > 1 else made)
        result = {
            "wrong-value": "to_numpy(value)",
            "wrong-shape": "str(tuple(value.shape))",
            "wrong-dtype": "keras.backend.standardize_dtype(value.dtype)",
        }
        lines += [f"return {result[kind]}"] if self._place else []
        parameter = "compiled" if self._blamed in SCRIPTS else ""
        return block(f"def observe({parameter}):", lines)

    def _step(self, call: plan.PlannedCall, shown: str) -> list[str]:
        variables, lines = "model.weights", []
        if call.update:
            optimizer, rate = call.update
            lines.append(f"optimizer = keras.optimizers.{optimizer}({rate!r})")
            lines += ["optimizer.build(model.trainable_weights)", ""]
            variables += " + optimizer.variables"
        if call.loss:
            lines += [self._objective(call.loss), ""]
            found = f"differentiate(objective, inputs, {self._watched}, model.weights)"
            body = [f"(loss, results), by_input, by_weight = {found}"]
            body += ["optimizer.apply(by_weight, model.trainable_weights)"] * bool(call.update)
        else:
            body = ["results = tensors(model(inputs))"]
        body += [f"return {shown}"] if shown != "None" else []
        lines += [block("def step(inputs):", body), ""]
        if self._blamed == "jax":
            jit = f"step = jitted(step, {variables})"
            lines.append(block('if keras.backend.backend() == "jax":', [jit]))
        elif self._blamed in SCRIPTS:
            needed, compiled = SCRIPTS[self._blamed]
            lines.append(block("if compiled:", [needed, "", f"step = {compiled}"]))
        return lines

    def _objective(self, loss: str) -> str:
        types, returns = tensor_types(self.program), self.program.returns[: len(self._results)]
        body = [
            "results = tensors(model(inputs, training=True))",
            'loss = sum(keras.ops.cast(each, "float32") for each in model.losses)',
        ]
        for index, tensor in enumerate(returns):
            if _is_float(types[tensor]):
                truth = f'labels("{plan.LABELS[loss]}", results[{index}].shape)'
                body.append(f"loss += keras.losses.{loss}()({truth}, results[{index}])")
        return block("def objective(inputs):", [*body, "return loss, (loss, results)"])


def _with_tap(program: Program, edge: plan.Edge) -> Program:
    """Adds a last input of zeros to one use of a tensor, so that its gradient is that use's."""
    kind = tensor_types(program)[edge.tensor]
    assert kind is not None
    tap = len(program.sources)
    position = len(program.nodes) if edge.reader is None else edge.reader
    first_later = tap + sum(len(node.outputs) for node in program.nodes[:position])
    moved = {n: n + (n >= tap) + (n >= first_later) for n in range(len(tensor_types(program)))}
    tapped = moved | {edge.tensor: first_later + 1}
    nodes = [renumbered(n, tapped if i == position else moved) for i, n in enumerate(program.nodes)]
    nodes.insert(position, Node("keras.ops.add", (Ref(moved[edge.tensor]), Ref(tap)), {}, (kind,)))
    inputs = [each for each in program.sources if each.role == "input"]
    steps = [
        step._replace(kwargs=step.kwargs | {"shapes": [*step.kwargs["shapes"], list(kind.shape)]})
        if len(step.kwargs.get("shapes", ())) == len(inputs) > 0
        else step
        for step in program.plan
    ]
    return program._replace(
        sources=(*program.sources, Source("input", kind, Call("full", (0,)))),
        nodes=tuple(nodes),
        returns=tuple((tapped if edge.reader is None else moved)[n] for n in program.returns),
        plan=tuple(steps),
    )
