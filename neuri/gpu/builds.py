"""Which of the installed frameworks were built for CUDA. None is imported."""

import importlib.util
import re
from pathlib import Path

from neuri.errors import UserError

_INSTALL = {
    "torch": "pip install torch, from an index with CUDA builds",
    "tensorflow": "pip uninstall tensorflow-cpu && pip install 'tensorflow[and-cuda]'",
    "jax": "pip install 'jax[cuda13]'",
}


def has_cuda(package: str) -> bool:
    spec = importlib.util.find_spec(package) if package in _INSTALL else None
    if spec is None or spec.origin is None:
        return False
    folder = Path(spec.origin).parent
    if package == "torch":
        return (folder / "lib" / "libtorch_cuda.so").exists()
    if package == "jax":
        return any(folder.parent.glob("jax_cuda*_plugin"))
    info = folder / "python" / "platform" / "build_info.py"
    return info.exists() and bool(re.search(r"is_cuda_build\W+True", info.read_text()))


def require_cuda(package: str) -> None:
    if not has_cuda(package):
        hint = f" Install one with: {_INSTALL[package]}" if package in _INSTALL else ""
        raise UserError(f"--device cuda needs a CUDA build of {package}.{hint}")
