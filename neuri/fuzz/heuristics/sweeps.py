"""Tries a graph that found a new kernel in the forms that probably find more.

A library builds a kernel again for each dtype, for the backward pass and for channels-last storage.
Random mutation would take hundreds of tries to come by each of those for one graph.
"""

from collections.abc import Callable, Generator, Sequence
from typing import TypeAlias

from neuri.graph import Graph
from neuri.graph.program import Call, Program, Source, TensorType
from neuri.libraries.common import dtypes, recipes

# A sweep yields graphs, and is sent the number of new sites that each reached.
Sweep: TypeAlias = Generator[Graph, int, None]
_Chain: TypeAlias = Generator[Graph, int, bool]

# A find with fewer new sites is a branch, and not a kernel.
LEAST_SITES = 8
_FLOATS = ("float64", "bfloat16", "float32", "float16")
_OTHERS = (("complex64", "complex128"), ("int64", "uint8", "int32", "int8", "int16", "bool"))


def sweep(graph: Graph, has_strides: bool, may_run: Callable[[Graph], bool]) -> Sweep:
    def in_dtypes(program: Program, names: Sequence[str]) -> _Chain:
        """Goes on until a dtype brings nothing, and says whether any did."""
        found = False
        for name in names:
            variant = Graph(_retyped(program, name))
            if name != program.sources[0].type.dtype and may_run(variant):
                if (yield variant) < LEAST_SITES:
                    break
                found = True
        return found

    def explore(program: Program, changes: Sequence[Callable[[Program], Program]]) -> Sweep:
        if (yield from in_dtypes(program, _FLOATS)):
            for names in _OTHERS:
                yield from in_dtypes(program, names)
        for place, change in enumerate(changes):
            changed = change(program)
            is_new = changed != program and may_run(variant := Graph(changed))
            if is_new and (yield variant) >= LEAST_SITES:
                yield from explore(changed, changes[place + 1 :])

    program = graph.program()
    if program.sources and not recipes.array_names(program):
        nodes = tuple(node._replace(outputs=(None,) * len(node.outputs)) for node in program.nodes)
        changes = (*[_channels_last] * has_strides, _differentiated)
        yield from explore(program._replace(nodes=nodes), changes)


def _retyped(program: Program, dtype: str) -> Program:
    """The program with `dtype` in each source that has the first source's dtype."""

    def retyped(source: Source) -> Source:
        if source.type.dtype != program.sources[0].type.dtype:
            return source
        grad = source.grad and dtypes.differentiable(dtype)
        return source._replace(type=TensorType(dtype, source.type.shape), grad=grad)

    return program._replace(sources=tuple(map(retyped, program.sources)))


def _differentiated(program: Program) -> Program:
    if any(source.grad for source in program.sources):
        return program
    sources = tuple(s._replace(grad=dtypes.differentiable(s.type.dtype)) for s in program.sources)
    if sources == program.sources:
        return program
    return program._replace(sources=sources, plan=(Call("backward"),))


def _channels_last(program: Program) -> Program:
    def restrided(source: Source) -> Source:
        shape = source.type.shape
        if len(shape) not in (4, 5) or source.layout:
            return source
        strides = recipes.dense_strides(shape, (0, *range(2, len(shape)), 1))
        return source._replace(strides=strides, offset=0)

    return program._replace(sources=tuple(map(restrided, program.sources)))
