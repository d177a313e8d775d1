"""What is known of TensorFlow's targets without importing it."""

from neuri.libraries.common import on_gpu
from neuri.stages.target import PRECISION, Target, Tuning

# A compile's cost is in its kernels, so each graph is compiled alone and owns its sites.
_TARGETS = (
    Target(
        "tf.eager",
        ("eager",),
        (PRECISION,),
        30,
        Tuning(weight=25, usual_seconds=0.01, batch_size=32, batched=False),
    ),
    Target(
        "tf.graph",
        ("function", "grappler"),
        ("default", "dynamic"),
        30,
        Tuning(weight=15, usual_seconds=0.03, batched=False),
    ),
    Target(
        "tf.xla",
        ("function", "grappler", "xla"),
        ("default", "dynamic", "clustered"),
        60,
        Tuning(
            weight=35,
            usual_seconds=0.06,
            batched=False,
            costly=frozenset({"clustered"}),
            thorough_share=0.25,
            has_limits=True,
        ),
    ),
    Target(
        "tf.tflite",
        ("function", "tflite", "xnnpack"),
        ("default", "builtin", "dynamic"),
        30,
        Tuning(weight=25, usual_seconds=0.05, batched=False, has_limits=True),
    ),
)
LITE = ("tflite", "xnnpack")  # These stages run on the CPU, whatever the device.


def targets(gpu: bool) -> dict[str, Target]:
    return {
        each.name: on_gpu.target(each) if gpu and each.stages[-1] not in LITE else each
        for each in _TARGETS
    }
