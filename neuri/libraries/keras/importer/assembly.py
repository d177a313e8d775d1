"""Joins a blueprint's calls into a typed graph, leaving out those that no node can express."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import keras

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.graph.program import Call, DType, Name, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import arguments_of, inputs_of, mapped, renumbered, tensors_in
from neuri.libraries.common import dtypes
from neuri.libraries.keras.adapter import helpers, network
from neuri.libraries.keras.adapter.policies import node_dtype
from neuri.libraries.keras.adapter.space import FLOATS
from neuri.libraries.keras.data import errors
from neuri.libraries.keras.importer import configs
from neuri.libraries.keras.importer.blueprint import INPUT, PASS, Blueprint, LayerCall, Spec, Wire
from neuri.libraries.keras.importer.configs import LeftOut

_BATCH = 2
# For an extent that the model leaves open. The image models that stride most need about 75.
_OPEN_EXTENTS = (8, 32, 96, 224)
_NAMES_SHOWN = 3
_PASSING = (PASS, "ConvertToTensor")


def assemble(blueprint: Blueprint) -> tuple[Graph, list[str]]:
    order, attempts = blueprint.in_order(), []
    for extent in _OPEN_EXTENTS:
        attempts.append(attempt := _Assembly(extent))
        for key in order:
            attempt.add(key, blueprint.calls[key])
        if not attempt.refusals or not attempt.guessed:
            break
    best = min(attempts, key=lambda attempt: attempt.refusals)
    if not best.nodes:
        raise UserError("; ".join(["a graph can hold none of its layers", *best.notes()]))
    skipped = [f"left out a result of type {name}" for name in sorted(blueprint.skipped)]
    return best.graph(), [*best.notes(), *skipped]


class _Assembly:
    """Numbers tensors in the order they are made. `graph` then moves the sources to the front."""

    def __init__(self, open_extent: int) -> None:
        self.nodes: list[tuple[Node, range]] = []
        self.refusals = 0  # Layers that Keras would not build on their inputs.
        self.guessed = False  # Whether `open_extent` made a difference.
        self._open_extent = open_extent
        self._types: list[TensorType] = []
        self._sources: dict[int, Source] = {}
        self._made: dict[tuple[Hashable, int], Ref] = {}
        self._gaps: dict[Hashable, TensorType] = {}  # Calls left out, with their input's type.
        self._left_out: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._dropped: list[str] = []

    def add(self, key: Hashable, call: LayerCall) -> None:
        args, kwargs = mapped((call.args, call.kwargs), self._resolve)
        call = call._replace(args=args, kwargs=kwargs)
        if call.kind == INPUT:
            outputs = [self._source(self._concrete(call.config["spec"]))]
        elif call.kind in _PASSING and not call.custom:
            outputs = [Ref(index) for index in tensors_in(args)]
        else:
            try:
                outputs = self._place(call)
            except LeftOut as reason:
                self._left_out[call.kind, str(reason)].append(call.name)
                read = [self._types[index] for index in tensors_in(args)]
                self._gaps[key], outputs = next(iter(read), TensorType("float32", ())), []
        self._made.update({(key, index): each for index, each in enumerate(outputs)})

    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(self._dropped))
        for (kind, reason), names in self._left_out.items():
            more = len(names) - _NAMES_SHOWN
            listed = ", ".join(map(repr, names[:_NAMES_SHOWN])) + f" and {more} more" * (more > 0)
            notes.append(f"left out {kind!r} ({listed}): {reason}")
        return notes

    def graph(self) -> Graph:
        read = {index for node, _ in self.nodes for index in inputs_of(node)}
        sources = {index: source for index, source in self._sources.items() if index in read}
        made = [index for _, outputs in self.nodes for index in outputs]
        numbers = {old: new for new, old in enumerate([*sources, *made])}
        nodes = tuple(renumbered(node, numbers) for node, _ in self.nodes)
        returns = tuple(numbers[index] for index in made if index not in read)
        return Graph(Program("keras", tuple(sources.values()), nodes, returns))

    def _resolve(self, value: Any) -> Any:
        if not isinstance(value, Wire):
            return value
        place = value.call, value.index
        if place not in self._made:
            if value.call not in self._gaps:
                raise UserError("the model reads an output that its layer does not have")
            # The layer was left out, so a new input stands for its output.
            kind = self._concrete(value.spec) if value.spec else self._gaps[value.call]
            self._made[place] = self._source(kind)
        return self._made[place]

    def _concrete(self, spec: Spec) -> TensorType:
        if spec.dtype not in dtypes.NAMES:
            spec = spec._replace(dtype="int32")  # Strings, which only a lookup can read.
        if not all(each is None or (type(each) is int and each >= 0) for each in spec.shape):
            raise UserError(f"{list(spec.shape)} is not a shape")
        self.guessed |= None in spec.shape[1:]
        usual = (_BATCH, *[self._open_extent] * len(spec.shape))
        pairs = zip(spec.shape, usual, strict=False)
        return TensorType(spec.dtype, tuple(guess if n is None else n for n, guess in pairs))

    def _source(self, kind: TensorType) -> Ref:
        index = len(self._types)
        self._types.append(kind)
        self._sources[index] = Source("input", kind, Call("normal", (), {"seed": index + 1}))
        return Ref(index)

    def _place(self, call: LayerCall) -> list[Ref]:
        node = configs.node_of(call, self._dropped)
        plain = Ref | DType | Name | int | float | str | None
        if not all(isinstance(leaf, plain) for leaf in arguments_of(node)):
            raise LeftOut("it reads a weight or a constant of the model's own")
        if node.layer:
            node = self._with_indices(node, node.layer.kwargs.get("input_dim"))
            node = self._in_dtype(node, configs.dtype_of(call.config))
        return self._append(node)

    def _with_indices(self, node: Node, bound: int | None) -> Node:
        """Gives an embedding an input of integers below `bound`, the size of its table."""
        if bound is None or not isinstance(node.args[0], Ref):
            return node
        old = node.args[0].index
        if old not in self._sources:
            return node
        dtype, shape = self._types[old]
        new = self._source(TensorType(dtype if dtype == "int64" else "int32", shape))
        source = self._sources[new.index]
        recipe = source.recipe._replace(name="integers", args=(0, bound))
        self._sources[new.index] = source._replace(recipe=recipe)
        return node._replace(args=(new,))

    def _in_dtype(self, node: Node, dtype: str | None) -> Node:
        """Spells out the cast that a layer makes of its floating-point inputs."""
        if dtype not in FLOATS:
            return node
        refs = {index: Ref(index) for index in inputs_of(node)}
        for index in tensors_in(node.args):
            if self._types[index].dtype in set(FLOATS) - {dtype}:
                cast = Node("keras.ops.cast", (Ref(index), DType(dtype)), {}, ())
                [refs[index]] = self._append(cast)
        return node._replace(args=network.substitute(node.args, refs))

    def _append(self, node: Node) -> list[Ref]:
        types = self._output_types(node)
        numbers = range(len(self._types), len(self._types) + len(types))
        self._types += types
        self.nodes.append((node._replace(outputs=tuple(types)), numbers))
        return [Ref(number) for number in numbers]

    def _output_types(self, node: Node) -> Sequence[TensorType]:
        read = {index: self._types[index] for index in inputs_of(node)}
        symbols = {i: keras.KerasTensor(kind.shape, kind.dtype) for i, kind in read.items()}
        args, kwargs = network.substitute((node.args, node.kwargs), symbols)
        dtype = node_dtype(node, (kind.dtype for kind in read.values()))
        try:
            with network.without_initialisers():
                function = network.construct(node, dtype) if node.layer else None
                outputs = helpers.tensors((function or network.resolve(node.api))(*args, **kwargs))
            if any(not extent or extent < 0 for each in outputs for extent in each.shape):
                raise ValueError(f"its output would have the shape {outputs[0].shape}")
        except Exception as error:
            self.refusals += 1
            raise LeftOut(errors.BACKENDS.result(error, tidy=errors.tidy).message) from error
        return [TensorType(each.dtype, tuple(each.shape)) for each in outputs]
