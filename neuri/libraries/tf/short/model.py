"""A short script's model and inputs, in TensorFlow's public words."""

import math
from collections.abc import Sequence

from neuri.code import module
from neuri.graph.program import SCALAR, Call, Program, Source, TensorType
from neuri.graph.uses import tensor_types, used_tensors
from neuri.libraries.common import dtypes, recipes, source_arrays
from neuri.libraries.common.emit import name_outputs, returning, unpacking
from neuri.libraries.common.short import FEW, LISTED, fewest_digits, packed, with_last_inlined
from neuri.libraries.common.syntax import block, nested, tuple_of
from neuri.libraries.tf.adapter import allowed
from neuri.libraries.tf.adapter.emit import SYNTAX, source_name
from neuri.libraries.tf.adapter.parameters import parameters_of
from neuri.libraries.tf.short.public import public_call, raw_call

_INFERRED = ("float32", "int32", "bool", "complex128")  # From Python's numbers.


def spelt(source: Source) -> str:
    """The plainest expression that gives the source exactly its values."""
    dtype, shape = source.type
    count, typed = math.prod(shape), f", {SYNTAX.dtype(dtype)}"
    name, args, kwargs = recipes.helper_call(source)
    if not count:
        return f"tf.zeros({[*shape]}{typed * (dtype != 'float32')})"
    if name == "full" and count > 1:
        return f"tf.constant({SYNTAX.value(args[0])}{typed}, {[*shape]})"
    if name == "normal" and count > FEW and dtype in ("float16", "float32", "float64"):
        drawn = f"np.random.default_rng({kwargs['seed']}).standard_normal({[*shape]})"
        return f"tf.constant({drawn}{typed})"
    if (count > LISTED and name != "literal") or dtype.startswith("float8"):
        return f"tf.constant({source_arrays.expression(source)})"
    values, typed = _listed(source), typed * (dtype not in _INFERRED)
    if source.layout == SCALAR:
        return SYNTAX.value(values[0])
    if len(shape) > 2 or (len(shape) == 2 and shape[0] > 4):
        return f"tf.constant({SYNTAX.value(values)}{typed}, shape={[*shape]})"
    return f"tf.constant({SYNTAX.value(nested(values, shape))}{typed})"


def cotangent(kind: TensorType | None, result: str) -> str:
    """What `cotangent_for(result)` gives."""
    if kind is None or (count := math.prod(kind.shape)) > FEW:
        return f"cotangent_for({result})"
    turn = 1 - 0.5j if "complex" in kind.dtype else 1
    values = tuple((n * 3 % 7 + 1) / 4 * turn for n in range(count))
    return spelt(Source("input", kind, Call("literal", values)))


def _listed(source: Source) -> list[complex]:
    import numpy as np

    array = source_arrays.values_of(source)
    if not dtypes.differentiable(source.type.dtype):
        return list(array.ravel().tolist())
    part = array.real.dtype

    def stored(value: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.array(value).astype(part))

    wide = array.astype(complex if "complex" in source.type.dtype else float)
    return [fewest_digits(each, stored) for each in wide.ravel().tolist()]


def code_of(program: Program) -> str:
    weights = [spelt(each) for each in program.sources if each.role == "weight"]
    return module.with_weights(program.code, weights)


def definitions(
    program: Program, number: int, is_public: bool, open_shapes: bool
) -> tuple[list[str], bool]:
    """Those of the function `model`, and whether result `number` is one of several it gives."""
    names = [source_name(index, source) for index, source in enumerate(program.sources)]
    parameters, used = parameters_of(program).sources, used_tensors(program)
    types, arguments = tensor_types(program), ", ".join(names[at] for at in parameters)
    body = [
        f"{names[at]} = {spelt(x)}" for at, x in enumerate(program.sources) if at not in parameters
    ]
    for node in program.nodes:
        call = is_public and public_call(node, names, types, open_shapes)
        call = call or raw_call(node, names)
        targets, packing = name_outputs(node, names, used), allowed.apis()[node.api].packing
        body.append(unpacking(targets, call, packing, "tf.nest.flatten"))
    results, header = [names[at] for at in program.returns], f"def model({arguments}):"
    inputs = {names[at]: program.sources[at] for at in parameters}
    is_plain = len(program.modes) == len(results) == 1 and program.modes[0].name != "data_dependent"
    if program.modes and not (is_plain and inputs):
        return [block(header, returning(program, body, names, SYNTAX))], True
    body, result = with_last_inlined(body, results[0] if len(results) == 1 else tuple_of(results))
    if not program.modes:
        return [block(header, [*body, f"return {result}"])], len(results) != 1
    [mode] = program.modes
    if mode.name == "cond":
        control = _cond(inputs, *mode.args, **mode.kwargs)
    else:
        control = _while_loop(inputs, number, *mode.args, **mode.kwargs)
    return [
        block(f"def body({arguments}):", [*body, f"return {result}"]),
        block(header, control),
    ], False


def _cond(inputs: dict[str, Source], taken: bool) -> Sequence[str]:
    name, source = next(iter(inputs.items()))
    first = name if source.type.dtype == "float32" else f"tf.cast({name}, tf.float32)"
    call = f"body({', '.join(inputs)})"
    branches = [f"lambda: {call}", f"lambda: tf.zeros_like({call})"][:: 1 if taken else -1]
    return [
        f"count = tf.reduce_sum(tf.cast({first} > 0, tf.int32))",
        f"return tf.cond(count {'>=' if taken else '<'} 0, {', '.join(branches)})",
    ]


def _while_loop(
    inputs: dict[str, Source], number: int, start: int, stop: int, step: int
) -> Sequence[str]:
    """Result 1 is the counter."""
    carried = [name for name, each in inputs.items() if each.role == "input"]
    halved = [f"{x} * 0.5" if "float" in inputs[x].type.dtype else x for x in carried]
    call, state = f"body({', '.join(inputs)})", ", ".join(["i", *carried, "_"])
    first = packed([f"tf.constant({start})", *carried, call])
    return [
        f"trip = lambda {state}: {packed([f'i + {step}', *halved, call])}",
        f"goes_on = lambda {state}: i {'<' if step > 0 else '>'} {stop}",
        f"return tf.while_loop(goes_on, trip, {first})[{0 if number else -1}]",
    ]
