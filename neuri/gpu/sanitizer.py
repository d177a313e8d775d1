"""Replays a reproducer under NVIDIA's compute-sanitizer, which names the kernel and the access."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

_PROGRAM = "compute-sanitizer"
_OPTIONS = ("--tool", "memcheck", "--print-limit", "3", "--show-backtrace", "device")
_PREFIX = "========="
# A caching allocator hides an overrun among its other blocks.
_UNCACHED = {
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "TF_GPU_ALLOCATOR": "cuda_malloc",
    "XLA_PYTHON_CLIENT_ALLOCATOR": "platform",
}
_LINES = 40


def program() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    return shutil.which(_PROGRAM) or shutil.which(_PROGRAM, path=toolkit)


def report(script: Path) -> str:
    """The sanitizer's output, or nothing if it is not installed. The caller limits the time."""
    found = program()
    if found is None:
        return ""
    done = subprocess.run(
        [found, *_OPTIONS, sys.executable, str(script)],
        env=os.environ | _UNCACHED,
        capture_output=True,
        check=False,
    )
    output = done.stdout.decode(errors="replace").splitlines()
    lines = [line.removeprefix(_PREFIX).rstrip()[1:] for line in output if line.startswith(_PREFIX)]
    # The last line is the summary.
    return "\n".join(lines[:-1][:_LINES] + lines[-1:])
