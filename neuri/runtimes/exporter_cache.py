"""A saving for `torch.onnx.export`, which Keras calls too. It leaves the export as it is."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from torch.onnx._internal.exporter import _decomp, _registration

_registry = functools.cache(_registration.ONNXRegistry.from_torchlib)
_decompositions = functools.cache(_decomp.create_onnx_friendly_decomposition_table)


@contextmanager
def kept() -> Iterator[None]:
    """Most of a small export goes into listing the operators, which are the same each time."""
    with (
        mock.patch.object(_registration.ONNXRegistry, "from_torchlib", staticmethod(_registry)),
        mock.patch.object(
            _decomp,
            "create_onnx_friendly_decomposition_table",
            lambda operators: dict(_decompositions(frozenset(operators))),
        ),
    ):
        yield
