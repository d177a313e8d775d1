"""The fake library, with native code whose branches follow the calls that it is given."""

import ctypes
import os
import signal
import subprocess
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from neuri.errors import UnusableTarget, UserError
from neuri.fuzz.opening import Audience
from neuri.graph.outcome import Outcome
from tests import fake_library as fake

_SITES = 600
_SOURCE = "\n".join(
    [
        "volatile int sink;",
        *(f"static void f{i}() {{ sink = {i}; }}" for i in range(_SITES + 1)),
        f"static void (*table[])() = {{{', '.join(f'f{i}' for i in range(_SITES + 1))}}};",
        'extern "C" void reach(int i) { table[i](); }',
    ]
)


def build(folder):
    (folder / "branches.cpp").write_text(_SOURCE)
    command = "c++ -O1 -shared -fPIC -Wl,--build-id branches.cpp -o libbranches.so"
    subprocess.run(command.split(), cwd=folder, check=True)
    (folder / "fake.rules").write_text(fake._RULES)
    return GuidedFake(folder / "libbranches.so")


class Backend(fake.FakeBackend):
    def __init__(self, path):
        super().__init__()
        self._reach = ctypes.CDLL(str(path)).reach
        self._started = False

    def run(self, graph):
        if not self._started:  # Lazy initialisation, which looks like novelty.
            self._started = True
            self._reach(_SITES)
        program = graph.program()
        if any(node.api == "fake.jitter" and "oops" in node.kwargs for node in program.nodes):
            raise KeyError("a bug of ours")
        result = super().run(graph)
        if result.outcome is Outcome.VALID:
            for node, [output] in zip(program.nodes, self.observed_types(), strict=True):
                feature = node.api, output.dtype, [min(extent, 3) for extent in output.shape]
                self._reach(zlib.crc32(repr(feature).encode()) % _SITES)
        return result


@dataclass
class GuidedFake(fake.FakeLibrary):
    file: Path
    release: str = "1.0"

    def version(self):
        return self.release

    def native_files(self):
        return [self.file]

    def python_folders(self):
        return []

    def load(self):
        return Backend(self.file)


class _BrokenExecutor(fake.FakeExecutor):
    def warm_up(self, target):
        if not target.eager:
            raise UserError("it needs a C++ compiler")


class WithoutCompiler(GuidedFake):
    def executor(self, cache):
        return _BrokenExecutor()


class _LateBrokenExecutor(fake.FakeExecutor):
    def run(self, cases, around, quick):
        if any(pipeline.stage.name == "fused" for _, pipeline in cases):
            raise UnusableTarget("it needs a C++ compiler")
        return super().run(cases, around, quick)


class WithoutCompilerAtFirstUse(GuidedFake):
    def executor(self, cache):
        return _LateBrokenExecutor()


@dataclass
class Listener(Audience):
    """An audience that keeps what it is told."""

    wants_to_stop: bool = False
    warnings: list = field(default_factory=list)
    findings: list = field(default_factory=list)
    until: Callable = lambda status: False

    def warn(self, message):
        self.warnings.append(message)

    def update(self, status):
        self.wants_to_stop = self.until(status)

    def announce(self, finding):
        self.findings.append(finding)


class _Stumbling(Backend):
    """It fails outside a case, for as long as `marker` has bytes, and takes one each time."""

    def observed_types(self):
        if sys._getframe(1).f_code.co_name == "typed" and (left := self.marker.read_bytes()):
            self.marker.write_bytes(left[1:])
            raise KeyError("between two cases")
        return super().observed_types()


@dataclass
class Stumbling(GuidedFake):
    marker: Path | None = None

    def load(self):
        backend = _Stumbling(self.file)
        backend.marker = self.marker
        return backend


class _Killed(Backend):
    """The kernel's out-of-memory killer strikes whenever `floor` runs."""

    def run(self, graph):
        if "fake.floor" in graph.apis:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().run(graph)


class ShortOfMemory(GuidedFake):
    def load(self):
        return _Killed(self.file)
