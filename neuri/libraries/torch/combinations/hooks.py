"""Notes what `torch.compile` handles, in this process and from now on.

The hooks only copy references. So they add no guard, and an error in describing what they have
noted cannot pass for a fault of the compiler.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, wraps
from typing import Any

from neuri.libraries.torch.combinations import calls, guards, kernels
from neuri.libraries.torch.inductor import compat

_CAPTURE = "torch._dynamo.output_graph.OutputGraph.call_user_compiler"
_GUARD = "torch._dynamo.guards.CheckFunctionManager.__init__"
_LOWER = "torch._inductor.graph.GraphLowering.run"
_EMIT = "torch._inductor.codegen.cpp.CppScheduling.define_kernel"
_DYNAMO = compat.Feature("feedback from captured graphs and guards", _CAPTURE, _GUARD)
_INDUCTOR = compat.Feature("feedback from lowerings and kernels", _LOWER, _EMIT)

_noted: list[Callable[[], Iterable[str]]] = []


def take() -> Iterator[str]:
    """The combinations since the last call. They are described only when they are read."""
    noted = _noted.copy()
    _noted.clear()
    return (each for later in noted for each in later())


@cache
def watch_dynamo() -> None:
    if _DYNAMO.available:
        _before(_CAPTURE, _captured)
        _before(_GUARD, _guarded)


@cache
def watch_inductor() -> None:
    if _INDUCTOR.available:
        _before(_LOWER, _lowered)
        _before(_EMIT, _emitted)


def _before(name: str, hook: Callable[..., None]) -> None:
    method = compat.find(name)

    @wraps(method)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        hook(*args, **kwargs)
        return method(*args, **kwargs)

    compat.assign(name, hooked)


def _captured(_: Any, gm: Any, *__: Any, **___: Any) -> None:
    _noted.append(partial(calls.captured, calls.copy_of(gm.graph, "example_value")))


def _lowered(lowering: Any, *_: Any) -> None:
    _noted.append(partial(calls.lowered, calls.copy_of(lowering.module.graph, "val")))


def _guarded(_: Any, f_code: Any, output_graph: Any, *__: Any, **___: Any) -> None:
    of_shapes = output_graph.shape_env.guards if output_graph.shape_env else ()
    _noted.append(partial(guards.made, list(output_graph.guards), list(of_shapes)))


def _emitted(_: Any, src_code: str, nodes: Any, *__: Any, **___: Any) -> None:
    _noted.append(partial(kernels.emitted, src_code, list(nodes)))
