"""Templates for the common families of operators.

A template states shapes alone. Its dtypes, float ranges and traits are measured, and it is
tightened or dropped where the library contradicts it. Other spellings are derived from it.
"""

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
