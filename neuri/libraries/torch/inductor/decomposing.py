"""Runs Inductor's decompositions on real tensors, at a small part of the cost of a compile."""

from functools import cache
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from neuri.libraries.torch.inductor import compat


@cache
def _table() -> dict[Any, Any]:
    if not compat.DECOMPOSITIONS.available:
        return {}
    return dict(compat.find(compat.DECOMPOSITION_TABLE)())


class Decomposing(TorchDispatchMode):
    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if decomposition := _table().get(operator):
            try:
                result = decomposition(*args, **kwargs)
            except Exception:  # It may expect to be traced, so only a compile could judge this.
                result = NotImplemented
            if result is not NotImplemented:
                return result
        return operator(*args, **kwargs)
