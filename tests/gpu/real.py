import os
from pathlib import Path

import pytest

from neuri.errors import UserError

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def set_up_for_a_real_gpu(library):
    # A test that loaded a library in this process has hidden the GPUs.
    os.environ.pop(_VISIBLE, None)
    for entry in Path("/proc/self/environ").read_text().split("\0"):
        if entry.startswith(f"{_VISIBLE}="):
            os.environ[_VISIBLE] = entry.partition("=")[2]
    try:
        return library.set_up_for([], "cuda")
    except UserError as error:
        pytest.skip(str(error))
