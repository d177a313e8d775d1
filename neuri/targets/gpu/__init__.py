"""Testing on a GPU, as far as that is the same for every library. It imports no framework.

A library that is set up for `cuda` holds a `Gpus`, and a `Side` with its own few ways to use one.
Its backend and harness are then wrapped by `on_gpu`. Reference runs stay on the CPU, so the oracle
needs nothing new.
"""

from neuri.targets.gpu.errors import is_fault, lost_context
from neuri.targets.gpu.gpus import Gpus, gpus_for, prepare_server

# The stage at which a model runs eagerly on the GPU. It comes before any compiler's.
STAGE = "cuda"

__all__ = ["STAGE", "Gpus", "gpus_for", "is_fault", "lost_context", "prepare_server"]
