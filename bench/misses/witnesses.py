"""Other runs of a graph that a correct library might as well have made.

They have other contents in fresh memory, other random seeds, inputs that differ by rounding, or
float64. An element on which they all agree is settled. None of this uses the oracle's evidence.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import ml_dtypes
import numpy as np

from neuri.graph import Graph
from neuri.graph.program import Argument, Call, DType, Node, Program, Ref, Source
from neuri.graph.uses import mapped
from neuri.libraries.common.executor import Executor, Setup
from neuri.libraries.common.source_arrays import values_of
from neuri.stages.observation import Array, Observation, Run

_NUDGES = 3
_SEEDS = 32  # For a graph that draws random numbers.
_M_PERTURB = -6  # Has glibc fill each block that it allocates with the complement of a byte.
_FILLS = (0xBE, 0xFF, 0x100)  # As floats: about 12, zero and NaN.
_PARTS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


def epsilon(dtype: str) -> float:
    """0 for an exact dtype."""
    real = _PARTS.get(dtype, dtype)
    return float(ml_dtypes.finfo(real).eps) if "float" in real else 0.0


def plain_run(executor: Executor, graph: Graph, voter: str | None) -> Run:
    return executor.eager(executor.traced(graph, voter, True) if voter else executor.load(graph))


def witnesses(
    executor: Executor, graph: Graph, voter: str | None, random: np.random.Generator
) -> list[Run]:
    program = graph.program()
    values = [_values(executor, graph.library, source) for source in program.sources]
    others = [_nudged(program, values, random) for _ in range(_NUDGES)]
    if _reseeded(program, 1) != program and not voter:  # Voters share their random numbers.
        others += [_reseeded(program, seed) for seed in range(1, _SEEDS)]
    runs = []
    for number, other in enumerate(others):
        with _filled_memory(_FILLS[number % len(_FILLS)]):
            runs.append(plain_run(executor, Graph(other), voter))
    if graph.library == "torch":
        runs += _torch_runs(executor, graph)
    wide = plain_run(executor, Graph(_widened(program, values)), voter)
    # Many operators have no float64, which says nothing of the graph.
    return [*runs, wide] if isinstance(wide, Observation) else runs


@contextmanager
def _filled_memory(byte: int) -> Iterator[None]:
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_PERTURB, byte)
    try:
        yield
    finally:
        libc.mallopt(_M_PERTURB, 0)


def _torch_runs(executor: Executor, graph: Graph) -> Iterator[Run]:
    """With NaN in empty tensors, and with other seeds if the graph draws any number."""
    import torch

    case, drew = executor.load(graph), []

    @contextmanager
    def poisoned() -> Iterator[None]:
        state = torch.get_rng_state()
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch._C._set_deterministic_algorithms(False)
            drew.append(not torch.equal(state, torch.get_rng_state()))

    @contextmanager
    def seeded(seed: int) -> Iterator[None]:
        torch.default_generator.manual_seed(seed)
        yield

    yield executor.observe(case, Setup(context=poisoned))
    for seed in range(1, _SEEDS if any(drew) else 0):
        yield executor.observe(case, Setup(context=partial(seeded, seed)))


def _literal(source: Source, data: Array) -> Source:
    return source._replace(recipe=Call("literal", tuple(data.ravel().tolist())))


def _values(executor: Executor, library: str, source: Source) -> Array:
    """In 64 bits. PyTorch draws them with its own generator, and the others with NumPy's."""
    dense = Source(source.role, source.type, source.recipe)
    if library == "torch":
        data = executor.snapshot(executor.backend.tensor(dense)).data
    else:
        data = values_of(dense)
    return data.astype(complex if source.type.dtype in _PARTS else float)


def _nudged(program: Program, values: list[Array], random: np.random.Generator) -> Program:
    """Each inexact input moves by a few units in its last place. Zeros and infinities stay."""

    def nudged(source: Source, data: Array) -> Source:
        if not (step := epsilon(source.type.dtype)):
            return source
        moved = data * (1 + step * random.choice((-2, -1, 1, 2), data.shape))
        return _literal(source, np.where(np.isfinite(data), moved, data))

    return program._replace(sources=tuple(map(nudged, program.sources, values)))


def _widened(program: Program, values: list[Array]) -> Program:
    def wide(dtype: str) -> str:
        return "complex128" if dtype in _PARTS else "float64" if epsilon(dtype) else dtype

    def source(each: Source, data: Array) -> Source:
        if not epsilon(each.type.dtype):
            return each
        kind = each.type._replace(dtype=wide(each.type.dtype))
        return _literal(each, data)._replace(type=kind)

    def argument(each: Argument) -> Argument:
        return DType(wide(each.name)) if isinstance(each, DType) else each

    def node(each: Node) -> Node:
        layer = each.layer and each.layer._replace(kwargs=mapped(each.layer.kwargs, argument))
        outputs = tuple(kind and kind._replace(dtype=wide(kind.dtype)) for kind in each.outputs)
        return Node(each.api, *mapped((each.args, each.kwargs), argument), outputs, layer)

    sources, nodes = map(source, program.sources, values), map(node, program.nodes)
    return program._replace(sources=tuple(sources), nodes=tuple(nodes))


def _reseeded(program: Program, shift: int) -> Program:
    """TensorFlow's random operators take their seeds as arguments."""
    sources, nodes = list(program.sources), []
    for node in program.nodes:
        kwargs = dict(node.kwargs)
        for name in kwargs.keys() & {"seed", "counter"}:
            seed = kwargs[name]
            if isinstance(seed, Ref) and seed.index < len(sources):
                source = program.sources[seed.index]
                sources[seed.index] = _literal(source, values_of(source) ^ shift)
            else:
                kwargs[name] = mapped(seed, lambda n: n ^ shift if isinstance(n, int) else n)
        nodes.append(node._replace(kwargs=kwargs))
    return program._replace(sources=tuple(sources), nodes=tuple(nodes))
