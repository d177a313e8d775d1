"""Compilers for the fake library whose wrong values come from faults planted in their own code.

| Operators                              | Fault                                                |
|----------------------------------------|------------------------------------------------------|
| `neg`, `abs`, `relu`, `floor`, `flip`  | One: their helper `_store` loses the last of 4 or more |
| `roll`                                 | Two: a negative shift, and integers                  |
| `pad`                                  | Two that need only other amounts, in two branches    |
| `transpose`, `sum`                     | One each, alike in form, in code of their own        |
"""

from contextlib import contextmanager

import numpy as np

from neuri.stages.target import Target
from tests import fake_library as fake

ELEMENTWISE = ("neg", "abs", "relu", "floor", "flip")


def _store(result):
    result = result.copy()
    if result.size > 3:
        result.flat[-1] = result.flat[-1] * np.e + np.pi
    return result


def _neg(x):
    return _store(-x)


def _abs(x):
    return _store(np.abs(x))


def _relu(x):
    return _store(np.maximum(x, 0))


def _floor(x):
    return _store(np.floor(x).astype(x.dtype))


def _flip(x):
    return _store(np.flip(x, -1))


def _roll(x, shift):
    return np.roll(x, shift + (shift < 0) + (x.dtype.kind == "i"), 1)


def _pad(x, amount):
    if amount == 3:
        return np.pad(x, [(0, 0), (amount, 0)])
    if amount == 5:
        return np.pad(x, [(0, 0), (0, amount)], "edge")
    return np.pad(x, [(0, 0), (0, amount)])


def _checked(result):
    """An innocent helper, which only two faulty operators call."""
    return np.asarray(result)


def _transpose(x):
    return _checked(x.T + 1)


def _sum(x, axis):
    return _checked(x.sum(axis, dtype=x.dtype) + 1)


_LOWERINGS = {
    f"fake.{name}": globals()[f"_{name}"]
    for name in (*ELEMENTWISE, "roll", "pad", "transpose", "sum")
}


def lowered(node, values, off=None):
    if node.api == off or node.api not in _LOWERINGS:
        return fake.call(node, values)
    first, *rest = node.args
    return _LOWERINGS[node.api](values[first.index], *rest)


class Opaque(fake.Eager):
    """It has no switches, like another package's backend."""

    off = None

    def run(self, executor, job):
        with job.watching():
            self.used = sorted({node.api for node in job.case.nodes})
            return fake._observe(job.case, lambda: lambda *step: lowered(*step, self.off))

    def reproducer(self, program, claim, device):
        return "from tests.triage import planted\n" + super().reproducer(program, claim, device)

    def evaluation(self):
        return "planted.lowered"


class Switched(Opaque):
    @contextmanager
    def without(self, part):
        self.off, parts = part, []
        yield parts
        self.off = None
        parts.append(self.used)


class PlantedLibrary(fake.FakeLibrary):
    def own_targets(self):
        stages = Opaque("opaque"), Switched("switched")
        added = [Target(f"fake.{each.name}", (each,), time_limit=8) for each in stages]
        return [*super().own_targets(), *added]
