from neuri.gpu.errors import lost_context
from neuri.gpu.gpus import (
    ENVIRONMENT,
    Gpus,
    NoContext,
    gpus_for,
    prepare_server,
    report_kernels,
)

# The stage at which a model runs eagerly on the GPU. It comes before any compiler's.
STAGE = "cuda"
# In the environment of a voter's process: `cpu` or `cuda`.
VOTER_DEVICE = "_NEURI_VOTER_DEVICE"
# Ends the name of a voter that is compared with itself on the CPU.
VOTER_SUFFIX = "-cuda"

__all__ = [
    "ENVIRONMENT",
    "STAGE",
    "VOTER_DEVICE",
    "VOTER_SUFFIX",
    "Gpus",
    "NoContext",
    "gpus_for",
    "lost_context",
    "prepare_server",
    "report_kernels",
]
