"""Changes that make a reduced program more ordinary. `generalisation.py` runs them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import count, cycle, islice
from random import Random
from typing import NamedTuple

from neuri._core import Rules
from neuri.graph.program import Argument, Call, DType, Node, Program, Source
from neuri.graph.uses import inputs_of, tensors_in, with_leaves
from neuri.libraries.common.dtypes import differentiable
from neuri.libraries.common.recipes import placement, with_shape
from neuri.rules.propagation import resized
from neuri.triage.expression import spelt

Shape = tuple[int, ...]

READABLE_ELEMENTS = 12  # A tensor with more elements is shorter as one random call.
_SHORT_DECIMALS = (0.5, -0.3, 0.8, -1.2, 0.1, 1.5, -0.7, 0.4, -0.9, 1.1, -0.2, 0.6, -1.4)
_SMALL_EXTENT = 4  # A larger one is left by reduction only if the fault needs it.
_MOST_ELEMENTS = 1 << 16
_MOST_KEYWORDS = 4
_NAMED_VALUES = 2
_INDEX_DTYPES = ("int64", "int32", "bool")
_GIVEN_VALUES = ("literal", "full", "special")


class Change(NamedTuple):
    need: str  # What the fault needs, if the changed program is right. It may be empty.
    freedom: str  # What else it shows with, if the changed program is still wrong.
    # Ways to make the change, the best first. Some may not be valid programs.
    ways: Callable[[Program], Iterable[Program]]
    variant: str = ""  # The variant to move to.


def of_extents(rules: Rules) -> list[Change]:
    """These undo what reduction did for no reason but size. The script shows their freedoms."""
    return [
        Change("an empty tensor", "", partial(_grown, rules, 0)),
        Change("an extent of 1", "", partial(_grown, rules, 1)),
        Change("a 0-d tensor", "", _with_an_axis),
        Change("equal extents", "", partial(_distinct, rules)),
        READABLE,
    ]


def of_arguments(program: Program) -> list[Change]:
    """Reduction has tried most of these, but in another form of the program, or not in time."""
    dtypes = " with ".join(sorted(_unusual_dtypes(program)))
    changes = [
        Change(dtypes, "float32", _in_float32),
        Change("a tensor that is not contiguous", "contiguous tensors", _contiguous),
        Change(_given_values(program), "random values", _with_random_values),
    ]
    if program.modes:
        modes = " and ".join(mode.name for mode in program.modes)
        changes.append(Change(modes, f"no {modes}", lambda each: [each._replace(modes=())]))
    return changes + list(islice(_of_parameters(program), _MOST_KEYWORDS))


def in_other_floats(program: Program) -> dict[str, Program]:
    """For a program in float32, the same in a wider and in a narrower dtype."""
    if _unusual_dtypes(program) or all(x.type.dtype != "float32" for x in program.sources):
        return {}
    return {dtype: _retyped(program, {"float32"}, dtype) for dtype in ("float64", "float16")}


def _is_plain(source: Source) -> bool:
    return not (source.layout or source.storage or source.tensor or source.changes)


def _with_sources(program: Program, sources: Iterable[Source]) -> Program:
    nodes = tuple(node._replace(outputs=(None,) * len(node.outputs)) for node in program.nodes)
    return program._replace(sources=tuple(sources), nodes=nodes)


def _has_free_shapes(program: Program) -> bool:
    is_listed = any("shapes" in step.kwargs for step in program.plan)
    return not is_listed and not any(x.storage or x.tensor or x.changes for x in program.sources)


def _with_shapes(program: Program, shapes: Iterable[Shape]) -> Iterator[Program]:
    sources = list(map(with_shape, program.sources, shapes))
    if all(math.prod(each.type.shape) <= _MOST_ELEMENTS for each in sources):
        yield _with_sources(program, sources)


def _reshaped(rules: Rules, program: Program, new: Callable[[Shape], Shape]) -> Iterator[Program]:
    """First one shape at a time, with the rules mending the calls, and then all at once."""
    old = [each.type.shape for each in program.sources]
    mended = program
    for shape in sorted(dict.fromkeys(old), key=len, reverse=True):
        alike = (i for i, each in enumerate(mended.sources) if each.type.shape == shape)
        given = dict.fromkeys(alike, new(shape)) if new(shape) != shape else {}
        if given and (found := resized(rules, mended, given, Random(0))):
            sources = tuple(map(with_shape, mended.sources, found[0]))
            mended = mended._replace(sources=sources, nodes=found[1])
    yield from _with_shapes(mended, (each.type.shape for each in mended.sources))
    yield from _with_shapes(program, map(new, old))


def _grown(rules: Rules, small: int, program: Program) -> Iterator[Program]:
    """Axes line up from the last, as they do in broadcasting."""
    shapes = [each.type.shape for each in program.sources]
    if not (_has_free_shapes(program) and any(small in shape for shape in shapes)):
        yield _with_grown_constants(small, program)
        return
    unused = (n for n in count(2) if all(n not in shape for shape in shapes))
    axes = sorted({i - len(x) for x in shapes for i, extent in enumerate(x) if extent == small})
    fresh = dict(zip(axes, unused, strict=False))
    beside = {i - len(x): n for x in shapes for i, n in enumerate(x) if n > 1}

    def grown(extents: Mapping[int, int], shape: Shape) -> Shape:
        return tuple(
            extents.get(i - len(shape), 2) if n == small else n for i, n in enumerate(shape)
        )

    yield from _reshaped(rules, program, partial(grown, fresh))
    for extents in fresh | beside, {}:
        yield from _with_shapes(program, (grown(extents, shape) for shape in shapes))


def _with_grown_constants(small: int, program: Program) -> Program:
    """A call without operands, such as `full([0], 1.0)`, lists its shape first."""

    def grown(node: Node) -> Node:
        shape = node.args[0] if node.args and not inputs_of(node) else None
        if not isinstance(shape, list | tuple) or small not in shape:
            return node
        extents = [2 + axis if n == small else n for axis, n in enumerate(shape)]
        return node._replace(args=(extents, *node.args[1:]))

    nodes = tuple(map(grown, program.nodes))
    is_same = nodes == program.nodes
    return program if is_same else _with_sources(program._replace(nodes=nodes), program.sources)


def _with_an_axis(program: Program) -> Iterator[Program]:
    """A 0-d constant stays, since it stands for a number."""
    sources = program.sources
    lacks = [not x.type.shape and x.role != "const" and _is_plain(x) for x in sources]
    if _has_free_shapes(program) and any(lacks):
        largest = max((each.type.shape for each in sources), key=math.prod)
        for shape in dict.fromkeys([largest or (3,), largest[-1:] or (2, 3)]):
            pairs = zip(sources, lacks, strict=True)
            yield from _with_shapes(program, (shape if yes else x.type.shape for x, yes in pairs))


def _distinct(rules: Rules, program: Program) -> Iterator[Program]:
    def distinct(shape: Shape) -> Shape:
        unused = (n for n in count(2) if n not in shape)
        repeats = (1 < n <= _SMALL_EXTENT and n in shape[:i] for i, n in enumerate(shape))
        return tuple(next(unused) if again else n for n, again in zip(shape, repeats, strict=True))

    if _has_free_shapes(program):
        yield from _reshaped(rules, program, distinct)


def _readable(program: Program) -> Iterator[Program]:
    """Whole numbers, and then short decimals of both signs. Integers may be indices, and stay."""

    def listed(source: Source, numbers: Iterator[float]) -> Source:
        size = math.prod(source.type.shape)
        is_random = source.recipe.name == "normal" and "float" in source.type.dtype
        if not (is_random and _is_plain(source) and 0 < size <= READABLE_ELEMENTS) or placement(
            source
        ):
            return source
        return source._replace(recipe=Call("literal", tuple(islice(numbers, size))))

    # Later calls draw their other values from the recipes.
    if not any(step.kwargs.keys() & {"seed", "values"} for step in program.plan):
        for numbers in map(float, count(1)), cycle(_SHORT_DECIMALS):
            yield program._replace(sources=tuple(listed(x, numbers) for x in program.sources))


READABLE = Change("", "", _readable)


def _unusual_dtypes(program: Program) -> set[str]:
    dtypes = {each.type.dtype for each in program.sources if not each.layout}
    beside_floats = _INDEX_DTYPES if any(map(differentiable, dtypes)) else ()
    return dtypes - {"float32", *beside_floats}


def _in_float32(program: Program) -> Iterator[Program]:
    if dtypes := _unusual_dtypes(program):
        yield _retyped(program, dtypes, "float32")


def _retyped(program: Program, old: set[str], new: str) -> Program:
    def argument(leaf: Argument) -> Argument:
        return DType(new) if isinstance(leaf, DType) and leaf.name in old else leaf

    def source(each: Source) -> Source:
        if each.type.dtype not in old or each.layout:
            return each
        recipe = Call("normal") if "complex" in each.type.dtype else each.recipe
        return each._replace(type=each.type._replace(dtype=new), recipe=recipe)

    nodes = tuple(with_leaves(node, argument) for node in program.nodes)
    return _with_sources(program._replace(nodes=nodes), map(source, program.sources))


def _contiguous(program: Program) -> Iterator[Program]:
    sources = (x._replace(strides=None, offset=0) if _is_plain(x) else x for x in program.sources)
    yield program._replace(sources=tuple(sources))


def _has_given_values(source: Source) -> bool:
    """A constant with a few short values reads like a number in the model, and is ordinary."""
    name, values, _ = source.recipe
    is_short = all(isinstance(x, float) and math.isfinite(x) and round(x, 2) == x for x in values)
    if name not in _GIVEN_VALUES or not (_is_plain(source) and differentiable(source.type.dtype)):
        return False
    if name == "literal" and is_short and len(set(values)) == len(values):
        return False
    return source.role != "const" or name == "special" or not is_short


def _given_values(program: Program) -> str:
    recipes = [each.recipe for each in program.sources if _has_given_values(each)]
    values = {f"{value:.7g}" for each in recipes for value in each.args}
    if any(each.name == "special" for each in recipes):
        return "values such as NaN, infinities or limits"
    if len(values) > _NAMED_VALUES:
        return "values such as NaN or infinities" if "nan" in values else "particular values"
    if values == {"nan"}:
        return "NaN"
    return f"the value{'s' * (len(values) > 1)} {' and '.join(sorted(values))}"


def _with_random_values(program: Program) -> Iterator[Program]:
    sources = (
        each._replace(recipe=Call("normal", (), {"seed": seed}))
        if _has_given_values(each)
        else each
        for seed, each in enumerate(program.sources)
    )
    yield program._replace(sources=tuple(sources))


def _of_parameters(program: Program) -> Iterator[Change]:
    """Leaving out one that has no default gives no valid program, and so says nothing."""
    for index, node in enumerate(program.nodes):
        keywords = {**node.kwargs, **(node.layer.kwargs if node.layer else {})}
        for key, value in keywords.items():
            ways = partial(_edited, index, partial(_without_keyword, key))
            if key == "out":
                yield Change("out=", "no out=", ways)
            elif not tensors_in(value):
                yield Change(f"{key}={spelt(value)}", f"the default {key}", ways)
        if node.layer and node.layer.args:
            layer = node.api.rpartition(".")[2]
            need = f"{layer}({', '.join(map(spelt, node.layer.args))})"
            ways = partial(_edited, index, _without_layer_arguments)
            yield Change(need, f"the defaults of {layer}", ways)


def _edited(index: int, edit: Callable[[Node], Node], program: Program) -> Iterator[Program]:
    nodes = (*program.nodes[:index], edit(program.nodes[index]), *program.nodes[index + 1 :])
    yield _with_sources(program._replace(nodes=nodes), program.sources)


def _without_keyword(key: str, node: Node) -> Node:
    def rest(keywords: dict[str, Argument]) -> dict[str, Argument]:
        return {name: value for name, value in keywords.items() if name != key}

    layer = node.layer and node.layer._replace(kwargs=rest(node.layer.kwargs))
    return node._replace(kwargs=rest(node.kwargs), layer=layer)


def _without_layer_arguments(node: Node) -> Node:
    return node._replace(layer=node.layer and node.layer._replace(args=()))
