"""Changes the sources of a program that has no nodes to read them, as one with code has not."""

from collections.abc import Iterable, Iterator, Sequence

from neuri.graph.cut import step_for
from neuri.graph.program import SCALAR, Call, Program, Source, TensorType

_SMALL = 3  # An extent that a compiler does not specialise on, as it does on 0 and 1.


def with_sources(program: Program, kept: Sequence[int], added: Iterable[Source] = ()) -> Program:
    """With the sources that have these numbers, and then the added ones."""
    sources = {number: program.sources[number] for number in kept}
    sources |= dict(enumerate(added, len(program.sources)))
    plan = tuple(step_for(step, program, sources) for step in program.plan)
    return program._replace(sources=tuple(sources.values()), plan=plan)


def plainer_sources(program: Program) -> Iterator[Program]:
    """With one thing made plain: first in all sources, and then in each."""
    sources = program.sources
    differentiates = any(step.name != "forward" for step in program.plan)
    changes = [_unshared, _dense, _normal, _float32, _small, _unchanging]
    every = range(len(sources))
    for numbers in [every, *([each] for each in every)]:
        for change in changes if differentiates else [_without_grad, *changes]:
            made = tuple(change(x, n) if n in numbers else x for n, x in enumerate(sources))
            if made != sources:
                yield program._replace(sources=made)


def _without_grad(source: Source, _: int) -> Source:
    return source._replace(grad=False)


def _unshared(source: Source, _: int) -> Source:
    return source._replace(storage=0, tensor=0)


def _unchanging(source: Source, _: int) -> Source:
    return source._replace(changes=None)


def _dense(source: Source, _: int) -> Source:
    layout = SCALAR if source.layout == SCALAR else None
    return source._replace(strides=None, offset=0, layout=layout)


def _normal(source: Source, number: int) -> Source:
    is_plain = source.layout == SCALAR or source.recipe.name in ("normal", "integers", "uniform")
    return source if is_plain else source._replace(recipe=Call("normal", (), {"seed": number}))


def _float32(source: Source, _: int) -> Source:
    if source.layout == SCALAR:
        return source
    return source._replace(type=source.type._replace(dtype="float32"))


def _small(source: Source, _: int) -> Source:
    if source.strides or source.recipe.name in ("literal", "file"):
        return source
    shape = tuple(min(extent, _SMALL) for extent in source.type.shape)
    return source._replace(type=TensorType(source.type.dtype, shape))
