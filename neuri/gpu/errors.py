"""What the errors of CUDA and its libraries mean. See `neuri.stages.errors` for the table."""

import re

from neuri.graph.outcome import Outcome
from neuri.stages.errors import ErrorTable

# The last words of a worker whose context is lost. The driver's name for the error follows.
LAST_WORDS = "neuri: the CUDA context is lost: "
_LAST_WORDS = re.compile(rf"^{LAST_WORDS}(.*)$", re.MULTILINE)
# How frameworks pass on an error that loses the context.
_LOST = re.compile(
    r"CUDA_ERROR_(ILLEGAL|MISALIGNED|INVALID_(PC|ADDRESS)|HARDWARE|ASSERT|LAUNCH_FAILED)|"
    r"illegal (memory access|instruction)|misaligned address|device-side assert|"
    r"unspecified launch failure|hardware stack error|invalid program counter"
)

# These rows overrule the library's own table, for a run on the GPU.
CUDA = ErrorTable(
    # cuDNN 9 files a failed allocation under its internal errors, so this row comes first.
    (Outcome.UNSUPPORTED, r"(?i)out.of.memory|_ALLOC(ATION)?_FAILED|RESOURCE_EXHAUSTED"),
    # The library launched a kernel, or called one of NVIDIA's, with arguments that it had not
    # checked. cuSOLVER's invalid value is left out: that is how it refuses a matrix with a NaN.
    (Outcome.FAULT, r"CUDA error: invalid (configuration )?argument|CUDA_ERROR_INVALID_VALUE"),
    (Outcome.FAULT, r"too many resources requested for launch|CUFFT_(INTERNAL_ERROR|EXEC_FAILED)"),
    (Outcome.FAULT, r"CU(BLAS|DNN|SPARSE)_STATUS_(INVALID_VALUE|BAD_PARAM)"),
    (Outcome.FAULT, r"CU(BLAS|DNN|SOLVER|SPARSE)_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)"),
    # The GPU lacks a kernel.
    (Outcome.UNSUPPORTED, r"(?i)not implemented for|_NOT_SUPPORTED"),
    # The model keeps some of its tensors on the CPU.
    (Outcome.UNSUPPORTED, r"(?i)on the same device|located in device|can't convert cuda"),
)


def lost_context(output: str) -> str | None:
    """The error that cost a worker or a reproducer its context, from its error output."""
    if ours := _LAST_WORDS.search(output):
        return ours[1]
    return theirs[0] if (theirs := _LOST.search(output)) else None
