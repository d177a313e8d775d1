"""The backend: `aot_eager`, with the faults that are on."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import fx
from torch._dynamo.backends.debugging import aot_eager

from bench.planted import calls
from bench.planted.faults import Fault, switched_on
from bench.planted.log import Log
from bench.planted.operators import Runner
from bench.planted.steps import Trace


def compile(module: fx.GraphModule, example_inputs: list[Any]) -> Callable[..., Any]:
    faults, log, trace = switched_on(), Log(), Trace(module)
    edited = [each for each in faults if log.attempt(each, partial(_edit, each, trace))]
    if edited:
        module.recompile()
    runner = partial(Runner, faults=faults, log=log)
    function = aot_eager(
        module,
        example_inputs,
        fw_compiler=partial(runner, backward=False),
        bw_compiler=partial(runner, backward=True),
    )
    function = calls.with_faults(function, trace, faults, log)

    def run(*inputs: Any) -> Any:
        log.note("ran")
        for fault in edited:
            log.note("reached", fault.label)
        return function(*inputs)

    return run


def _edit(fault: Fault, trace: Trace) -> bool:
    """At the first step that meets the fault's conditions."""
    return any(fault.hook(step) for step in trace.steps if fault.looks_at("step", step.name))
