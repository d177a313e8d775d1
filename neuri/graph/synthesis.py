"""COMET's model synthesis: a small seed with the layer diversity of a large model."""

from typing import NamedTuple

from neuri._core import Rules, synthesise
from neuri.graph import Graph
from neuri.graph.narrowing import Run, narrow

# A model within both limits is cheap to run and to mutate as it is.
_SMALL_NODES = 24
_SMALL_ELEMENTS = 1 << 18
# Rules can be wrong about a call, and another attempt makes other calls.
_ATTEMPTS = 6


class Synthesis(NamedTuple):
    seed: Graph
    # For configurations, pairs, ranks, dtypes and shapes: the seed's count, and the model's.
    kept: dict[str, tuple[int, int]]


def is_large(model: Graph) -> bool:
    return len(model) > _SMALL_NODES or model.elements > _SMALL_ELEMENTS


def small_seed(model: Graph, rules: Rules, run: Run) -> Synthesis | None:
    """None if no attempt gives a graph that is smaller than the model, and runs."""
    for attempt in range(_ATTEMPTS):
        seed, kept = synthesise(model, rules, attempt)
        if len(seed) == 0 or run(seed) is None:
            continue
        seed = narrow(seed, run)
        if len(seed) < len(model) or seed.elements < model.elements / 2:
            return Synthesis(seed, kept)
    return None
