"""Templates for the common families of operators. Inference derives their other spellings."""

from neuri.libraries.torch.trace.families import (  # noqa: F401 (they register themselves)
    elementwise,
    indexing,
    joins,
    matmul,
    normalisation,
    reductions,
    views,
    windows,
)
from neuri.libraries.torch.trace.families.registry import FAMILIES

__all__ = ["FAMILIES"]
