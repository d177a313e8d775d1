"""Small graphs that are called several times, with one thing changed from call to call.

A compiler must notice the change, compile again, and later come back to the code that it cached.
"""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, TypeAlias

from neuri._core import MUTATORS
from neuri.fuzz.sources import call_numbers
from neuri.fuzz.sources.base import Candidates, Context, Parent, Source
from neuri.graph import Graph
from neuri.graph import program as ir
from neuri.graph.passes import graphs_of
from neuri.graph.program import Call, DType, Node, Program, Ref
from neuri.graph.uses import with_source
from neuri.libraries.common import dtypes, recipes

_MOST_NODES = 4  # Each change costs another compile of the whole graph.
_CROP = MUTATORS.index("crop")
_HAS_TRAINING_MODE = re.compile(r"torch\.nn\.\w*(Dropout|BatchNorm|InstanceNorm|RReLU|Attention)")
_FLOATS = ("float32", "float64", "bfloat16", "float16", "int64")
_INTEGERS = ("int64", "int32", "uint8", "float32")

Sequencer: TypeAlias = Callable[[Program, Random], Program | None]


class CallSequences(Source):
    origins = ("calls",)
    aims_at_faults = True
    takes_code = True
    stage = "aot_eager"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        rules = context.catalogue.rules
        apis = dict.fromkeys(rules[index].api for index in range(len(rules)))
        layers = [api for api in apis if re.fullmatch(r"torch\.nn\.\w+", api)]
        self._layers: dict[Sequencer, list[str]] = {  # What these need is rare in a corpus.
            training: [api for api in layers if _HAS_TRAINING_MODE.match(api)],
            hooks: layers,
        }

    def candidates(self, random: Random) -> Candidates:
        # The other libraries have no guards to get wrong: they trace once for each signature.
        while self.context.library.name == "torch":
            [sequencer] = random.choices([*SEQUENCERS], [*SEQUENCERS.values()])
            parent = self._parent(sequencer, random)
            program = parent and parent.graph.program()
            made = (
                sequencer(_called_once(program), random) if program and not program.modes else None
            )
            graph = next(graphs_of([made]), None)
            yield parent.child(graph, "calls", True) if parent and graph is not None else None

    def _parent(self, sequencer: Sequencer, random: Random) -> Parent | None:
        context, catalogue = self.context, self.context.catalogue
        layers = self._layers.get(sequencer)
        graph: Graph | None = None
        if layers and random.random() < 0.6:
            graph = catalogue.instance_of(random.choice(layers), random)
        elif context.corpus and random.random() < 0.7:
            parent = random.choice(context.corpus)
            if parent.graph.has_code and "while " in parent.graph.program().code:
                return None  # With another number, the loop may never end.
            if len(parent.graph) <= _MOST_NODES:
                return parent
            piece = context.mutator(random).mutate(parent.graph, _CROP, parent.graph)
            is_small = piece and len(piece[0]) <= 2 * _MOST_NODES
            return parent._replace(graph=piece[0]) if piece and is_small else None
        elif catalogue.has_rules:
            graph = catalogue.any_instance(random)
        return None if graph is None else Parent(graph, "rule")


def _called_once(program: Program) -> Program:
    name = "forward" if program.plan[0].name == "forward" else "backward"
    sources = tuple(each._replace(changes=None) for each in program.sources)
    return program._replace(sources=sources, plan=(Call(name),))


def _then(program: Program, *steps: dict[str, Any]) -> Program:
    """With further steps. The executor ends by repeating the first."""
    first = program.plan[0]
    return program._replace(plan=(first, *(first._replace(kwargs=each) for each in steps)))


def _changing(program: Program, lists: dict[int, dict[str, list[Any]]]) -> Program | None:
    """`lists` has the changes of some sources. Each is made, and then the first once more."""
    sources = list(program.sources)
    for index, each in lists.items():
        sources[index] = sources[index]._replace(changes=Call("changes", (), each))
    count = max((len(entries) for each in lists.values() for entries in each.values()), default=0)
    steps = [*({"change": n + 1} for n in range(count)), {"change": 1, "seed": 1}]
    return _then(program._replace(sources=tuple(sources)), *steps) if count else None


def _tensor_inputs(program: Program) -> dict[int, ir.Source]:
    """Those that can change on their own."""
    return {
        index: each
        for index, each in enumerate(program.sources)
        if each.role == "input" and not (each.layout or each.storage or each.tensor)
    }


def _one_of(inputs: dict[int, ir.Source], random: Random) -> Sequence[tuple[int, ir.Source]]:
    return random.sample([*inputs.items()], min(1, len(inputs)))


def scalar(program: Program, random: Random) -> Program | None:
    """A number becomes an input, unless one is. Dynamo makes it a symbol when it first changes."""
    if not any(each.layout == ir.SCALAR and each.role == "input" for each in program.sources):
        if (lifted := call_numbers.as_input(program, random)) is None:
            return None
        program = lifted
    scalars = {
        index: each
        for index, each in enumerate(program.sources)
        if each.layout == ir.SCALAR and each.role == "input" and each.recipe.args
    }
    lists: dict[int, dict[str, list[Any]]] = {}
    for index, source in _one_of(scalars, random):
        value, dtype = source.recipe.args[0], source.type.dtype
        if dtype != "bool" and value % 1 == 0 and random.random() < 0.2:
            # 2 and 2.0 are equal, and promote a tensor differently.
            lists[index] = {"dtype": [DType("float64" if dtype == "int64" else "int64")]}
        else:
            lists[index] = {"value": call_numbers.others(value, random)}
    return _changing(program, lists)


def attribute(program: Program, random: Random) -> Program | None:
    made = call_numbers.as_state(program, random)
    return made and _then(made[0], *({"before": name} for name in made[1]))


def dtype(program: Program, random: Random) -> Program | None:
    """Most calls need equal dtypes, so mostly all inputs of one dtype change together."""
    inputs = _tensor_inputs(program)
    for index, source in _one_of(inputs, random):
        old = source.type.dtype
        choices = _FLOATS if dtypes.differentiable(old) else _INTEGERS
        new = DType(random.choice([each for each in choices if each != old]))
        alike = [n for n, each in inputs.items() if each.type.dtype == old]
        chosen = alike if random.random() < 0.7 else [index]
        return _changing(program, {n: {"dtype": [new]} for n in chosen})
    return None


def shape(program: Program, random: Random) -> Program | None:
    """Equal extents change together. The second change meets the code for dynamic extents."""
    inputs = _tensor_inputs(program)
    extents = [extent for each in inputs.values() for extent in each.type.shape]
    # Another shape would have `out=` resize its tensor, which is deprecated.
    if not extents or any("out" in node.kwargs for node in program.nodes):
        return None
    old = random.choice(extents)
    new = [old + 1, random.choice([2 * old + 3, max(old - 1, 2)]), random.choice([1, 1, 0, 17])]
    lists = {
        index: {"shape": [[n if x == old else x for x in each.type.shape] for n in new]}
        for index, each in inputs.items()
        if old in each.type.shape
    }
    return _changing(program, lists)


def layout(program: Program, random: Random) -> Program | None:
    inputs = {n: each for n, each in _tensor_inputs(program).items() if each.type.shape}
    for index, source in _one_of(inputs, random):
        extents = source.type.shape
        order = random.sample(range(len(extents)), len(extents))
        permuted = [*recipes.dense_strides(extents, order)]
        gaps = [2 * each for each in recipes.row_major(extents)]
        broadcast = [0, *recipes.row_major(extents)[1:]]
        ways = [(permuted, None), (gaps, None), (broadcast, None), (None, source.offset + 3)]
        if len(extents) == 1:
            del ways[0]
        strides, offsets = zip(*random.sample(ways, 2), strict=True)
        lists = {"strides": [*strides], "offset": [*offsets]}
        return _changing(program, {index: {key: x for key, x in lists.items() if any(x)}})
    return None


def gradient(program: Program, random: Random) -> Program | None:
    inputs = _tensor_inputs(program)
    inexact = {n: each for n, each in inputs.items() if dtypes.differentiable(each.type.dtype)}
    lists = {index: {"grad": [not each.grad]} for index, each in _one_of(inexact, random)}
    return _changing(program._replace(plan=(Call("backward"),)), lists)


def aliasing(program: Program, random: Random) -> Program | None:
    """Two inputs come to share their storage, or to be one tensor. The model writes to one."""
    inputs = {n: each for n, each in _tensor_inputs(program).items() if not each.grad}
    pairs = [(a, b) for a in inputs for b in inputs if a < b and inputs[a].type == inputs[b].type]
    if inputs and not program.code and (not pairs or random.random() < 0.5):
        pairs = [(twin := random.choice([*inputs]), len(program.sources))]
        program = with_source(program, inputs[twin])
    if not pairs:
        return None
    first, second = random.choice(pairs)
    if not program.code:
        nodes = list(program.nodes)
        write = Node("torch.Tensor.mul_", (Ref(second), 2), {}, ())
        nodes.insert(random.choice([0, random.randint(0, len(nodes))]), write)
        program = program._replace(nodes=tuple(nodes))
    label = 1 + max(max(each.storage, each.tensor) for each in program.sources)
    if random.random() < 0.5:
        return _changing(program, {n: {"tensor": [label]} for n in (first, second)})
    shared = {"storage": [label, label]}
    return _changing(program, {first: shared, second: {**shared, "offset": [None, 1]}})


def training(program: Program, random: Random) -> Program | None:
    if not ("training" in program.code or any(map(_HAS_TRAINING_MODE.search, _words(program)))):
        return None
    return _then(program, {"training": False}, {"training": True}, {"training": False, "seed": 1})


def grad_mode(program: Program, random: Random) -> Program | None:
    modes = random.sample(("on", "off", "inference"), 2)
    steps = [Call("forward", (), {"grad_mode": each}) for each in modes]
    return program._replace(plan=tuple(random.sample([*steps, Call("backward")], 3)))


def autocast(program: Program, random: Random) -> Program | None:
    if not re.search("(?i)mm|matmul|linear|conv|attention", " ".join(_words(program))):
        return None
    return _then(program, *({"autocast": DType(each)} for each in ("bfloat16", "float16")))


def _words(program: Program) -> list[str]:
    return [program.code, *(node.api for node in program.nodes)]


def hooks(program: Program, random: Random) -> Program | None:
    if not re.search(r"torch\.nn\.[A-Z]", " ".join(_words(program))):
        return None
    return _then(program, {"hook": random.choice(("forward", "pre"))}, {"hook": "remove"})


def outputs(program: Program, random: Random) -> Program | None:
    """The caller writes to the results, or passes them in again."""
    key = random.choice(("write", "feed"))
    return _then(program, {key: True}, {key: True, "seed": 1})


# With their weights. Those that suit few graphs weigh more than their share.
SEQUENCERS: dict[Sequencer, float] = {
    scalar: 6,
    attribute: 4,
    dtype: 1.5,
    shape: 1,
    layout: 1.5,
    gradient: 1,
    aliasing: 1.5,
    training: 2,
    grad_mode: 1,
    autocast: 3,
    hooks: 1,
    outputs: 1.5,
}
