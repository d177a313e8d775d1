"""Checks what a custom operator declares against what it does."""

from typing import Any

import torch


class Opcheck(torch.utils._python_dispatch.TorchDispatchMode):
    """Gives each call of a custom operator to `torch.library.opcheck` first."""

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operator.namespace not in ("aten", "prims", "profiler"):
            operands = torch.utils._pytree.tree_map_only(torch.Tensor, torch.detach, (args, kwargs))
            tests = ["test_schema"]
            if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "Meta"):
                tests.append("test_faketensor")
            with torch.random.fork_rng([]):
                said = torch.library.opcheck(
                    operator, *operands, test_utils=tests, raise_exception=False
                )
            for test, error in said.items():
                if error != "SUCCESS" and "no fake impl" not in str(error):
                    raise RuntimeError(f"{operator} fails opcheck's {test}, as {error}")
        return operator(*args, **(kwargs or {}))
