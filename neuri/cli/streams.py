"""Standard output and error whose readers may leave, as in `neuri findings DIR | head`.

The command then goes on in silence, so its exit status is the one that it would have had.
"""

import errno
import io
import sys
from typing import Any

from neuri.errors import UserError

_READER_GONE = (errno.EPIPE, errno.EIO)  # A closed pipe, and a terminal that has hung up.


class _Stream(io.FileIO):
    is_essential = False
    _is_broken = False

    def write(self, data: Any, /) -> int:
        if not self._is_broken:
            try:
                return super().write(data)
            except OSError as error:
                self._is_broken = True
                if self.is_essential and error.errno not in _READER_GONE:
                    raise UserError(f"cannot write the output: {error.strerror}") from error
        return len(data)


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        old = getattr(sys, name)
        if old is not None and old is getattr(sys, f"__{name}__"):
            raw = _Stream(old.fileno(), "w", closefd=False)
            raw.is_essential = name == "stdout"
            new = io.TextIOWrapper(
                io.BufferedWriter(raw), old.encoding, old.errors, line_buffering=True
            )
            setattr(sys, name, new)
