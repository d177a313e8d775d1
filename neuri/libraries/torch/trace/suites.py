"""The calls that PyTorch's own samples and documentation make."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any
from unittest import mock

import numpy
import torch

from neuri.errors import UserError
from neuri.graph.program import Layer
from neuri.libraries.common.capture import examples_in, run_examples
from neuri.libraries.common.tracing import Suite, Trace
from neuri.libraries.torch.adapter import allowed, calls
from neuri.libraries.torch.trace import schemas
from neuri.libraries.torch.trace.capture import Recorder, trace_of

_MAIN_DTYPES = (torch.float32, torch.float64, torch.int64, torch.complex64, torch.bfloat16)
_OTHER_DTYPES = (torch.complex64, torch.int64, torch.bool)


@cache
def find_suites() -> dict[str, Suite]:
    """Each suite by its name, with the API that it is about."""
    try:
        from torch.testing._internal.common_methods_invocations import op_db
        from torch.testing._internal.common_modules import module_db
    except ModuleNotFoundError as error:
        raise UserError(
            f"PyTorch's samples need {error.name}. Install it with: pip install {error.name}"
        ) from error
    suites: dict[str, Suite] = {}
    for op in op_db:
        if api := _api_of(op):
            suites[f"opinfo {op.full_name}"] = api, partial(_opinfo, op, api)
            if op.op is calls.resolve(api):
                suites[f"varied {op.full_name}"] = api, partial(_varied, op, api)
    sampled = {api for api, _ in suites.values()}
    for api in allowed.apis():
        if api.startswith("torch.ops.aten.") and api not in sampled:
            suites[f"drawn {api}"] = api, partial(schemas.drawn_calls, api)
    for module in module_db:
        if (api := f"torch.{module.name}") in allowed.apis():
            suites[f"moduleinfo {module.name}"] = api, partial(_moduleinfo, module, api)
    for api in allowed.apis():
        text = "" if api in allowed.PROPERTIES else calls.resolve(api).__doc__ or ""
        if ">>>" in text:
            suites[f"docs {api}"] = api, partial(doc_examples, text, api)
    return suites


def _api_of(op: Any) -> str | None:
    name = op.name.removeprefix("torch.ops.aten.").removesuffix(".default")
    prefixes = ("torch.", "torch.Tensor.", "torch.ops.aten.")
    spellings = (f"{prefix}{name}{suffix}" for suffix in ("", "_") for prefix in prefixes)
    return next((api for api in spellings if api in allowed.apis()), None)


def _attempts(make: Callable[[], Any]) -> list[Any]:
    """The samples that a generator gives before it raises, as some do on a CPU or in a dtype."""
    made = []
    torch.default_generator.manual_seed(0)
    with suppress(Exception):
        for item in make():
            made.append(item)
    return made


def opinfo_samples(op: Any, with_errors: bool = True) -> Iterator[Any]:
    supported = op.supported_dtypes("cpu")
    ranked = [dtype for dtype in _MAIN_DTYPES if dtype in supported] + sorted(supported, key=str)
    for dtype in dict.fromkeys([*ranked[:1], *(d for d in _OTHER_DTYPES if d in supported)]):
        yield from _attempts(partial(op.sample_inputs_func, op, "cpu", dtype, False))
    if with_errors and op.error_inputs_func:
        errors = _attempts(partial(op.error_inputs_func, op, "cpu"))
        yield from (error.sample_input for error in errors)


def _opinfo(op: Any, api: str) -> Iterator[Trace | None]:
    direct = op.op is calls.resolve(api)
    for sample in opinfo_samples(op):
        args = (sample.input, *sample.args)
        if direct:
            yield trace_of(api, args, sample.kwargs)
            continue
        # `op` is a wrapper, which may reorder the arguments, add some, or call a method.
        traces: list[Trace] = []
        with suppress(Exception), Recorder(traces.append):
            op.op(*args, **sample.kwargs)
        own = [trace for trace in traces if _stem(trace.node.api) == _stem(api)]
        yield from own or traces
        if not own:
            yield trace_of(api, args, sample.kwargs)


def _varied(op: Any, api: str) -> Iterator[Trace | None]:
    return schemas.varied_calls(api, list(opinfo_samples(op, with_errors=False)))


def _stem(api: str) -> str:
    return api.rpartition(".")[2].strip("_").lower().replace("_", "")


def _moduleinfo(module: Any, api: str) -> Iterator[Trace | None]:
    modes = (True, False) if module.train_and_eval_differ else (True,)
    for training in modes:
        make = partial(module.module_inputs_func, module, "cpu", torch.float32, False, training)
        samples = _attempts(make)
        if module.module_error_inputs_func:
            errors = partial(module.module_error_inputs_func, *make.args)
            samples += [error.module_error_input for error in _attempts(errors)]
        for sample in samples:
            built, called = sample.constructor_input, sample.forward_input
            if called is not None:
                layer = Layer(built.args, built.kwargs, {} if training else {"training": False})
                yield trace_of(api, called.args, called.kwargs, layer)


def doc_examples(text: str, api: str) -> Iterator[Trace | None]:
    """The calls of the API in a docstring. Its other calls only make inputs, and are left out."""
    traces: list[Trace | None] = []
    scope = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": numpy, "math": math}
    torch.default_generator.manual_seed(0)
    with _layer_calls(api, traces.append), Recorder(traces.append):
        run_examples(examples_in(text), scope)
    return (trace for trace in traces if trace and _stem(trace.node.api) == _stem(api))


@contextmanager
def _layer_calls(api: str, keep: Callable[[Trace | None], None]) -> Iterator[None]:
    """If the API is a layer, traces its calls. A function mode sees only what is inside them."""
    if not allowed.is_layer(api):
        yield
        return
    kind = calls.resolve(api)

    def build(*args: Any, **kwargs: Any) -> Any:
        def record(_: Any, inputs: Any, keywords: Any) -> None:
            with torch._C.DisableTorchFunction():
                keep(trace_of(api, inputs, keywords, Layer(args, kwargs, {})))

        layer = kind(*args, **kwargs)
        layer.register_forward_pre_hook(record, with_kwargs=True)
        return layer

    with mock.patch.object(torch.nn, api.rpartition(".")[2], build):
        yield
