"""Whole programs of views and writes: new ones, mutants of those, and ordinary graphs with some."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random

from neuri.graph.program import Call, Node, Program, Source
from neuri.libraries.common import sharing
from neuri.libraries.common.library import AliasPrograms
from neuri.libraries.torch.adapter import helpers
from neuri.libraries.torch.adapter.shared import SharedTensors
from neuri.libraries.torch.adapter.tensors import TensorCache
from neuri.libraries.torch.aliasing import placing
from neuri.libraries.torch.aliasing.builder import (
    Builder,
    SpoiltError,
    UnfitError,
    Value,
    bound,
    stand_in,
    with_operands,
)
from neuri.libraries.torch.aliasing.views import NEAR_VIEWS, VIEWS, Statement
from neuri.libraries.torch.aliasing.writes import READS, WRITES

_KINDS = (VIEWS, WRITES, READS, NEAR_VIEWS)
_KIND_WEIGHTS = (33, 34, 23, 10)
_BACKWARD = 0.15
_TRIES = 8  # For each statement.
_MOST_NODES = 28
_MOST_RESULTS = 5
# AOTAutograd raises on many programs that write to one of two overlapping inputs and return a view
# of one. That would hide their other faults, so only this share of them keeps the view. The
# others return it plus 1, and not a clone, which Inductor would often turn back into the view.
_SHARED_VIEW_RETURNED = 0.15


class TorchAliasPrograms(AliasPrograms):
    def __init__(self, cache: TensorCache) -> None:
        self._cache = cache

    def generate(self, random: Random) -> Program | None:
        with suppress(SpoiltError, UnfitError):
            sources = placing.first_sources(random, random.random() < _BACKWARD)
            b, _ = self._builder(random, sources)
            count = random.randint(3, random.choice((6, 9, 12)))
            kinds = random.choices(_KINDS, _KIND_WEIGHTS, k=count - 1)
            kinds.insert(random.randint(1, count - 1), WRITES)
            for kind in kinds:
                _add_statement(b, kind)
            for source in b.unused_partners():  # Such a source would be dropped.
                _add_statement(b, random.choice((READS, READS, WRITES)), source)
            return self._checked(_returning(b, _results(b)))
        return None

    def mutate(self, program: Program, random: Random) -> Program | None:
        """Changes how its sources lie in memory, adds statements, or drops or rewires a node."""
        sources = list(program.sources)
        change = random.choice(("share", "stride", "add", "add", "add", "drop", "rewire", "rewire"))
        free = [i for i, each in enumerate(sources) if each.recipe.name != "literal"]
        if not free or not program.nodes:
            return None
        if change == "share":
            sources = placing.with_sharing(random, sources, random.choice(free))
        elif change == "stride":
            index = random.choice(free)
            sources[index] = placing.strided(random, sources[index])
        with suppress(SpoiltError, UnfitError):
            b, values = self._builder(random, sources)
            del values[len(program.sources) :]
            place = random.randrange(len(program.nodes))
            for index, node in enumerate(program.nodes):
                called = bound(node, values)
                if index == place and change == "drop":
                    values += [b.pick(_has_type(each)) for each in node.outputs]
                    continue
                values += _call(
                    b, _rewired(b, called) if (index, change) == (place, "rewire") else called
                )
                if index == place and change in ("add", "share"):
                    for kind in random.choices(_KINDS, _KIND_WEIGHTS, k=random.randint(1, 3)):
                        _add_statement(b, kind)
            returns = [*(values[each] for each in program.returns), *b.unread()[-2:]]
            return self._checked(_returning(b, [*dict.fromkeys(returns)][-_MOST_RESULTS - 1 :]))
        return None

    def add_to(self, program: Program, random: Random) -> Program | None:
        """It never runs the graph's own nodes, since one of those may crash."""
        sources = [each._replace(grad=False) for each in program.sources]
        is_typed = program.nodes and all(None not in node.outputs for node in program.nodes)
        has_layouts = any(each.layout for each in sources)
        if not is_typed or has_layouts or program.modes:
            return None
        # Integers may be indices, which have to stay in range.
        free = [i for i, each in enumerate(sources) if each.role != "const" and _is_data(each)]
        if shares := bool(free) and random.random() < 0.5:
            sources = placing.with_sharing(random, sources, random.choice(free))
        b = Builder(random, self._cache, exact=False)
        values = b.start(sources, [stand_in(each.type) for each in sources])
        b.distrust_strides(values)
        b.pool = [each for each in values if each.source and _is_data(each.source)]
        del values[len(program.sources) :]
        places = random.choices(range(len(program.nodes) + 1), k=random.randint(1, 2))
        for index in range(len(program.nodes) + 1):
            b.pool = [x for x in b.pool if x.tensor.is_floating_point() and x.tensor.numel()]
            for _ in range(places.count(index)):
                _add_write(b, shares)
            if index < len(program.nodes):
                node = bound(program.nodes[index], values)
                values += (outputs := b.assume(node))
                b.pool += outputs
        returns = [*(values[each] for each in program.returns), *b.unread()[-2:]]
        return b.program([*dict.fromkeys(returns)])

    def _builder(self, random: Random, sources: Sequence[Source]) -> tuple[Builder, list[Value]]:
        b = Builder(random, self._cache)
        made = SharedTensors(Program("torch", tuple(sources), (), ()), self._cache)
        return b, b.start(sources, made.all_of(sources))

    def _checked(self, program: Program) -> Program | None:
        """With its plan, if it is defined in both calls: the second meets the written weights."""
        if not program.nodes or len(program.nodes) > _MOST_NODES:
            return None
        made = SharedTensors(program, self._cache)
        differentiates = False
        for _ in range(2 if any(each.role == "weight" for each in program.sources) else 1):
            b = Builder(Random(0), self._cache)
            values = b.start(program.sources, made.all_of(program.sources))
            for node in program.nodes:
                values += _call(b, bound(node, values))
            results = [values[each].tensor for each in program.returns]
            try:
                differentiates = any(each.requires_grad for each in results)
                helpers.backward(results)
            except RuntimeError:  # A write has changed what the backward pass needs.
                return None
        return program._replace(plan=(Call("backward" if differentiates else "forward"),))


def _call(b: Builder, node: Node) -> list[Value]:
    """Later nodes' arguments suit the stated types, and no others."""
    outputs = b.call(node)
    if [(each.dtype, each.shape) for each in outputs] != list(node.outputs):
        raise UnfitError
    return outputs


def _add_statement(
    b: Builder, kind: dict[Statement, float], x: Value | None = None
) -> Value | None:
    """Gives up after some tries, since no operand may suit."""
    for statement in b.random.choices([*kind], [*kind.values()], k=_TRIES):
        with suppress(UnfitError), b.attempt():
            return statement(b, x or b.pick(lambda each: _suits(each, kind is WRITES)))
    return None


def _suits(value: Value, is_written: bool) -> bool:
    return value.dtype != "bool" and not (is_written and value.read_only)


def _add_write(b: Builder, shares: bool) -> None:
    """A write through up to two views, often to a source that has a partner."""
    if not b.pool:
        return
    shared = [each for each in b.pool if each.source and sharing.has_labels([each.source])]
    x = b.random.choice(shared) if shares and shared and b.random.random() < 0.7 else b.pick()
    for kind in b.random.choices((VIEWS, VIEWS, VIEWS, READS), k=b.random.randint(0, 2)):
        x = _add_statement(b, kind, x) or x
    if _suits(x, True):
        _add_statement(b, WRITES, x)


def _is_data(source: Source) -> bool:
    return "float" in source.type.dtype and source.recipe.name not in ("literal", "file")


def _has_type(kind: object) -> Callable[[Value], bool]:
    return lambda each: (each.dtype, each.shape) == kind


def _rewired(b: Builder, node: Node) -> Node:
    def other(old: Value) -> Value:
        keeps = old not in b.pool or b.random.random() < 0.4
        return old if keeps else b.pick(_has_type((old.dtype, old.shape)))

    return with_operands(node, other)


def _returning(b: Builder, results: list[Value]) -> Program:
    storages = [each.storage for each in b.sources]
    contested = {each.storage for each in b.written if storages.count(each.storage) > 1}
    if b.random.random() > _SHARED_VIEW_RETURNED:
        results = [
            b.method("__add__", each, 1) if each.is_view and each.storage in contested else each
            for each in results
        ]
    return b.program(results)


def _results(b: Builder) -> list[Value]:
    """What nothing has read, and then any views, bases and inputs."""
    results = b.unread()[-_MOST_RESULTS + 1 :]
    results += [b.random.choice(b.pool) for _ in range(b.random.randint(not results, 2))]
    # A write to an intermediate shows only if some tensor in that storage is returned.
    shown = {each.storage for each in [*results, *b.sources]}
    results += [each for each in b.written if each.storage not in shown and each in b.pool][-1:]
    return [*dict.fromkeys(results)]
