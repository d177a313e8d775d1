"""What the errors of CUDA and its libraries mean."""

import re

# The last words of a worker whose context is lost. The driver's name for the error follows.
LAST_WORDS = "neuri: the CUDA context is lost: "
_LAST_WORDS = re.compile(rf"^{LAST_WORDS}(.*)$", re.MULTILINE)
# How frameworks pass on an error that loses the context.
_LOST = re.compile(
    r"CUDA_ERROR_(ILLEGAL|MISALIGNED|INVALID_(PC|ADDRESS)|HARDWARE|ASSERT|LAUNCH_FAILED)|"
    r"illegal (memory access|instruction)|misaligned address|device-side assert|"
    r"unspecified launch failure|hardware stack error|invalid program counter"
)
# The library launched a kernel, or called one of NVIDIA's, with arguments that it had not checked.
# An invalid value in cuSOLVER is not among them: that is how it refuses a matrix with a NaN.
_FAULT = re.compile(
    r"CUDA error: invalid (configuration )?argument|CUDA_ERROR_INVALID_VALUE|"
    r"too many resources requested for launch|CUFFT_(INTERNAL_ERROR|EXEC_FAILED)|"
    r"CU(BLAS|DNN|SPARSE)_STATUS_(INVALID_VALUE|BAD_PARAM)|"
    r"CU(BLAS|DNN|SOLVER|SPARSE)_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)"
)
# cuDNN 9 files a failed allocation under its internal errors, so this is looked for first.
_NO_MEMORY = re.compile(r"out.of.memory|_ALLOC(ATION)?_FAILED|RESOURCE_EXHAUSTED", re.IGNORECASE)
# The GPU lacks a kernel, or the model keeps some of its tensors on the CPU.
_LIMIT = re.compile(
    r"not implemented for|_NOT_SUPPORTED|on the same device|located in device|can't convert cuda",
    re.IGNORECASE,
)


def is_limit(message: str) -> bool:
    return bool(_NO_MEMORY.search(message) or _LIMIT.search(message))


def is_fault(message: str) -> bool:
    return bool(_FAULT.search(message)) and not _NO_MEMORY.search(message)


def lost_context(output: str) -> str | None:
    """The error that cost a worker or a reproducer its context, from its error output."""
    if ours := _LAST_WORDS.search(output):
        return ours[1]
    return theirs[0] if (theirs := _LOST.search(output)) else None
