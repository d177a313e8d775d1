"""A model with a plan of calls, from a graph or from a Python model file."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.graph.program import SCALAR, Program, Source
from neuri.libraries.common import plan
from neuri.libraries.common.carried import evaluated
from neuri.libraries.common.leaves import is_numeric, type_names
from neuri.libraries.common.plan import LoadedCall
from neuri.libraries.common.source_arrays import values_of
from neuri.libraries.common.steps import step_sources
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.adapter.leaves import leaves_of
from neuri.libraries.tf.adapter.parameters import as_function, parameters_of
from neuri.libraries.tf.audit.intercept import is_inexact
from neuri.libraries.tf.executor.code import Code
from neuri.libraries.tf.importer import model_file
from neuri.stages.relation import Relation, Way


@dataclass(frozen=True)
class LoadedCase:
    model: Callable[..., Any]  # From tensors to a list of tensors.
    # The `inputs` of each are tensors, or None to go on from the previous call's update.
    calls: Sequence[LoadedCall]
    watched: Sequence[int]  # The places of the inputs that get gradients.
    weights: Sequence[int] = ()  # The places of those that training updates.
    variables: Sequence[Any] = ()
    reset: Callable[[], None] = lambda: None  # Restores the variables and the random state.
    flat: bool = True  # It has no variable, function or loop that a converter must freeze.
    program: Program | None = None  # None for a model file.
    code: Code | None = None  # Of a graph that has code.
    quantises: bool = False  # It has a FakeQuant op.
    # Makes the case again, with equal inputs and with equal variables on the current device.
    remake: Callable[[], "LoadedCase"] | None = None
    skipped: set[str] = field(default_factory=set)  # The types of results that `model` leaves out.

    @property
    def of_nodes(self) -> bool:
        return self.program is not None and self.code is None

    @property
    def backward(self) -> bool:
        return any(call.backward for call in self.calls)


def of_program(program: Program) -> LoadedCase:
    return _of_code(program) if program.code else _of_nodes(program)


def _of_code(program: Program) -> LoadedCase:
    code, (numbers, watched, _) = Code(program), parameters_of(program)

    def argument(source: Source) -> Any:
        values = values_of(source)
        return values.item() if source.layout == SCALAR else tf.constant(values)

    def loaded(call: plan.PlannedCall) -> LoadedCall:
        sources = step_sources(program, program.plan[call.step])
        return LoadedCall([argument(sources[number]) for number in numbers], call.backward)

    def model(*inputs: Any) -> list[Any]:
        return code.function(*inputs)

    every = [loaded(call) for call in plan.calls(program)]
    case = LoadedCase(model, every, watched, reset=code.reset, flat=False, program=program)
    return replace(case, code=code)


def _of_nodes(program: Program) -> LoadedCase:
    numbers, watched, weights = parameters_of(program)
    arrays = [values_of(source) for source in program.sources]

    def model(*inputs: Any) -> list[Any]:
        given = dict(zip(numbers, inputs, strict=True))
        sources = [given[n] if n in given else tf.constant(each) for n, each in enumerate(arrays)]
        return calls.results(program, sources, partial(calls.run_nodes, program))

    def inputs(step: int) -> list[Any]:
        described = step_sources(program, program.plan[step])
        as_stated = described is program.sources
        return [tf.constant(arrays[n] if as_stated else values_of(described[n])) for n in numbers]

    @cache  # A repeated call is then the same object.
    def loaded(call: plan.PlannedCall) -> LoadedCall:
        return LoadedCall(None if call.continues else inputs(call.step), call.backward, call.rate)

    every = [loaded(call) for call in plan.calls(program)]
    quantises = any("FakeQuant" in node.api for node in program.nodes)
    return LoadedCase(
        model, every, watched, weights, flat=not program.modes, program=program, quantises=quantises
    )


def one_call(case: LoadedCase) -> LoadedCase:
    """One forward call, with every source of a graph as an argument."""
    if case.program:
        case = of_program(as_function(case.program))
    return replace(case, calls=[LoadedCall(case.calls[0].inputs, False)])


def in_way(case: LoadedCase, relation: Relation, way: Way) -> LoadedCase:
    case = one_call(case)
    modules = (__name__, *relation.helpers)  # The first gives the name `tf`.
    wrap = evaluated(f"lambda model: {(way.wrap or '{}').format('model')}", modules)
    model = wrap(case.model)
    return replace(case, model=lambda *inputs: tf.nest.flatten(model(*inputs)))


def of_file(path: Path, backward: bool, like: LoadedCase | None = None) -> LoadedCase:
    """`like` is the same file loaded on another device. Its inputs and weights are taken over."""
    variables: list[Any] = []

    def note(create: Callable[..., Any], **options: Any) -> Any:
        variables.append(create(**options))
        return variables[-1]

    with tf.variable_creator_scope(note):
        file = model_file.load(path)
        function, arguments = file.model(), file.inputs()
    leaves = [
        tf.constant(each) if hasattr(each, "__array__") else each
        for each in tf.nest.flatten(arguments)
    ]
    places = [place for place, each in enumerate(leaves) if isinstance(each, tf.Tensor)]
    inputs = like.calls[0].inputs if like else [leaves[place] for place in places]

    skipped: set[str] = set()

    @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
    def tensors_in(results: Any) -> list[Any]:
        found = leaves_of(results)
        skipped.update(type_names(each for each in found if not _is_comparable(each)))
        return [tf.convert_to_tensor(each) for each in found if _is_comparable(each)]

    def model(*tensors: Any) -> list[Any]:
        given = dict(zip(places, tensors, strict=True))
        filled = [given.get(place, each) for place, each in enumerate(leaves)]
        return list(tensors_in(function(*tf.nest.pack_sequence_as(arguments, filled))))

    # Layers make their variables in the first call. If it raises, so will the reference run.
    with tf.variable_creator_scope(note), suppress(Exception):
        model(*inputs)
    if like:
        like.reset()
    initial = [each.numpy() for each in (like.variables if like else variables)]

    def reset() -> None:
        model_file.reseed()
        for variable, values in zip(variables, initial, strict=True):
            variable.assign(values)

    watched = [place for place, each in enumerate(inputs) if backward and is_inexact(each)]
    every = [LoadedCall(inputs, backward)] * plan.FILE_CALLS
    case = LoadedCase(model, every, watched, variables=variables, reset=reset, flat=False)
    return replace(case, skipped=skipped, remake=partial(of_file, path, backward, case))


def _is_comparable(leaf: Any) -> bool:
    return tf.is_tensor(leaf) or is_numeric(leaf) or isinstance(leaf, str | bytes | np.ndarray)
