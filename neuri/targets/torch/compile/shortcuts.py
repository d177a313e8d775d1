"""Savings in a batch of compiles that leave the generated code as it is."""

import functools
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sympy
import torch._dynamo.config
import torch._functorch.config
from torch._inductor.dtype_propagation import DtypePropagationOpsHandler

# Index expressions are small, and the same ones come up in most kernels.
_simplify = functools.lru_cache(maxsize=20_000, typed=True)(sympy.simplify)


@contextmanager
def taken() -> Iterator[None]:
    fill_tables = DtypePropagationOpsHandler.__init__

    def fill_tables_once(singleton: Any) -> None:
        if not vars(singleton):
            fill_tables(singleton)

    # Nearly all that a compile allocates lives until the batch ends.
    gc.disable()
    try:
        with (
            mock.patch.object(DtypePropagationOpsHandler, "__init__", fill_tables_once),
            mock.patch.object(sympy, "simplify", _simplify),
            # Few calls come twice, so checking and filling this cache costs more than it saves.
            torch._dynamo.config.patch(fake_tensor_cache_enabled=False),
            # So that the kernels of the backward pass are built with the others.
            torch._functorch.config.patch(force_non_lazy_backward_lowering=True),
        ):
            yield
    finally:
        gc.enable()
