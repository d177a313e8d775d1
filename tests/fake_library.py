"""A tiny library on NumPy, with planted bugs, that takes the whole engine through its paces.

    with registered(FakeLibrary()): ...    # Targets fake.eager and fake.compiler.
    rules()                                # Its operator knowledge.

| Target        | Stage  | Graph                                            | Fault              |
|---------------|--------|--------------------------------------------------|--------------------|
| fake.eager    |        | `pad` by a negative amount, which is not valid   | SIGSEGV            |
| fake.eager    |        | `sum` of an empty tensor                         | internal assertion |
| fake.eager    |        | `roll` by -7                                     | hang               |
| fake.compiler | fused  | `neg(abs(x))`, if the last axis has 3 or more    | wrong value        |
| fake.compiler | traced | `transpose(transpose(x))`                        | exception          |
| fake.compiler | fused  | `flip(floor(x))`                                 | SIGABRT            |

The compiler also differs within its rights: it adds up in another order, has its own random numbers
for `jitter`, refuses float16, and leaves a graph of `copy` alone to eager mode.
"""

import ctypes
import itertools
import os
from pathlib import Path

import numpy as np

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph, array_path
from neuri.graph.cut import Snapshot
from neuri.graph.outcome import VALID, Outcome, Result
from neuri.graph.program import DType, Idioms, Ref, TensorType
from neuri.libraries.common.executor import Executor
from neuri.libraries.common.library import Library
from neuri.stages.observation import Failure, Observation, Place, Role, Value
from neuri.stages.stage import PRECISION, Stage
from neuri.stages.target import Target, Tuning

_DTYPES = ("float16", "float32", "float64", "int32", "int64")
_RULES = """neuri-rules 1 fake "1.0"
table one
  row float32 -> float32
  row float64 -> float64
  row float16 -> float16
  row int32 -> int32
table two
  row float32, float32 -> float32
  row float64, float64 -> float64
  row int32, int32 -> int32
"""
for _name in ("neg", "abs", "relu", "floor", "flip", "copy", "jitter"):
    for _shape, _example in (("[a]", "a=4"), ("[a, b]", "a=2, b=4")):
        _RULES += f"rule fake.{_name}(x)\n tensor x{_shape}\n yields {_shape}\n dtypes one\n"
        _RULES += " traits random\n" * (_name == "jitter") + f" example {_example}\n"
for _name in ("add", "mul"):
    for _shape, _example in (("[a]", "a=4"), ("[a, b]", "a=2, b=4")):
        _RULES += f"rule fake.{_name}(x, y)\n tensor x{_shape}\n tensor y{_shape}\n"
        _RULES += f" yields {_shape}\n dtypes two\n example {_example}\n"
_RULES += """
rule fake.transpose(x)
  tensor x[a, b]
  yields [b, a]
  dtypes one
  example a=2, b=4
rule fake.sum(x, axis)
  tensor x[a, b]
  require 0 <= axis and axis < 2
  yields [pick(axis, b, a)]
  dtypes one
  example a=2, b=4, axis=1
rule fake.pad(x, amount)
  tensor x[a, b]
  require 0 <= amount and amount <= 8
  yields [a, b + amount]
  dtypes one
  example a=2, b=4, amount=1
rule fake.roll(x, shift)
  tensor x[a, b]
  require -8 <= shift and shift <= 8
  yields [a, b]
  dtypes one
  example a=2, b=4, shift=1
"""


def rules():
    made = Rules("fake")
    made.add(_RULES)
    return made


def chain(*calls, source="float32[5, 7]"):
    """Each call takes the result of the one before, as `_`."""
    lines = [f"neuri-graph 1 fake\ninput t0: {source}"]
    lines += [f"t{i + 1} = fake.{call.replace('_', f't{i}')}" for i, call in enumerate(calls)]
    return Graph.parse("\n".join(lines))


class InternalError(Exception):
    pass


def _same_type(function):
    def operator(x, y):
        if (x.dtype, x.shape) != (y.dtype, y.shape):
            raise ValueError("the operands differ in type")
        return function(x, y)

    return operator


def _sum(x, axis):
    if not x.size:
        raise InternalError("INTERNAL ASSERT FAILED at reduce.cpp:12")
    return np.cumsum(x, axis, dtype=x.dtype).take(-1, axis)


def _pad(x, amount):
    if amount < 0:
        ctypes.string_at(0)
    if amount > 1000:
        raise ValueError("too much padding")
    return np.pad(x, [(0, 0), (0, amount)])


def _roll(x, shift):
    while shift == -7:
        pass
    return np.roll(x, shift, 1)


def _jitter(x, seed=0):
    return (x + 4 * np.random.default_rng(seed).random(x.shape)).astype(x.dtype)


OPERATORS = {
    "fake.add": _same_type(np.add),
    "fake.mul": _same_type(np.multiply),
    "fake.neg": lambda x: -x,
    "fake.abs": lambda x: np.abs(x),
    "fake.relu": lambda x: np.maximum(x, 0),
    "fake.floor": lambda x: np.floor(x).astype(x.dtype),
    "fake.flip": lambda x: np.flip(x, -1).copy(),
    "fake.copy": lambda x: x.copy(),
    "fake.transpose": lambda x: x.T.copy(),
    "fake.sum": _sum,
    "fake.pad": _pad,
    "fake.roll": _roll,
    "fake.jitter": _jitter,
}
_REFUSALS = (ValueError, TypeError, IndexError, OverflowError, AttributeError, InternalError)


def make(source):
    """A source's values. Recipes that this library has no use for give normal ones."""
    (dtype, shape), (name, args, kwargs) = source.type, source.recipe
    if dtype not in _DTYPES or source.layout:
        raise TypeError(f"there are no such tensors as {dtype} {source.layout}")
    if np.prod(shape, dtype=float) > 1e5:
        raise ValueError("the tensor is too large")
    if name in ("literal", "full"):
        values = np.resize(np.real([*args, *kwargs.values()] or [0]), shape)
    elif name == "file":
        values = np.load(array_path(args[0])).reshape(shape)
    else:
        values = 3 * np.random.default_rng(abs(kwargs.get("seed", 0))).standard_normal(shape)
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype)


def call(node, values):
    def value(argument):
        if isinstance(argument, Ref):
            return values[argument.index]
        return argument.name if isinstance(argument, DType) else argument

    with np.errstate(all="ignore"):
        keywords = {key: value(each) for key, each in node.kwargs.items()}
        result = np.asarray(OPERATORS[node.api](*map(value, node.args), **keywords))
    if len(node.outputs) != 1 or str(result.dtype) not in _DTYPES:
        raise TypeError("the call does not give one tensor")
    return result


def evaluate(program, step=call, widen=False):
    """Every tensor of the program."""
    values = [make(source) for source in program.sources]
    if widen:
        values = [each.astype(float) if each.dtype.kind == "f" else each for each in values]
    for node in program.nodes:
        values.append(step(node, values))
    return values


def compiled(program, stage):
    """The compiler's way to run a node."""
    if any(source.type.dtype == "float16" for source in program.sources):
        raise NotImplementedError("float16 is not supported")

    def step(node, values):
        operand = next(iter(node.args), None)
        made = operand.index - len(program.sources) if isinstance(operand, Ref) else -1
        pair = (program.nodes[made].api if made >= 0 else None, node.api)
        result = call(node, values)
        if pair == ("fake.transpose", "fake.transpose"):
            raise IndexError(f"no axis {result.ndim} in a permutation")
        if stage == "traced":
            return result
        if pair == ("fake.abs", "fake.neg") and result.shape[-1:] >= (3,):
            return -result
        if pair == ("fake.floor", "fake.flip"):
            os.abort()
        if node.api == "fake.jitter":
            return _jitter(values[operand.index], seed=1)
        if node.api == "fake.sum" and len(node.args) == 2:
            return _sum(np.flip(values[operand.index], node.args[1]), node.args[1])
        return result

    return step


class FakeBackend:
    def __init__(self):
        self._observed = []

    def preload(self):
        pass

    def lacks(self, api):
        return api == "fake.newer"

    def is_documented(self, api):
        return True

    has_defined_results = is_documented

    def alias_programs(self):
        return None

    def tensor(self, source):
        return make(source)

    def call(self, node, values):
        return [call(node, values)]

    def describe(self, tensor):
        return TensorType(str(tensor.dtype), tensor.shape)

    def classify(self, error):
        if not isinstance(error, _REFUSALS):
            raise error
        outcome = Outcome.FAULT if isinstance(error, InternalError) else Outcome.INVALID
        return Result(outcome, f"{type(error).__name__}: {error}")

    def run(self, graph):
        program, made = graph.program(), []

        def step(node, values):
            made.append(None)
            return call(node, values)

        try:
            values = evaluate(program, step)
        except _REFUSALS as error:
            result = self.classify(error)
            return Result(result.outcome, result.message, len(made) - 1 if made else None)
        self._observed = [[self.describe(each)] for each in values[len(program.sources) :]]
        return VALID

    def observed_types(self):
        return self._observed

    def import_model(self, path, folder):
        raise UserError("the fake library has no model files")


def _observe(program, make_step=lambda: call, widen=False):
    try:
        values = evaluate(program, make_step(), widen)
    except (*_REFUSALS, NotImplementedError) as error:
        return Failure(
            f"{type(error).__name__}: {error}",
            origin="fake",
            unsupported=isinstance(error, NotImplementedError),
            internal=isinstance(error, InternalError),
            compiling=True,
        )
    outputs = (values[tensor] for tensor in program.returns)
    return Observation(
        {Place(0, Role.OUTPUT, i): Value(str(each.dtype), each) for i, each in enumerate(outputs)}
    )


class FakeExecutor(Executor):
    """A case is just a program."""

    def __init__(self, device=None):
        self.device = device

    def case_of_graph(self, graph):
        return graph.program()

    def case_of_file(self, path, backward):
        raise UserError("the fake library has no model files")

    def eager(self, program):
        return _observe(program)

    audit = eager

    def precise(self, program):
        return _observe(program, widen=True)

    def noisy(self, program):
        random = np.random.default_rng(0)

        def step(node, values):
            if node.api not in ("fake.add", "fake.mul", "fake.sum"):
                return call(node, values)
            return call(node, [shake(each) for each in values])

        def shake(x):
            error = 8 * np.finfo(x.dtype).eps if x.dtype.kind == "f" else 0
            return (x * (1 + error * random.uniform(-1, 1, x.shape))).astype(x.dtype)

        return (_observe(program, lambda: step) for _ in itertools.count())

    def intermediates(self, graph):
        try:
            return [Snapshot(str(each.dtype), each, None) for each in evaluate(graph.program())]
        except _REFUSALS:
            return []


_SCRIPT = """import numpy as np
from neuri.graph import Graph
from tests import fake_library as fake

program = Graph.parse({text!r}).program()
expected = fake.evaluate(program)
"""
_COMPARISON = """actual = fake.evaluate(program, {how})
for tensor in program.returns:
    np.testing.assert_allclose(actual[tensor], expected[tensor], 1e-5, 1e-5)
"""


class Eager(Stage):
    uses_gpu = False

    def __init__(self, name):
        self.name = name

    def run(self, executor, job):
        return executor.precise(job.case) if job.variant == PRECISION else executor.eager(job.case)

    def reproducer(self, program, claim, device):
        script = _SCRIPT.format(text=Graph(program).text())
        return script + _COMPARISON.format(how=self.evaluation()) if claim.pipeline else script

    def evaluation(self):
        return "widen=True"


class Compiler(Eager):
    uses_gpu = True

    def run(self, executor, job):
        with job.watching():
            run = _observe(job.case, lambda: compiled(job.case, self.name))
        if isinstance(run, Observation):
            copies = [node.api == "fake.copy" for node in job.case.nodes]
            run.fell_back = any(copies) if job.is_pack else all(copies)
        return run

    def evaluation(self):
        return f"fake.compiled(program, {self.name!r})"


class FakeLibrary(Library):
    name = "fake"
    install_command = "nothing: it is part of the tests"
    idioms = Idioms(copy=("fake.copy",), multiply=("fake.mul",))

    def own_targets(self):
        eager = Tuning(weight=1, usual_seconds=0.01)
        compiler = Tuning(weight=1, usual_seconds=0.01, batch_size=8, reduction_batch=4)
        stages = Compiler("traced"), Compiler("fused")
        return [
            Target("fake.eager", (Eager("eager"),), (PRECISION,), 2, eager),
            Target("fake.compiler", stages, ("default",), 8, compiler),
        ]

    def set_up_for(self, targets, device):
        if device != "cpu":
            raise UserError(f"fake cannot be tested on {device}")
        return self

    def version(self):
        return "1.0"

    def apis(self):
        return OPERATORS

    def refusal(self, graph: Graph):
        unknown = [api for api in graph.apis if api not in OPERATORS]
        return f"{unknown[0]} is not an operator" if unknown else None

    def script(self, graph):
        return _SCRIPT.format(text=graph.text())

    def executor(self, cache):
        return FakeExecutor()

    def environment(self, cache):
        return {"PYTHONPATH": str(Path(__file__).parents[1])}

    def operator(self, api):
        return api.removeprefix("fake.")

    def family(self, api):
        return {"fake.copy": "plumbing", "fake.add": "arithmetic"}.get(api)

    def load(self):
        return FakeBackend()
