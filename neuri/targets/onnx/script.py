"""The part of a reproducer that runs an exported model."""

from neuri.targets.common.carried import helper_source
from neuri.targets.onnx import OPTIMIZED_RUNTIME

# They go before any other import, since an exporter may import the runtime too.
IMPORTS = ("import os", 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"', "import onnxruntime")


def call(model: str, inputs: str, stage: str) -> str:
    """An expression for the outputs, from expressions for the model's bytes and its arrays."""
    return f"run_onnx({model}, {inputs}, optimize={stage == OPTIMIZED_RUNTIME})"


def definitions(code: str) -> list[str]:
    return helper_source(code, f"{__package__}.session")
