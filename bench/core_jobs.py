"""What the workers of core_speed.py run. A worker cannot import a function from `__main__`."""

from neuri.graph import Graph
from neuri.libraries.common.library import Backend
from neuri.process import Channel


def outcome(backend: Backend, _: Channel, graph: Graph) -> str:
    return backend.run(graph).outcome.value
