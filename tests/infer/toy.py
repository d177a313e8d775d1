"""A small library over numpy, which shows that inference needs no particular one."""

import os
import signal
from functools import partial

import numpy as np

from neuri.graph.outcome import Outcome, Result
from neuri.graph.program import Idioms, Node, Ref, TensorType
from neuri.libraries.common.library import Library
from neuri.libraries.common.tracing import Catalogue, Inspector, Spelling, Trace
from neuri.rules.templates import names, template


def halve(x):
    if x.dtype.kind != "f" or x.ndim != 1 or len(x) % 2:
        raise ValueError("needs a float vector of even length")
    return x[: len(x) // 2]


def tile(x, times):
    """Has a planted crash and a planted hang."""
    if times == 0:
        os.kill(os.getpid(), signal.SIGSEGV)
    while times == -6 and x.shape == (3,):
        pass
    if times < 0 or x.ndim != 1:
        raise ValueError("needs a vector and a count")
    return np.tile(x, times)


def negate(x):
    return np.asarray(-x)


def negate_(x):
    return np.negative(x, out=x)


OPERATORS = {f"toy.{each.__name__}": each for each in (halve, tile, negate, negate_)}
CALLS = {"toy.halve": ((6,), ()), "toy.tile": ((3,), (2,)), "toy.negate": ((2, 3), ())}


class Toy(Library, Catalogue, Inspector):
    """The library, its backend, its catalogue and its inspector in one."""

    idioms = Idioms(view=("toy.view",))
    name = "toy"

    def version(self):
        return "1.0"

    def allows(self, api):
        return api in OPERATORS

    def load(self):
        return self

    def tensor(self, source):
        dtype, shape = source.type
        if dtype not in ("float32", "float64", "int64"):
            raise TypeError("no such dtype")
        return np.ones(shape, dtype)

    def call(self, node, values):
        args = (values[each.index] if isinstance(each, Ref) else each for each in node.args)
        return [OPERATORS[node.api](*args, **node.kwargs)]

    def describe(self, tensor):
        return TensorType(tensor.dtype.name, tensor.shape)

    def classify(self, error):
        return Result(Outcome.INVALID, str(error))

    def operator(self, api):
        return api.removesuffix("_")

    def spellings(self, api):
        return [Spelling("toy.negate_", "in_place")] if api == "toy.negate" else []

    def families(self):
        return {"toy.negate": negate_templates}

    def inspector(self):
        return self

    def suites(self):
        return {f"samples of {api}": (api, partial(self.traces, api)) for api in CALLS}

    def traces(self, api):
        shape, numbers = CALLS[api]
        node = Node(api, (Ref(0), *numbers), {}, ())
        yield Trace(node, (TensorType("float32", shape),), (np.ones(shape),))

    def tracked(self, tensor):
        return tensor

    def watch(self, call, inputs):
        before = [each.copy() for each in inputs]
        [output] = call()
        traits = {("view", i) for i, each in enumerate(inputs) if np.shares_memory(each, output)}
        changed = (i for i, each in enumerate(inputs) if not np.array_equal(each, before[i]))
        return [output], traits | {("writes", i) for i in changed}

    def finite(self, tensors):
        return True

    def differentiate(self, outputs):
        return False


def negate_templates():
    x = names("x", 2)
    yield template("toy.negate(x)", {"x": x}, [x])
    yield template("toy.negate(x)", {"x": ("a",)}, [("a + 1",)])  # The library contradicts this.
