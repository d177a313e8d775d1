"""Writes a graph as a Python model file that needs only torch.

Tensor number 3 is called `x3` if it is an input, `self.w3` a weight, `c3` a constant, and `t3` the
output of a node.
"""

import re
from collections.abc import Mapping, Sequence

from neuri.code import module
from neuri.graph.program import Argument, DType, Node, Program, Source, TensorType
from neuri.graph.uses import leaves, tensors_in, used_tensors
from neuri.libraries.common import dtypes, recipes
from neuri.libraries.common.emit import Emitter, inputs_function, name_outputs, returning
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import allowed, custom, emit_calls, syntax
from neuri.libraries.torch.adapter.emit_shared import SharedSources
from neuri.libraries.torch.adapter.emit_sources import Spell, constant, source_expression

SEED_STATEMENT = f"torch.manual_seed({recipes.SEED})"

_CARRIED = ("helpers", "modes", "control", "outline", "between_calls")
HELPERS = tuple(f"{__package__}.{name}" for name in _CARRIED)
HAS_STATE = re.compile(
    "Conv|Linear|Bilinear|Norm|Embed|RNN|GRU|LSTM|PReLU|Attention|Transf|WithLoss"
)


class _TorchEmitter(Emitter):
    helpers = HELPERS
    read_array = (
        "torch.from_numpy(numpy.load({path})).flatten().reshape(shape).to(dtype, copy=True)"
    )
    refusal = staticmethod(allowed.refusal)

    def header(self, program: Program, imports: list[str], code: str) -> list[str]:
        lines = [*imports, *["import numpy"] * bool(recipes.array_names(program)), "import torch"]
        if any(map(syntax.uses_functional, program.nodes)):
            lines.append("import torch.nn.functional as F")
        if program.code:
            needed = module.imports(program.code, allowed.code_vocabulary())
            lines = [each for each in needed if "torch" not in each] + lines + needed
        if files := custom.files(program):
            lines += ["", *(line for file in files for line in custom.loading(file))]
        return list(dict.fromkeys(lines))

    def model(self, program: Program) -> str:
        return "\n\n\n".join(
            [*SharedSources(program).definitions(), model_source(program, "Model")]
        )

    def before_inputs(self, program: Program, sources: Sequence[Source]) -> list[str]:
        return SharedSources(program).before_inputs(sources)

    def inputs(self, program: Program, sources: Sequence[Source]) -> dict[str, str]:
        return {f"x{at}": each for at, each in SharedSources(program).inputs(sources).items()}

    def main(self, program: Program) -> list[str]:
        lines = ["torch.set_num_threads(1)", "model = Model()"]
        for index, step in enumerate(program.plan):
            call = [
                f"inputs = {inputs_function(program, index)}()",
                SEED_STATEMENT,
                emit_calls.in_contexts(program, index, "results = model(*inputs)"),
            ]
            prepared = emit_calls.preparation(program, index, "results")
            if step.name != "train":
                call[1:1] = prepared
            if step.name != "forward":
                call = [*call, f"backward({emit_calls.numbers_in(program, 'results')})"]
                if index or step.name == "train":
                    call.insert(0, "model.zero_grad()")
            if step.name == "train":
                updates, rate = recipes.training(step)
                call.append(f"descend(model.parameters(), rate={syntax.value(rate)})")
                call = [*prepared, block(f"for _ in range({updates}):", call)]
            lines += ["", *call] if index else call
        return lines


script, module_source = _TorchEmitter().script, _TorchEmitter().module_source
header = _TorchEmitter().header


def model_source(
    program: Program,
    name: str,
    weights: Mapping[int, str] | None = None,
    spell: Spell = source_expression,
) -> str:
    """`weights` has, by the number of a source, what to write instead of its recipe."""
    if program.code:
        shared = SharedSources(program, spell)
        made = [shared.weight(i) for i, each in enumerate(program.sources) if each.role == "weight"]
        return module.with_weights(
            module.starting_with(program.code, shared.before_weights()), made
        )
    return _Model(program, weights or {}, spell).source(name)


def model_parts(program: Program, spell: Spell) -> tuple[list[str], list[str], list[str]]:
    """The statements of `__init__`, those of `forward` but its last, and each tensor's name."""
    return _Model(program, {}, spell).parts()


class _Model:
    """The class of one program."""

    def __init__(self, program: Program, weights: Mapping[int, str], spell: Spell) -> None:
        self._spell = spell
        self._weights = weights
        self._program = program
        self._used = used_tensors(program)
        self._names: list[str] = []
        self._types: list[TensorType | None] = [each.type for each in program.sources]
        self._shared = SharedSources(program, spell)
        self._init = [] if weights else self._shared.before_weights()
        self._forward: list[str] = []

    def parts(self) -> tuple[list[str], list[str], list[str]]:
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
        for index, node in enumerate(program.nodes):
            self._add_node(index, node)
        return self._init, self._forward, self._names

    def source(self, name: str) -> str:
        _, statements, names = self.parts()
        inputs = [each for each in names if each.startswith("x")]
        body = returning(self._program, statements, names, syntax.SPELLER)
        methods = [block(f"def forward({', '.join(['self', *inputs])}):", body)]
        if self._init:
            methods[:0] = [block("def __init__(self):", ["super().__init__()", *self._init]), ""]
        return block(f"class {name}(torch.nn.Module):", methods)

    def _add_source(self, index: int, source: Source, in_parameter_slot: bool) -> None:
        role = recipes.role(source)
        name = {"input": "x", "weight": "self.w", "const": "c"}[role] + str(index)
        self._names.append(name)
        if role == "const":
            kept, made = constant(source, f"self.{name}", self._spell)
            self._init += [f"self.{name} = {kept}"] if kept else []
            self._forward.append(f"{name} = {made}")
        elif role == "weight":
            made = self._weights.get(index) or self._shared.weight(index)
            if recipes.wants_grad(source) and made == self._shared.existing_weight(index):
                self._init.append(f"{name} = {made}")
            elif recipes.wants_grad(source):
                self._init.append(f"{name} = torch.nn.Parameter({made})")
            elif in_parameter_slot:
                self._init.append(f"{name} = torch.nn.Parameter({made}, requires_grad=False)")
            else:
                self._init.append(f'self.register_buffer("w{index}", {made})')

    def _add_node(self, index: int, node: Node) -> None:
        targets = name_outputs(node, self._names, self._used)
        if statements := syntax.assignment(node, self._names, targets[0] if targets else "_"):
            self._forward += statements
        else:
            call = self._layer_call(index, node) if node.layer else syntax.call(node, self._names)
            self._forward.append(syntax.unpacking(node, call, targets))
        self._types += node.outputs

    def _layer_call(self, index: int, node: Node) -> str:
        assert node.layer is not None
        args, kwargs, state = node.layer
        names = self._names
        bound = {key: value for key, value in state.items() if key != "training"}
        takes_tensors = bool(tensors_in(args, *kwargs.values()))
        has_state = takes_tensors or bool(HAS_STATE.search(node.api))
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
        """The dtype of the call's first floating-point tensor; `unknown` if only a run tells."""
        arguments: list[Argument] = [node.args, *node.kwargs.values()]
        for index in tensors_in(*arguments):
            kind = self._types[index]
            if kind is None:
                return "unknown"
            if dtypes.differentiable(kind.dtype):
                return kind.dtype
        return None
