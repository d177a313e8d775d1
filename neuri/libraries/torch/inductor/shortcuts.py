"""Savings in a batch of compiles that leave the generated code as it is."""

import functools
import gc
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import sympy

from neuri.libraries.torch.inductor import compat

# Index expressions are small, and the same ones come up in most kernels.
_simplify = functools.lru_cache(maxsize=20_000, typed=True)(sympy.simplify)


@contextmanager
def taken() -> Iterator[None]:
    # Nearly all that a compile allocates lives until the batch ends.
    gc.disable()
    try:
        with (
            _dtype_tables_filled_once() if compat.DTYPE_TABLES.available else nullcontext(),
            mock.patch.object(sympy, "simplify", _simplify),
            compat.NO_GRAPH_CACHES.applied(),
            compat.NO_FAKE_TENSOR_CACHE.applied(),
            compat.EARLY_BACKWARD.applied(),
        ):
            yield
    finally:
        gc.enable()


def _dtype_tables_filled_once() -> AbstractContextManager[object]:
    handler = compat.find(compat.DTYPE_HANDLER)
    fill_tables = handler.__init__

    def fill_tables_once(singleton: Any) -> None:
        if not vars(singleton):
            fill_tables(singleton)

    return mock.patch.object(handler, "__init__", fill_tables_once)
