"""A trial of NNSmith's own generator, with its default settings, in our workers.

So it has the same meter and limits as a campaign, and a crash costs it one test. It pays for no
oracle. Its release on PyPI has no backend for `torch.compile`, so we make that call.
"""

import importlib.util
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from neuri.coverage import Collector, SiteSet
from neuri.coverage.site_map import cache_folder
from neuri.coverage.tracer import Tracer
from neuri.errors import UserError
from neuri.files.locks import lock_if_supported
from neuri.measure.compare.meter import Meter, Trial
from neuri.oracle import Judge
from neuri.process import Channel, Death, Pool, Server, procfs

# From its config/main.yaml.
_GENERATION = {
    "method": "symbolic-cinit",
    "max_nodes": 5,
    "max_elem_per_tensor": 65536,
    "timeout_ms": 10000,
}
_MODELS = {"torch": "torch", "tf": "tensorflow"}
_BACKENDS = {"tf.xla": "xla", "tf.tflite": "tflite"}
_COMPILED = ("torch.inductor", "torch.aot_eager")
_TARGETS = ("torch.eager", *_COMPILED, "tf.eager", *_BACKENDS)
_EAGER_SECONDS = 15.0
_PROBINGS = 4


def nnsmith_trial(meter: Meter, seed: int, budget: float) -> Trial:
    if meter.target not in _TARGETS:
        raise UserError(f"NNSmith is driven only on {', '.join(_TARGETS)}")
    if importlib.util.find_spec("nnsmith") is None:
        raise UserError("NNSmith is not installed. Install it with: pip install nnsmith")
    _probe_operators(meter)
    start, curve, tests, passed = procfs.tree_cpu_seconds(os.getpid()), [(0.0, 0)], 0, 0
    limit = _EAGER_SECONDS if meter.is_eager else meter.library.targets[meter.target].time_limit

    def seeds() -> Iterator[int]:
        random = Random(seed)
        while curve[-1][0] < budget:
            yield random.getrandbits(32)

    with tempfile.TemporaryDirectory(prefix="neuri-compare-") as scratch:
        seen = SiteSet.create(Path(scratch, "sites"), meter.numbering.native_sites)
        with Server(_load, meter, seen, Path(scratch)) as server, Pool(server, 1) as pool:
            last = ""
            for _, problem in pool.map(_test, seeds(), limit):
                tests, passed = tests + 1, passed + (problem is None)
                last = str(problem) if isinstance(problem, str | Death) else last
                if not meter.is_eager or tests % 16 == 0:  # Reading the time is not free.
                    curve.append((procfs.tree_cpu_seconds(os.getpid()) - start, len(seen)))
        if not passed:
            raise UserError(f"none of its {tests} tests ran. The last: {last}")
        return Trial(seen.sites(), curve, curve[-1][0], passed)


def _probe_operators(meter: Meter) -> None:
    """NNSmith finds out once which dtypes work, and keeps that. It is not charged for it."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "nnsmith.lock").open("w") as lock:
        lock_if_supported(lock)
        with Server(meter.library.load) as server:
            problem = server.run(_make_opset, meter, seconds=None)
    if problem:
        raise UserError(f"NNSmith failed while it probed its operators: {problem}")


def _make_opset(_: object, channel: Channel, meter: Meter) -> str | None:
    """The probing is random, and some draws trip NNSmith's own assertions."""
    from nnsmith.error import InternalError
    from nnsmith.util import set_seed

    for seed in range(_PROBINGS):
        set_seed(seed)
        try:
            _Generator(meter)
        except InternalError as error:
            problem = str(error)
        else:
            return None
    return problem


class _Generator:
    def __init__(self, meter: Meter) -> None:
        from nnsmith.backends import BackendFactory
        from nnsmith.materialize import Model
        from nnsmith.narrow_spec import auto_opset

        backend = _BACKENDS.get(meter.target)
        self.factory = backend and BackendFactory.init(backend, target="cpu", optmax=True)
        self._kind = Model.init(_MODELS[meter.library.name], backend_target="cpu")
        self._kind.add_seed_setter()
        self._opset = auto_opset(self._kind, self.factory)

    def case(self, seed: int) -> Any:
        """Making it runs the model eagerly."""
        from nnsmith.graph_gen import model_gen
        from nnsmith.materialize import TestCase
        from nnsmith.util import set_seed

        set_seed(seed)
        graph = model_gen(opset=self._opset, seed=seed, **_GENERATION).make_concrete()
        model = self._kind.from_gir(graph)
        model.refine_weights()
        return TestCase(model, model.make_oracle())


@dataclass(frozen=True)
class _State:
    meter: Meter
    seen: SiteSet
    collector: Collector
    tracer: Tracer
    generator: _Generator


def _load(meter: Meter, seen: SiteSet, cache: Path) -> _State:
    library, collector = meter.library, Collector(seen)
    tracer = Tracer(library.python_folders() if meter.counts_arcs else [], collector)
    if meter.counts_arcs:
        # As in a replay, what a compiler does once for each process does not count.
        Judge(library, cache).warm_up(meter.target)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache / "kernels")
    else:
        library.load().preload()
    state = _State(meter, seen, collector, tracer, _Generator(meter))
    if reason := meter.numbering.arm(collector):
        raise UserError(f"native coverage is unavailable: {reason}")
    return state


def _test(state: _State, channel: Channel, seed: int) -> str | None:
    """Says what went wrong, if anything."""
    try:
        case = state.generator.case(seed)
        with state.tracer.recording():
            if state.meter.target in _COMPILED:
                _compile(case, state.meter.target.removeprefix("torch."))
            elif state.generator.factory:
                state.generator.factory.make_backend(case.model)(case.oracle.input)
    except Exception as error:
        state.collector.rearm(state.collector.take())
        return f"{type(error).__name__}: {error}"
    state.seen.claim(state.collector.take())
    return None


def _compile(case: Any, backend: str) -> None:
    import torch

    network = case.model.native_model
    steps: list[tuple[Callable[..., Any], list[str], list[str]]] = [
        step[:3] for step in network.instructions
    ]
    results = list(network.output_map)

    # Its own `forward` has checks and logging, at which Dynamo would give up.
    def forward(values: dict[str, Any]) -> list[Any]:
        values = dict(values)
        for operator, operands, names in steps:
            outputs = operator(*[values[name] for name in operands])
            values.update(
                zip(names, outputs if isinstance(outputs, list) else [outputs], strict=False)
            )
        return [values[name] for name in results]

    torch._dynamo.reset()
    inputs = {name: torch.from_numpy(array) for name, array in case.oracle.input.items()}
    with torch.no_grad():
        torch.compile(forward, backend=backend)(inputs)
