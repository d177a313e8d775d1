"""Runs reproducers, apart from all that neuri has set up in the library."""

import gc
import importlib
import os
import runpy
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping, Sequence
from contextlib import chdir
from pathlib import Path

from neuri.process import Channel

_STDERR_TAIL = 20_000  # A compiler's error can have pages of context after its first line.


def in_new_interpreter(
    _: object, __: Channel, path: Path, variables: Mapping[str, str], python: str = sys.executable
) -> tuple[int, str]:
    """The script's exit status and error output."""
    done = subprocess.run(
        [python, str(path)],
        env={**os.environ, **variables},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=False,
    )
    return done.returncode, done.stderr[-_STDERR_TAIL:].decode(errors="replace")


def preload(modules: Sequence[str]) -> None:
    """Sets up a fork server that has done nothing else. Importing is most of a script's time."""
    gc.disable()
    for name in modules:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()


def after_imports(
    _: None, __: Channel, path: Path, variables: Mapping[str, str]
) -> tuple[int, str]:
    """As `in_new_interpreter`, in a worker of that server. The script must end by raising."""
    os.environ.update(variables)  # An import may have made a relative path absolute.
    sys.argv = [str(path)]
    with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
        try:
            runpy.run_path(str(path), run_name="__main__")
        except Exception as error:
            frames = error.__traceback__  # A report shows it as if the script had run alone.
            while frames and frames.tb_frame.f_code.co_filename != str(path):
                frames = frames.tb_next
            return 1, "".join(traceback.format_exception(type(error), error, frames))[
                -_STDERR_TAIL:
            ]
    return 0, ""
