"""Templates for the common families of ops."""

from neuri.libraries.tf.trace.families import (  # noqa: F401 (they register themselves)
    arrays,
    elementwise,
    images,
    indexing,
    layers,
    linear_algebra,
    random,
    reductions,
    sparse,
    windows,
)
from neuri.libraries.tf.trace.families.sketch import FAMILIES

__all__ = ["FAMILIES"]
