"""The operators that watched files register, which graphs may then call."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from neuri import sanitizers
from neuri.errors import UserError
from neuri.program import Node, Program
from neuri.uses import arguments_of
from neuri.watched import imports_of, watched_files

_VERSION = 1  # Of the cached lists.
_LOADING_SECONDS = 600


def operators(watched: tuple[Path, ...] | None = None) -> dict[str, str]:
    """Each API with how it packs its results, as in `allowed.txt`."""
    files = watched_files() if watched is None else watched
    return {api: packing for file in files for api, packing in _of_file(file).items()}


def files(program: Program | None = None) -> list[str]:
    """Those to load: all that have operators, or those whose operators the program calls."""
    called = {node.api for node in program.nodes} if program else operators().keys()
    return [str(file) for file in watched_files() if _of_file(file).keys() & called]


def refusal(node: Node) -> str | None:
    """Nobody has vetted these operators, so their strings may name a mode, but no path or host."""
    if node.api.startswith("torch.ops.") and node.api in operators():
        for each in arguments_of(node):
            if isinstance(each, str) and not re.fullmatch(r"[\w-]*", each):
                return "the strings of a custom operator must be single words"
    return None


@cache
def _of_file(file: Path) -> dict[str, str]:
    if not any(name.startswith(("libc10", "libtorch")) for name in imports_of(file).libraries):
        return {}
    from neuri.coverage.site_map import cache_folder

    status = file.stat()
    identity = f"{_VERSION} {sys.prefix} {file} {status.st_size} {status.st_mtime_ns}"
    cached = cache_folder() / "operators" / hashlib.sha256(identity.encode()).hexdigest()
    with suppress(OSError, ValueError):
        return dict(json.loads(cached.read_bytes()))
    found = _ask_torch(file)
    with suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(found))
    return found


def _ask_torch(file: Path) -> dict[str, str]:
    """In a process of its own, since the coordinator imports no framework."""
    with tempfile.NamedTemporaryFile() as answer:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        try:
            done = subprocess.run(
                [sys.executable, "-m", __name__, file, answer.name],
                env={**os.environ, **sanitizers.options(), "PYTHONPATH": path},
                capture_output=True,
                timeout=_LOADING_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise UserError(f"PyTorch hangs as it loads {file}") from error
        if done.returncode:
            lines = done.stderr.decode(errors="replace").strip().splitlines()
            causes = [line for line in lines if "Error" in line] or lines[-1:]
            raise UserError("\n".join([f"PyTorch cannot load {file}:", *causes]))
        return dict(json.load(answer))


def _list_operators(file: str) -> dict[str, str]:
    import torch

    before = set(torch._C._dispatch_get_all_op_names())
    torch.ops.load_library(file)
    added = set(torch._C._dispatch_get_all_op_names()) - before
    # A new overload must not open the way to the others of its name.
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


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(_list_operators(sys.argv[1])))
    os._exit(0)  # A build that counts lines would write its counters on the way out.
