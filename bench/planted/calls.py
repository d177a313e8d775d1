"""The calls of a compiled graph, each of which knows the one before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from torch._guards import CompileContext

from bench.planted.faults import Fault
from bench.planted.log import Log
from bench.planted.steps import Trace
from bench.planted.tensors import is_dense


@dataclass
class Earlier:
    """A finished call of the same Python function."""

    trace: Trace
    number: int  # 1 for the function's first call.
    inputs: Sequence[Any]
    copies: Sequence[Any]  # Of the inputs, as they were before it.
    outputs: Sequence[Any]


@dataclass
class Call:
    trace: Trace
    inputs: Sequence[Any]  # In the order of `trace.inputs`.
    last: Earlier | None
    _function: Callable[..., Any]
    outputs: Any = None

    @property
    def is_reused(self) -> bool:
        """Whether the last call ran this same compiled graph."""
        return self.last is not None and self.last.trace is self.trace

    def run(self, replaced: dict[int, Any] | None = None) -> Any:
        """Runs the graph, with the inputs at some positions replaced."""
        inputs = dict(enumerate(self.inputs)) | (replaced or {})
        self.outputs = self._function(*inputs.values())
        return self.outputs


@dataclass
class _History:
    code: CodeType
    last: Earlier | None = None


# By Dynamo's number for the function, which starts again after a reset.
_histories: dict[int | None, _History] = {}


def with_faults(
    function: Callable[..., Any], trace: Trace, faults: list[Fault], log: Log
) -> Callable[..., Any]:
    """It must be called while Dynamo is calling the backend."""
    compiling = CompileContext.current_compile_id()
    history = _histories.get(compiling.frame_id)
    if not (history and compiling.frame_compile_id and history.code is trace.codes[0]):
        history = _histories[compiling.frame_id] = _History(trace.codes[0])
    faults = [each for each in faults if each.looks_at("call")]

    def run(*inputs: Any) -> Any:
        copies = [each.detach().clone() if is_dense(each) else each for each in inputs]
        call = Call(trace, inputs, history.last, function)
        outputs = _outputs(call, faults, log)
        number = call.last.number + 1 if call.last else 1
        history.last = Earlier(trace, number, inputs, copies, outputs)
        return outputs

    return run


def _outputs(call: Call, faults: list[Fault], log: Log) -> Any:
    for fault in faults:
        if (outputs := log.attempt(fault, lambda fault=fault: fault.hook(call))) is not None:
            log.note("reached", fault.label)
            return outputs
    # A fault may have run the graph before its own code failed, and writes must not happen twice.
    return call.run() if call.outputs is None else call.outputs
