"""PyTorch's custom operators, which `--watch` adds to the allow-list."""

import importlib
import sys
from pathlib import Path
from typing import Any

from neuri.graph.program import Program
from neuri.libraries.common.custom import CustomOperators
from neuri.libraries.common.syntax import Speller
from neuri.process.watched import is_module, module_place

_quoted = Speller("torch.{}".format).value


def load(file: str) -> None:
    import torch

    if not is_module(Path(file)):
        torch.ops.load_library(file)
        return
    folder, name = module_place(Path(file))
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    importlib.import_module(name)


def loading(file: str) -> list[str]:
    """The statements of a script that do what `load` does."""
    if not is_module(Path(file)):
        return [f"torch.ops.load_library({_quoted(file)})"]
    folder, name = module_place(Path(file))
    is_plain = all(map(str.isidentifier, name.split(".")))
    importing = f"import {name}" if is_plain else f"__import__({_quoted(name)})"
    return ["import sys", f"sys.path.insert(0, {_quoted(str(folder))})", importing]


def of_modules(program: Program) -> list[str]:
    """The operators that it calls of watched Python modules."""
    return [api for file, apis in files(program).items() if is_module(Path(file)) for api in apis]


def writes(api: str) -> bool:
    """Whether its schema says so. It needs a process that has loaded the operator."""
    import torch

    name = api.removeprefix("torch.ops.").replace(".", "::")
    return any(schema.is_mutable for schema in torch._C._jit_get_schemas_for_operator(name))


def _list_operators(file: str) -> dict[str, str]:
    """Each API with how it packs its results, as in `allowed.txt`."""
    import torch

    if is_module(Path(file)):
        importlib.import_module("torch._inductor.compile_fx")  # It registers operators too.
    before = set(torch._C._dispatch_get_all_op_names())
    load(file)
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


_CUSTOM = CustomOperators("PyTorch", ("libc10", "libtorch"), _list_operators, takes_modules=True)
operators, files, refusal = _CUSTOM.operators, _CUSTOM.files, _CUSTOM.refusal
