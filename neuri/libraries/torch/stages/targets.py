"""What is known of PyTorch's targets without importing it."""

from dataclasses import replace

from neuri.libraries.common import on_gpu
from neuri.libraries.torch.stages import added, plan
from neuri.runtimes import onnx
from neuri.stages.target import PRECISION, Target, Tuning

ONNX = "torch.onnx"
# A batch takes a few seconds. Its time limit leaves room for building Inductor's headers, and for
# the rare graph whose symbolic shapes take a minute to simplify.
_TARGETS = (
    Target(
        "torch.eager",
        ("eager",),
        ("scalar", "contiguous", "out-of-place", PRECISION),
        60,
        Tuning(weight=25, usual_seconds=0.01, batch_size=64),
        environments={"scalar": {"ATEN_CPU_CAPABILITY": "default"}},
    ),
    Target(
        "torch.aot_eager",
        ("dynamo", "aot_eager"),
        ("default", "dynamic"),
        120,
        Tuning(weight=12, usual_seconds=0.1),
    ),
    Target(
        "torch.inductor",
        ("dynamo", "aot_eager", "decompositions", "inductor"),
        ("default", "dynamic", *plan.SETTINGS),
        240,
        Tuning(
            weight=48,
            usual_seconds=0.4,
            batch_size=32,
            reduction_batch=6,
            costly=frozenset({"dynamic"}),
            preferred=frozenset({"freezing", "split-cat", "max-autotune"}),
            rate_limits={"max-autotune": 600},
            prefilter=plan.DECOMPOSING,
        ),
    ),
    Target(
        "torch.script",
        ("torchscript",),
        ("script", "trace", "optimized"),
        60,
        Tuning(weight=7, usual_seconds=0.02, batch_size=64),
    ),
    Target(
        "torch.export",
        ("export",),
        ("default", "decomposed", "dynamic"),
        120,
        Tuning(weight=8, usual_seconds=0.15),
    ),
    Target(
        ONNX,
        ("export", *onnx.STAGES),
        ("default", "dynamic", *plan.OPSETS),
        120,
        Tuning(
            weight=8,
            usual_seconds=0.25,
            costly=frozenset({"dynamic"}),
            most_nodes=5,
            has_limits=True,
        ),
    ),
)


def _added(name: str) -> Target:
    variants = ("default", "dynamic")
    stages = ("dynamo", name)
    return Target(
        f"torch.{name}",
        stages,
        variants,
        240,
        Tuning(weight=20, usual_seconds=0.2, has_limits=True),
    )


def _on_gpu(target: Target) -> Target:
    if target.stages[-1] in onnx.STAGES:
        return target
    # Scripted code makes its constants on the CPU, whatever the default device.
    variants = tuple(each for each in target.variants if each not in ("script", "parallel"))
    return on_gpu.target(replace(target, variants=variants))


def targets(gpu: bool) -> dict[str, Target]:
    """Those whose packages are installed."""
    own = [each for each in _TARGETS if each.name != ONNX or onnx.installed()]
    every = (*own, *map(_added, added.names()))
    return {each.name: _on_gpu(each) if gpu else each for each in every}
