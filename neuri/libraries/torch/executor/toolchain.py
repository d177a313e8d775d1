"""Tells a machine that cannot build kernels from a kernel that cannot be built."""

import torch

from neuri.errors import UnusableTarget
from neuri.libraries.torch.executor.failures import failure
from neuri.libraries.torch.inductor import compat


def _known_good(x: torch.Tensor) -> torch.Tensor:
    return x.sin() + 1


def prove() -> bool:
    """Has Inductor build and run a trivial kernel. Raises UserError if the build fails.

    Returns False if it compiled nothing, which proves nothing.
    """
    compat.require(compat.RESET)()
    before = compat.graphs_compiled()
    try:
        torch.compile(_known_good)(torch.ones(64))
    except Exception as error:
        if (problem := failure(error)).building:
            raise UnusableTarget(
                f"Inductor cannot build even a trivial kernel on this machine: {problem.message}\n"
                "It needs a C++ compiler (g++, or the one named in CXX), Python's header files "
                "(python3-dev on Debian), openssl, and a cache that it can write to and run from."
            ) from error
        return False
    return compat.graphs_compiled() > before
