"""What each of some calls of the kernels adds to coverage, by traps and by gcov."""

import ctypes
import importlib.util
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from neuri.coverage import Collector, Numbering, SiteSet
from neuri.measure.cover.lines import LineCounters


class Window(NamedTuple):
    channels: int = 3
    height: int = 4
    width: int = 7
    kernel: int = 3
    stride: int = 1
    padding: int = 0
    dilation: int = 1

    @property
    def columns(self):
        span = self.width + 2 * self.padding - self.dilation * (self.kernel - 1) - 1
        return span // self.stride + 1


# Each passes one more of the conditions that hide the out-of-bounds write.
LADDER = [
    Window(),
    Window(1),
    Window(1, width=8),
    Window(1, 1, 8),
    Window(1, 1, 8, stride=2),
    Window(1, 1, 8, stride=2, padding=2),
]


def unfold(library, window, spare=1):
    image = (ctypes.c_float * (window.channels * window.height * window.width))()
    size = window.channels * window.kernel * window.height * window.columns
    columns = (ctypes.c_float * (size + spare))()  # With room for that write.
    kernel = library["_ZN7patches6unfoldEPKfRKNS_6WindowEPf"]
    kernel(image, (ctypes.c_int64 * len(window))(*window), columns)


def new_sites(file, windows):
    """How many each call adds, and how many there are."""
    ctypes.CDLL(importlib.util.find_spec("neuri._sancov").origin, os.RTLD_GLOBAL)
    library, numbering = ctypes.CDLL(file), Numbering.of([file])
    with tempfile.TemporaryDirectory() as folder:
        collector = Collector(SiteSet.create(Path(folder, "set"), numbering.native_sites))
        assert numbering.arm(collector) is None
        counts = []
        for window in windows:
            unfold(library, window)
            counts.append(len(collector.take()))
        collector.close()
    return counts, numbering.native_sites


def new_branches(file, windows):
    """The outcomes that each call adds, as (file, line, number), and how many there are."""
    seen, news = set(), []
    with tempfile.TemporaryDirectory() as folder:
        counters = LineCounters([file], Path(folder))
        for window in windows:
            if (child := os.fork()) == 0:
                try:
                    os.environ.update(counters.environment())
                    library = ctypes.CDLL(file)
                    unfold(library, window)
                    ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))  # Writes them.
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            branches = dict(_branches(counters.lcov()))
            news.append({branch for branch, taken in branches.items() if taken} - seen)
            seen |= news[-1]
    return news, len(branches)


def _branches(lcov):
    for key, _, value in (row.partition(":") for row in lcov.splitlines()):
        if key == "SF":
            name = Path(value).name
        elif key == "BRDA":
            line, _, number, count = value.split(",")
            yield (name, int(line), int(number)), count not in ("0", "-")
