"""The part of a reproducer that runs an exported model."""

from neuri.runtimes.onnx import OPTIMIZED_RUNTIME
from neuri.stages.target import HANG_SECONDS, Claim

HELPERS = f"{__package__}.session"  # The module whose functions the script carries.


def imports(claim: Claim) -> list[str]:
    """They go before the framework's, since an exporter may import the runtime too."""
    own = ["import os", 'os.environ["ORT_DISABLE_TELEMETRY"] = "1"', "import onnxruntime"]
    return ["import faulthandler", *own] if claim.kind == "hang" else own


def patience(claim: Claim) -> list[str]:
    hangs = claim.kind == "hang"
    return [f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)"] if hangs else []


def call(model: str, inputs: str, stage: str) -> str:
    """An expression for the outputs, from expressions for the model's bytes and its arrays."""
    return f"run_onnx({model}, {inputs}, optimize={stage == OPTIMIZED_RUNTIME})"
