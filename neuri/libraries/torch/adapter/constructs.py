"""Names what code uses of PyTorch, for `neuri.code.constructs`."""

from functools import cache

from neuri.code import words
from neuri.code.constructs import ARITHMETIC, RESHAPING
from neuri.libraries.common import dtypes
from neuri.libraries.torch.adapter import allowed, operators

_NAMES = {
    **dict.fromkeys(("torch.nn.Module", "torch.Tensor", "torch.manual_seed"), ""),
    **dict.fromkeys(("torch._dynamo.graph_break", "torch.compiler.disable"), "graph break"),
    **dict.fromkeys((".shape", ".size", ".numel"), "extent"),
    **dict.fromkeys(("torch.tensor", "torch.as_tensor"), f"{RESHAPING}constant"),
    **{f"torch.{name}": f"{RESHAPING}dtype" for name in dtypes.NAMES},
    # PyTorch builds each of these transforms on `vjp`, or on `jvp`.
    **{f"torch.func.{x}": "reverse-mode func" for x in ("vjp", "grad", "grad_and_value", "jacrev")},
    **{f"torch.func.{x}": "forward-mode func" for x in ("jvp", "jacfwd")},
    "torch.nn.Parameter": "parameter",
    "torch.nn.Buffer": "buffer",
    ".register_buffer": "buffer",
    ".item": "item()",
    ".apply": "",  # `autograd.Function` says as much.
    ".saved_tensors": "",  # So does `save_for_backward()`.
}


@cache
def construct(spelling: str) -> str | None:
    if spelling in _NAMES:
        return _NAMES[spelling]
    name = spelling.rpartition(".")[2]
    api = f"torch.Tensor{spelling}" if spelling.startswith(".") else spelling
    api = f"torch.nn.functional.{name}" if spelling.startswith("F.") else api
    if api not in allowed.apis():
        return spelling.removeprefix("torch.") if spelling.startswith("torch.") else None
    if spelling.startswith(".") and name in words.ATTRIBUTES:
        return None  # It may as well be a method of a container, as `sort` may.
    operator = operators.operator(api)
    return {
        "arithmetic": f"{ARITHMETIC}{operator}",
        "plumbing": f"{RESHAPING}{operator}",
        "write": "in-place write",
    }.get(operators.family(api) or "", operator)
