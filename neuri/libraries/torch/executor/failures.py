"""Turns an exception of a compiler, or of compiled code, into a `Failure`: its cause and origin."""

import os
import re
import traceback

import torch

from neuri.libraries.common import plugins
from neuri.libraries.torch.data.errors import COMPILERS
from neuri.stages.errors import ErrorTable
from neuri.stages.observation import Failure

_TORCH = os.path.dirname(torch.__file__) + os.sep
_COMPILE_TYPES = re.compile(r"BackendCompilerFailed|Inductor|Dynamo|TorchRuntime|CppCompile")
# These files of torch raise on behalf of their callers, so they are never an error's origin.
_GO_BETWEENS = (
    "__init__.py",
    "_ops.py",
    "_prims_common/",
    "utils/",
    "_subclasses/",
    "_library/",
    "nn/",
    "onnx/_internal/exporter/_building.py",
)
_TRANSLATES = re.compile(r"onnxscript\.(function_libs|optimizer|rewriter|version_converter)")
# The files that find a compiler, run it, and load what it made.
_BUILDERS = re.compile(r"/_inductor/(cpp_builder|cpu_vec_isa|codecache|async_compile)\.py$")
_MESSAGE_LENGTH = 400


def failure(
    error: BaseException, compiling: bool = False, errors: ErrorTable = COMPILERS
) -> Failure:
    chain = _chain(error)
    root = chain[-1]
    types = " ".join(type(each).__name__ for each in chain)
    text, origin = str(root).strip(), _origin(chain)
    if type(root).__name__ == "CppCompileError":
        complaint = re.search(r"error: (.*)", text.partition("Output:")[2])
        message = f"CppCompileError: {complaint[1] if complaint else text}"
        return Failure(message[:_MESSAGE_LENGTH], "the C++ compiler", compiling=True, building=True)
    if "TorchScript interpreter" in text:  # The cause comes after a listing of the model.
        text = text.rpartition("<--- HERE")[2].rpartition("Error: ")[2]
    text = text.partition("\nException raised from")[0]  # A C++ backtrace follows.
    failure = Failure(
        f"{type(root).__name__}: {' '.join(text.splitlines()[:2])[:_MESSAGE_LENGTH]}".strip(": "),
        origin,
        compiling=compiling or bool(_COMPILE_TYPES.search(types)),
        building=_is_from_a_build(chain),
    )
    failure = errors.classified(failure, f"{type(root).__name__}: {text}")
    if failure.unsupported or failure.internal:
        return failure
    # The outermost type can declare a limit too. Those in between cannot, since Dynamo passes
    # every error of a fake tensor through an `Unsupported` on its way out.
    return errors.classified(failure, f"{type(error).__name__}:")


def _chain(error: BaseException) -> list[BaseException]:
    """The exception, what it wraps, and so on."""
    chain = [error]
    while True:
        last = chain[-1]
        wraps = _COMPILE_TYPES.search(type(last).__name__) or "Lowering" in type(last).__name__
        inner = getattr(last, "inner_exception", None) or last.__cause__
        inner = inner or (last.__context__ if wraps else None)
        # A build error holds the compiler's output, and its cause only the command.
        if inner is None or inner in chain or type(last).__name__ == "CppCompileError":
            return chain
        chain.append(inner)


def _is_from_a_build(chain: list[BaseException]) -> bool:
    frames = (frame for error in chain for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(_BUILDERS.search(frame.f_code.co_filename) for frame in frames)


def _origin(chain: list[BaseException]) -> str:
    """The innermost function of the compiler, whoever wrote it, that decided to raise."""
    for error in reversed(chain):
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            path = frame.f_code.co_filename
            module = frame.f_globals.get("__name__", "")
            if _TRANSLATES.match(module) or module.partition(".")[0] in plugins.packages():
                return f"{module}:{frame.f_code.co_name}"
            if path.startswith(_TORCH) and not path.removeprefix(_TORCH).startswith(_GO_BETWEENS):
                return f"torch/{path.removeprefix(_TORCH)}:{frame.f_code.co_name}"
    return ""
