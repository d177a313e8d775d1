"""Writes a graph as a Python model file that needs only torch.

Tensor number 3 is called `x3` if it is an input, `self.w3` a weight, `c3` a constant, and `t3` the
output of a node.
"""

import re
from collections.abc import Iterable, Sequence

from neuri.errors import UserError
from neuri.graph import array_path
from neuri.graph.program import Argument, DType, Node, Program, Source, TensorType
from neuri.graph.uses import leaves, tensors_in, used_tensors
from neuri.libraries.common import control, dtypes, recipes
from neuri.libraries.common.carried import helper_source
from neuri.libraries.common.syntax import block, tuple_of
from neuri.libraries.torch.adapter import allowed, custom, syntax
from neuri.libraries.torch.adapter.emit_sources import constant, source_expression

SEED_STATEMENT = f"torch.manual_seed({recipes.SEED})"

_CARRIED = tuple(f"{__package__}.{name}" for name in ("helpers", "modes", "control"))
_HAS_STATE = re.compile(
    "Conv|Linear|Bilinear|Norm|Embed|RNN|GRU|LSTM|PReLU|Attention|Transf|WithLoss"
)

_READ_ARRAY = """\
def array(shape, dtype, name):
    return torch.from_numpy(numpy.load({path})).flatten().reshape(shape).to(dtype, copy=True)"""


def script(program: Program) -> str:
    """The model file, with a main block that runs the plan. Its arrays must lie beside it."""
    main = ["torch.set_num_threads(1)", "model = Model()", *_plan(program)]
    return module_source(program, block('if __name__ == "__main__":', main), portable=True)


def module_source(
    program: Program, main: str = "", *, portable: bool = False, imports: Iterable[str] = ()
) -> str:
    """`Model`, `example_inputs()` and the other `inputs_function`s, and then the code `main`.

    The functions of `helpers` that any of these call are included. Arrays are read from where they
    are now, or from beside the file if it is `portable`. `imports` are further import statements.
    """
    if problem := allowed.refusal(program):
        raise UserError(problem)
    parts = [_Model(program).source(), _inputs("example_inputs", program.sources)]
    for index, step in enumerate(program.plan):
        if "shapes" in step.kwargs:
            parts.append(
                _inputs(inputs_function(program, index), recipes.step_sources(program, step))
            )
    parts += [main.strip("\n")] if main else []
    parts = helper_source("\n".join(parts), *_CARRIED) + parts
    header = [*imports]
    if names := recipes.array_names(program):
        header += ["from pathlib import Path", "import numpy"] if portable else ["import numpy"]
        places = "" if portable else syntax.dictionary({n: str(array_path(n)) for n in names}, ())
        path = "Path(__file__).with_name(name)" if portable else f"{places}[name]"
        parts.insert(0, _READ_ARRAY.format(path=path))
    header.append("import torch")
    if any(map(syntax.uses_functional, program.nodes)):
        header.append("import torch.nn.functional as F")
    if files := custom.files(program):
        header += ["", *(f"torch.ops.load_library({syntax.value(file)})" for file in files)]
    return "\n\n\n".join(["\n".join(dict.fromkeys(header)), *parts]) + "\n"


def inputs_function(program: Program, step: int) -> str:
    """The name of the emitted function that makes the inputs of a step of the plan."""
    reshaped = "shapes" in program.plan[step].kwargs
    return f"inputs_of_call_{step + 1}" if reshaped else "example_inputs"


def _plan(program: Program) -> list[str]:
    lines = []
    for index, step in enumerate(program.plan):
        call = [
            f"inputs = {inputs_function(program, index)}()",
            SEED_STATEMENT,
            "results = model(*inputs)",
        ]
        if step.name != "forward":
            call = [*call, "backward(results)"]
            if index or step.name == "train":
                call.insert(0, "model.zero_grad()")
        if step.name == "train":
            updates, rate = recipes.training(step)
            call.append(f"descend(model.parameters(), rate={syntax.value(rate)})")
            call = [block(f"for _ in range({updates}):", call)]
        lines += ["", *call] if index else call
    return lines


def _inputs(function: str, sources: Sequence[Source]) -> str:
    lines, names = [], []
    for index, source in enumerate(sources):
        if source.role == "input":
            flag = ".requires_grad_()" if recipes.wants_grad(source) else ""
            names.append(f"x{index}")
            lines.append(f"x{index} = {source_expression(source)}{flag}")
    return block(f"def {function}():", [*lines, f"return {tuple_of(names)}"])


class _Model:
    """The class `Model` of one program."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._used = used_tensors(program)
        self._names: list[str] = []
        self._types: list[TensorType | None] = [each.type for each in program.sources]
        self._init: list[str] = []
        self._forward: list[str] = []

    def source(self) -> str:
        program = self._program
        in_parameter_slots = {
            index
            for node in program.nodes
            if node.layer
            for key, value in node.layer.state.items()
            if not key.endswith(allowed.BUFFERS)
            for index in tensors_in(value)
        }
        for index, source in enumerate(program.sources):
            self._add_source(index, source, index in in_parameter_slots)
        inputs = [name for name in self._names if name.startswith("x")]
        for index, node in enumerate(program.nodes):
            self._add_node(index, node)
        results = [self._names[index] for index in program.returns]
        if program.modes:
            self._forward = control.under(
                program.modes, self._forward, inputs, results, syntax.arguments
            )
        else:
            self._forward.append(f"return {results[0] if len(results) == 1 else tuple_of(results)}")
        methods = [block(f"def forward({', '.join(['self', *inputs])}):", self._forward)]
        if self._init:
            methods[:0] = [block("def __init__(self):", ["super().__init__()", *self._init]), ""]
        return block("class Model(torch.nn.Module):", methods)

    def _add_source(self, index: int, source: Source, in_parameter_slot: bool) -> None:
        role = recipes.role(source)
        name = {"input": "x", "weight": "self.w", "const": "c"}[role] + str(index)
        self._names.append(name)
        if role == "const":
            kept, made = constant(source, f"self.{name}")
            self._init += [f"self.{name} = {kept}"] if kept else []
            self._forward.append(f"{name} = {made}")
        elif role == "weight":
            made = source_expression(source)
            if recipes.wants_grad(source):
                self._init.append(f"{name} = torch.nn.Parameter({made})")
            elif in_parameter_slot:
                self._init.append(f"{name} = torch.nn.Parameter({made}, requires_grad=False)")
            else:
                self._init.append(f'self.register_buffer("w{index}", {made})')

    def _add_node(self, index: int, node: Node) -> None:
        first = len(self._names)
        numbers = range(first, first + len(node.outputs))
        targets = [f"t{number}" if number in self._used else "_" for number in numbers]
        while targets and targets[-1] == "_":
            targets.pop()
        if statements := syntax.assignment(node, self._names, targets[0] if targets else "_"):
            self._forward += statements
        else:
            call = self._layer_call(index, node) if node.layer else syntax.call(node, self._names)
            self._forward.append(syntax.unpacking(node, call, targets))
        self._names += [f"t{number}" for number in numbers]
        self._types += node.outputs

    def _layer_call(self, index: int, node: Node) -> str:
        assert node.layer is not None
        args, kwargs, state = node.layer
        names = self._names
        bound = {key: value for key, value in state.items() if key != "training"}
        takes_tensors = bool(tensors_in(args, *kwargs.values()))
        has_state = takes_tensors or bool(_HAS_STATE.search(node.api))
        dtype = self._layer_dtype(node) if has_state else None

        layer = f"{node.api}({syntax.arguments(args, kwargs, names)})"
        told_a_dtype = any(isinstance(leaf, DType) for leaf in leaves((args, *kwargs.values())))
        if dtype not in (None, "unknown") and (dtype != "float32" or told_a_dtype or takes_tensors):
            layer += f".to(torch.{dtype})"
        if state.get("training") is False:
            layer += ".eval()"

        if not takes_tensors:
            attribute = f"self.{node.api.rpartition('.')[2].lower()}_{index}"
            self._init += [SEED_STATEMENT] if has_state else []
            self._init.append(f"{attribute} = {layer}")
            layer = attribute
            only_weights = all(names[i].startswith("self.") for i in tensors_in(*bound.values()))
            if only_weights and dtype != "unknown":
                for key, value in bound.items():
                    slot = re.sub(r"\.(\d+)", r"[\1]", key)
                    self._init.append(f"{layer}.{slot} = {syntax.value(value, names)}")
                bound = {}

        if dtype == "unknown":
            given = [names[i] for i in tensors_in(node.args, *node.kwargs.values())]
            layer = f"in_dtype_of({', '.join([layer, *given])})"
        if not bound:
            return f"{layer}({syntax.arguments(node.args, node.kwargs, names)})"
        parts = [layer, syntax.dictionary(bound, names), syntax.value(node.args, names)]
        parts += [syntax.dictionary(node.kwargs, names)] if node.kwargs else []
        return f"torch.func.functional_call({', '.join(parts)})"

    def _layer_dtype(self, node: Node) -> str | None:
        """That of the first floating-point argument; `unknown` if only running will tell."""
        arguments: list[Argument] = [node.args, *node.kwargs.values()]
        for index in tensors_in(*arguments):
            kind = self._types[index]
            if kind is None:
                return "unknown"
            if dtypes.differentiable(kind.dtype):
                return kind.dtype
        return None
