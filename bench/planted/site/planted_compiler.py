"""The entry point of `torch.planted`.

neuri covers the top-level package of a backend. This is a lone module, so it covers none of it.
"""

import os
from pathlib import Path

import bench

# The checkout under test comes first on the path, and may have other faults than this one.
bench.__path__ = [str(Path(__file__).parents[2])]

from bench.planted import faults  # noqa: E402
from bench.planted.backend import compile  # noqa: E402

__all__ = ["compile"]

faults.load(os.environ[faults.SET])  # Before the fork, so that no worker pays for it.
