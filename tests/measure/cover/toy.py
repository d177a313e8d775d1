"""A library whose native code is the sample of the coverage tests."""

import ctypes
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

from neuri.graph.outcome import VALID, Outcome, Result
from tests.coverage.sample import compiled, labels

# Its import reaches `pick`, which therefore must never count.
_INIT = """import ctypes, os
native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", "libtoy.so"))
native.call_pick(0)
"""


def install_toy(folder):
    (folder / "toy" / "lib").mkdir(parents=True)
    (folder / "toy" / "__init__.py").write_text(_INIT)
    return Toy(shutil.copy(compiled(), folder / "toy" / "lib" / "libtoy.so"))


def marked(numbering, sites):
    _, addresses = next(numbering.locate(sites))
    return {labels()[address] for address in addresses.tolist()}


def toy_graph(ending, x):
    """Calls `sign(x)`, and then ends as told."""
    return f"neuri-graph 1 toy\ninput a: float32[1]\nb = toy.{ending}(a, {x})\nreturn b\n"


@dataclass
class Toy:
    file: Path
    name = "toy"
    targets = ("toy.eager",)
    eager = "toy.eager"

    def version(self):
        return "1"

    def native_files(self):
        return [self.file]

    def refusal(self, graph):
        return "not allowed" if "toy.forbidden" in graph.apis else None

    def load(self):
        self.native = ctypes.CDLL(str(self.file))
        self.native.call_pick(0)
        return self

    def run(self, graph):
        (node,) = graph.program().nodes
        self.native.call_sign(node.args[1])
        if node.api == "toy.crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if node.api == "toy.bug":
            raise KeyError("ours")
        return Result(Outcome.INVALID) if node.api == "toy.reject" else VALID
