"""What is known of TensorFlow's targets without importing it."""

from neuri.libraries.common import on_gpu
from neuri.stages.target import PRECISION, Target

# A compile's cost is in its kernels, so each graph is compiled alone and owns its sites.
_TARGETS = (
    Target("tf.eager", ("eager",), (PRECISION,), 32, 30, eager=True, batched=False, weight=25),
    Target(
        "tf.graph",
        stages=("function", "grappler"),
        variants=("default", "dynamic"),
        batch_size=16,
        batched=False,
        time_limit=30,
        weight=15,
        usual_seconds=0.03,
    ),
    Target(
        "tf.xla",
        stages=("function", "grappler", "xla"),  # Only `clustered` goes through the second.
        variants=("default", "dynamic", "clustered"),
        batch_size=16,
        batched=False,
        time_limit=60,
        weight=35,
        usual_seconds=0.06,
        costly=frozenset({"clustered"}),
        thorough_share=0.25,
        has_limits=True,
    ),
    Target(
        "tf.tflite",
        stages=("function", "tflite", "xnnpack"),
        variants=("default", "builtin", "dynamic"),
        batch_size=16,
        batched=False,
        time_limit=30,
        weight=25,
        usual_seconds=0.05,
        has_limits=True,
    ),
)
LITE = ("tflite", "xnnpack")  # These stages run on the CPU, whatever the device.


def targets(gpu: bool) -> dict[str, Target]:
    return {
        each.name: on_gpu.target(each) if gpu and each.stages[-1] not in LITE else each
        for each in _TARGETS
    }
