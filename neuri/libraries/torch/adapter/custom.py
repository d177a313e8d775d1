"""PyTorch's custom operators, which `--watch` adds to the allow-list."""

from typing import Any

from neuri.libraries.common.custom import CustomOperators


def _list_operators(file: str) -> dict[str, str]:
    """Each API with how it packs its results, as in `allowed.txt`."""
    import torch

    before = set(torch._C._dispatch_get_all_op_names())
    torch.ops.load_library(file)
    added = set(torch._C._dispatch_get_all_op_names()) - before
    # A file that only adds an overload to an existing operator must not make that one allowed.
    names = {name.partition(".")[0] for name in added} - {name.partition(".")[0] for name in before}
    found = {}
    for name in sorted(names):
        schemas = torch._C._jit_get_schemas_for_operator(name)
        if schemas and all(map(_takes_tensors, schemas)):
            packings = set(map(_packing, schemas))
            api = f"torch.ops.{name.replace('::', '.')}"
            found[api] = packings.pop() if len(packings) == 1 else "nested"
    return found


def _takes_tensors(schema: Any) -> bool:
    return any("Tensor" in str(argument.type) for argument in schema.arguments)


def _packing(schema: Any) -> str:
    kinds = [str(each.type) for each in schema.returns]
    if set(kinds) == {"Tensor"}:
        return str(len(kinds)) if len(kinds) > 1 else ""
    return "list" if kinds == ["List[Tensor]"] else "nested"


_CUSTOM = CustomOperators("PyTorch", ("libc10", "libtorch"), _list_operators)
operators, files, refusal = _CUSTOM.operators, _CUSTOM.files, _CUSTOM.refusal
