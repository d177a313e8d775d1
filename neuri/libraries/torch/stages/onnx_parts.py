"""Switches off the ONNX exporter's type promotion, in this process."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neuri.libraries.torch.inductor import compat
from neuri.stages.stage import Parts

_PART = "the pass insert_type_promotion_nodes"
_PASS = "torch.onnx._internal.exporter._fx_passes.insert_type_promotion_nodes"
_SWITCH = compat.Feature("switching the ONNX exporter's type promotion off", _PASS)


@contextmanager
def without(part: str | None) -> Iterator[Parts]:
    """See `Stage.without`. The pass counts as used only if it changes the graph."""
    parts: Parts = []
    if not _SWITCH.available:
        yield parts
        return
    promote = compat.find(_PASS)

    def switched(module: Any) -> None:
        before = str(module.graph)
        if part != _PART:
            promote(module)
        if str(module.graph) != before:
            parts[:] = [[_PART]]

    with compat.replaced(_PASS, switched):
        yield parts
