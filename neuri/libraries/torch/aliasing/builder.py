"""Builds a program by running each call as it is added, and refuses one that is not defined.

Eager mode knows every shape, stride and alias, so the statements need no model of the operators.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neuri.graph.program import Argument, Call, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import leaves, mapped
from neuri.libraries.torch.adapter import arrays, calls, helpers, tensors

# The largest values of each dtype. Sums of these are exact, and the oracle's tolerance is below 1.
LIMITS = {
    **dict.fromkeys(("float32", "complex64"), 2000),
    **dict.fromkeys(("float64", "complex128", "int64", "int32"), 10_000),
    **dict.fromkeys(("float16", "int16"), 100),
    **dict.fromkeys(("int8", "uint8"), 11),
    "bool": 1,
}
_MOST_ELEMENTS = 2048


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CHANGE_METADATA = _names("as_strided_ squeeze_ swapaxes_ swapdims_ t_ transpose_ unsqueeze_")
# Whether these copy or raise depends on strides, which few operators promise of their results.
_NEED_STRIDES = _names("""
    as_strided as_strided_ as_strided_scatter contiguous flatten ravel reshape reshape_as view
    view_as view_as_complex
""")
# These do no arithmetic, so an integer of any size may pass.
_MOVERS = _names("__setitem__ cat clone contiguous copy_ fill_ flip roll stack zero_")
# These read other elements than the one that they write, so no operand may overlap the target.
_OUT_OF_STEP = ("index", "scatter", "put", "cum", "cat", "stack", "mm", "mv", "gather", "sum")
_AUGMENTED = _names("__iadd__ __iand__ __imul__ __ior__ __isub__ __ixor__")


class UnfitError(Exception):
    """The statement does not suit its operands, and has changed no tensor."""


class SpoiltError(Exception):
    """A write has left values that are not exact, so the program must be given up."""


@dataclass(eq=False)
class Value:
    tensor: Tensor
    source: Source | None = None
    is_view: bool = False  # Of another value.
    # A write is undefined if elements of it or of its base share memory, and `torch.compile` bans
    # one through an `as_strided` of a view.
    read_only: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def dtype(self) -> str:
        return tensors.DTYPE_NAMES[self.tensor.dtype]

    @property
    def storage(self) -> int:
        return int(self.tensor.untyped_storage()._cdata)


class Builder:
    def __init__(self, random: Random, cache: tensors.TensorCache, exact: bool = True) -> None:
        """Unless it is `exact`, values may be any, and only overlaps are refused."""
        self.random = random
        self.pool: list[Value] = []  # What statements may use, the newest last.
        self.sources: list[Value] = []
        self.written: list[Value] = []
        self._cache = cache
        self._exact = exact
        self._steps: list[tuple[Node, list[Value]]] = []  # With values in the place of `Ref`s.
        self._loose: set[int] = set()  # Storages whose tensors' strides are not promised.
        self._owners: dict[int, Tensor] = {}  # The first tensor of each storage.
        self._reinterpreted: set[int] = set()  # Storages that are seen in several dtypes.

    def start(self, sources: Sequence[Source], made: Sequence[Tensor]) -> list[Value]:
        added = [self._add_source(*each) for each in zip(sources, made, strict=True)]
        # Literals are indices and masks, which must keep their values.
        self.pool += (v for v, s in zip(added, sources, strict=True) if s.recipe.name != "literal")
        return added

    def new(self, kind: TensorType, recipe: Call, role: str = "input") -> Value:
        source = Source(role, kind, recipe)
        return self._add_source(source, self._cache.dense(source))

    def _add_source(self, source: Source, tensor: Tensor) -> Value:
        self.sources.append(
            value := Value(tensor, source, read_only=arrays.overlaps_itself(tensor))
        )
        self._owners.setdefault(value.storage, tensor)
        return value

    def assume(self, node: Node) -> list[Value]:
        """Adds a node without running it. Tensors of ones stand in for its results."""
        outputs = [stand_in(kind) for kind in node.outputs]
        self._steps.append((node, values := [Value(each) for each in outputs]))
        self.distrust_strides(values)
        return values

    def distrust_strides(self, values: Sequence[Value]) -> None:
        self._loose.update(each.storage for each in values)

    def pick(self, suits: Callable[[Value], object] = bool) -> Value:
        """Mostly a recent value, so that statements form chains."""
        fitting = [each for each in self.pool if suits(each)]
        if not fitting:
            raise UnfitError
        if self.random.random() < 0.35:
            return self.random.choice(fitting)
        return fitting[-min(1 + int(self.random.expovariate(0.7)), len(fitting))]

    def has_promised_strides(self, value: Value) -> bool:
        return value.storage not in self._loose

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back the nodes of a statement that turns out not to fit."""
        steps, pool = len(self._steps), list(self.pool)
        try:
            yield
        except UnfitError:
            del self._steps[steps:]
            self.pool = pool
            raise

    def method(self, name: str, *args: Argument, **kwargs: Argument) -> Value:
        return self.function(f"Tensor.{name}", *args, **kwargs)

    def function(self, name: str, *args: Argument, **kwargs: Argument) -> Value:
        """One of the call's results, or its first operand if it has none."""
        outputs = self.call(Node(f"torch.{name}", args, kwargs, ()))
        return self.random.choice(outputs or _values_in(args)[:1])

    def call(self, node: Node) -> list[Value]:
        """Runs and adds a node whose operands are values. Raises UnfitError or SpoiltError."""
        name = node.api.rpartition(".")[2]
        operands = _values_in((node.args, *node.kwargs.values()))
        targets = _targets(node, name)
        self._check_operands(node, name, operands, targets)
        args, kwargs = mapped((node.args, node.kwargs), _real)
        function = calls.resolve(node.api)
        try:
            results = helpers.tensors(function(*args, **kwargs))
        except (RuntimeError, IndexError, ValueError) as error:  # Eager mode's refusals.
            raise UnfitError from error
        outputs = [Value(each) for each in results]
        self._check_results(name, operands, targets, outputs)
        kinds = tuple(tensors.describe(each.tensor) for each in outputs)
        self._steps.append((node._replace(outputs=kinds), outputs))
        self.written += targets
        if name in CHANGE_METADATA:  # Its earlier names no longer have their stated types.
            self.pool = [each for each in self.pool if each.tensor is not operands[0].tensor]
        # A write returns its target, which programs sometimes use. Older foreach writes give None.
        if not targets or (self.random.random() < 0.15 and not name.startswith("_foreach")):
            self.pool += outputs[:4]
        return outputs

    def _check_operands(
        self, node: Node, name: str, operands: list[Value], targets: list[Value]
    ) -> None:
        if name in _NEED_STRIDES and not self.has_promised_strides(operands[0]):
            raise UnfitError
        if name.startswith("as_strided") and not _stays_inside(node):
            raise UnfitError
        if name.endswith("_scatter") and operands[0].read_only:
            raise UnfitError
        lasting = [
            each.tensor for each in self.sources if each.source and each.source.role != "input"
        ]
        if name in CHANGE_METADATA and any(operands[0].tensor is each for each in lasting):
            raise UnfitError  # The next call would meet another shape.
        others = list(operands)
        for target in targets:
            others.remove(target)
            if target.read_only or _collides(node, name, target, others):
                raise UnfitError
        if targets and name not in _MOVERS and not all(map(self._is_exact, operands)):
            raise UnfitError

    def _check_results(
        self, name: str, operands: list[Value], targets: list[Value], outputs: list[Value]
    ) -> None:
        for output in outputs:
            if not 0 < output.tensor.numel() <= _MOST_ELEMENTS or output.dtype not in LIMITS:
                raise UnfitError
            if bases := [each for each in (*targets, *operands) if each.storage == output.storage]:
                output.read_only = bases[0].read_only or arrays.overlaps_itself(output.tensor)
                output.read_only |= name.startswith("as_strided") and bases[0].is_view
                output.is_view = bases[0].is_view or output.tensor is not bases[0].tensor
                if output.tensor.is_floating_point() != bases[0].tensor.is_floating_point():
                    self._reinterpreted.add(output.storage)
                continue
            if name not in _MOVERS and not all(map(self._is_exact, [*operands, output])):
                raise UnfitError
            self._owners[output.storage] = output.tensor
            plain = all(x.tensor.is_contiguous() and self.has_promised_strides(x) for x in operands)
            if not (plain and output.tensor.is_contiguous()) and name != "contiguous":
                self._loose.add(output.storage)
        for target in targets:
            if name not in _MOVERS and not self._is_exact(target):
                raise SpoiltError
        if not all(self._has_plain_bits(each.storage) for each in [*targets, *outputs]):
            raise SpoiltError if targets else UnfitError

    def _is_exact(self, value: Value) -> bool:
        return not self._exact or is_small(value.tensor, LIMITS[value.dtype])

    def _has_plain_bits(self, storage: int) -> bool:
        """Floats that are also seen as integers must stay whole. A zero's sign may differ."""
        if not self._exact or storage not in self._reinterpreted:
            return True
        owner = self._owners[storage]
        data = torch.empty(0, dtype=owner.dtype).set_(owner.untyped_storage())
        if not data.is_floating_point():
            return True
        whole = is_small(data, LIMITS[tensors.DTYPE_NAMES[data.dtype]]) and data.equal(data.round())
        return whole and not (data.signbit() & (data == 0)).any()

    def unread(self) -> list[Value]:
        """The nodes' results in the pool that nothing has read."""
        read = self._read()
        return [each for each in self.pool if each.source is None and each not in read]

    def unused_partners(self) -> list[Value]:
        """The sources that share storage with another, and that nothing has read."""
        read, storages = self._read(), [each.storage for each in self.sources]
        unused = (each for each in self.sources if each in self.pool and each not in read)
        return [each for each in unused if storages.count(each.storage) > 1]

    def _read(self) -> set[Value]:
        parts = [(n.args, *n.kwargs.values(), *_layer_parts(n)) for n, _ in self._steps]
        return set(_values_in(parts))

    def program(self, returns: Sequence[Value]) -> Program:
        """Without the sources that nothing uses."""
        used = self._read().union(returns)
        sources = [each for each in self.sources if each in used]
        made = [each for _, outputs in self._steps for each in outputs]
        refs = {each: Ref(number) for number, each in enumerate([*sources, *made])}
        nodes = tuple(with_operands(node, refs.__getitem__) for node, _ in self._steps)
        described = tuple(each.source for each in sources if each.source)
        return Program("torch", described, nodes, tuple(refs[each].index for each in returns))


def bound(node: Node, values: Sequence[Value]) -> Node:
    """A graph's node, with values in the place of its `Ref`s."""
    return with_operands(node, lambda ref: values[ref.index], Ref)


def with_operands(node: Node, change: Callable[[Any], Any], kind: type = Value) -> Node:
    """The node with `change(operand)` for each operand, which is of this `kind`."""

    def convert(argument: Argument) -> Argument:
        return mapped(argument, lambda leaf: change(leaf) if isinstance(leaf, kind) else leaf)

    layer = node.layer and type(node.layer)(*map(convert, node.layer))
    return node._replace(args=convert(node.args), kwargs=convert(node.kwargs), layer=layer)


def stand_in(kind: TensorType | None) -> Tensor:
    """Empty for a tensor that no statement may use."""
    if kind is None or kind.dtype not in LIMITS or np.prod(kind.shape, dtype=float) > 1 << 16:
        return torch.empty(0)
    return torch.ones(kind.shape, dtype=tensors.DTYPES[kind.dtype])


def is_small(tensor: Tensor, limit: int) -> bool:
    return bool(np.abs(tensor.numpy(force=True).astype(complex)).max(initial=0) <= limit)


def _layer_parts(node: Node) -> list[Argument]:
    layer = node.layer
    return [layer.args, *layer.kwargs.values(), *layer.state.values()] if layer else []


def _values_in(argument: Argument) -> list[Value]:
    return [leaf for leaf in leaves(argument) if isinstance(leaf, Value)]


def _real(leaf: Argument) -> Any:
    return leaf.tensor if isinstance(leaf, Value) else calls.substitute([leaf], ())[0]


def _targets(node: Node, name: str) -> list[Value]:
    """The operands whose elements the call writes."""
    in_place = name.endswith("_") and not name.endswith("__") and name not in CHANGE_METADATA
    if in_place or name in _AUGMENTED or name == "__setitem__" or node.kwargs.get("inplace"):
        return _values_in(node.args[0])
    return _values_in(node.kwargs.get("out"))


def _collides(node: Node, name: str, target: Value, others: list[Value]) -> bool:
    """Whether another operand has some of the written memory, other than element for element."""
    written, in_step = target.tensor.detach(), not any(word in name for word in _OUT_OF_STEP)
    sharing = [each.tensor for each in others if each.storage == target.storage]
    if not sharing:
        return False
    if name == "__setitem__":
        in_step = not any(isinstance(each, Value) for each in leaves(node.args[1]))
        try:
            written = written[node.args[1]] if in_step else written
        except IndexError:
            return True
    places = arrays.addresses_of(written)
    for other in sharing:
        if other.dtype != written.dtype:
            return True
        read = arrays.addresses_of(other)
        is_same = other.shape == written.shape and np.array_equal(places, read)
        is_same &= (other.is_conj(), other.is_neg()) == (written.is_conj(), written.is_neg())
        if np.isin(places, read).any() and not (in_step and is_same and name[:8] != "_foreach"):
            return True
    return False


def _stays_inside(node: Node) -> bool:
    """Whether an `as_strided` call reaches only elements of its operand."""
    scatters = node.api.endswith("scatter")
    tensor, (shape, strides, *offset) = node.args[0].tensor, node.args[1 + scatters :]
    wanted = arrays.addresses(shape, strides, offset[0] if offset else tensor.storage_offset())
    inside = np.isin(wanted, arrays.addresses_of(tensor)).all()
    return bool(inside and not (scatters and arrays.repeats(wanted)))
