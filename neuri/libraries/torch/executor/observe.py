"""Calls a model as its plan says, and notes everything that a caller could see."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_leaves, tree_map

from neuri.code import module as code
from neuri.errors import UserError
from neuri.libraries.common import recipes
from neuri.libraries.common.executor import Setup
from neuri.libraries.common.plan import LoadedCall
from neuri.libraries.torch.adapter import between_calls, helpers
from neuri.libraries.torch.adapter.arrays import is_plain, storage_key, to_array
from neuri.libraries.torch.adapter.leaves import leaves_of, tensors_of
from neuri.libraries.torch.adapter.outline import outline
from neuri.libraries.torch.audit.aten import DispatchModeBug
from neuri.libraries.torch.data.errors import COMPILERS
from neuri.libraries.torch.executor.failures import failure
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.libraries.torch.executor.notes import Notes, have_same_bits
from neuri.stages.observation import Observation, Place, Role, Run

_BETWEEN = {**vars(between_calls), "outline": outline}

_Step: TypeAlias = Callable[[Any], Any]


def observe(case: LoadedCase, setup: Setup) -> Run:
    if case.script:
        return case.script.observe(setup)
    call = None
    observation = Observation(blank=True)
    setup = _within(setup, case.way)
    try:
        model = case.model()
        if setup.convert:
            _convert_state(model, setup.convert)
        function = setup.prepare(model) if setup.prepare else model
        state = code.state(case.program.code) if case.program and case.program.code else []
        names: dict[str, Any] = {"model": model}
        earlier: dict[Place, Tensor] = {}
        for call, planned in enumerate(case.calls):
            outputs = _call(model, function, planned, setup, call, observation, state, names)
            if case.program and not planned.preparation:
                _note_overwritten(earlier, outputs, setup, observation)
            earlier = outputs
    except (UserError, MemoryError):
        raise
    except DispatchModeBug as error:  # Now that it has left the model, it is raised as our own.
        raise RuntimeError(f"in a dispatch mode: {error}") from error
    except Exception as error:
        return replace(failure(error, call is None, setup.errors or COMPILERS), call=call or 0)
    if case.outputs_only:
        values = observation.values
        observation.values = {at: values[at] for at in values if at.role is Role.OUTPUT}
    return observation


def _within(setup: Setup, way: Setup) -> Setup:
    """The setup of a run, applied to a case that goes another way than the plain one."""

    @contextmanager
    def both() -> Iterator[None]:
        with setup.context(), way.context():
            yield

    return replace(
        setup,
        prepare=_chained(way.prepare, setup.prepare),
        convert=_chained(way.convert, setup.convert),
        context=setup.context if way.context is nullcontext else both,
    )


def _chained(first: _Step | None, second: _Step | None) -> _Step | None:
    return (lambda value: second(first(value))) if first and second else first or second


def state_of(model: torch.nn.Module) -> list[Tensor]:
    return [*model.parameters(), *model.buffers()]


def saved_state(model: torch.nn.Module) -> Callable[[], None]:
    """A function that puts the model's weights, buffers and tensor attributes back as they are."""
    held = tree_leaves([vars(module) for module in model.modules()])
    storages = [x.untyped_storage() for x in held if isinstance(x, Tensor) and is_plain(x)]
    saved = [(each, each.clone()) for each in storages]

    def restore() -> None:
        for storage, original in saved:
            if storage.nbytes() == original.nbytes():
                storage.copy_(original)

    return restore


def _convert_state(model: torch.nn.Module, convert: Callable[[Any], Any]) -> None:
    converted = {id(each): convert(each) for each in state_of(model)}
    for module in model.modules():
        for slots in (module._parameters, module._buffers):
            slots.update({name: converted.get(id(each)) for name, each in slots.items()})
        for name, each in vars(module).items():
            if isinstance(each, Tensor):
                vars(module)[name] = convert(each)


def _call(
    model: torch.nn.Module,
    function: Callable[..., Any],
    planned: LoadedCall,
    setup: Setup,
    call: int,
    observation: Observation,
    state: list[str],
    names: dict[str, Any],
) -> dict[Place, Tensor]:
    """Returns its outputs. `state` has an expression for each Python value to note after the call.

    `names` has the variables of a script's `run`, for the statements between the calls.
    """
    arguments = tree_map(setup.convert, planned.inputs()) if setup.convert else planned.inputs()
    if planned.preparation:
        names["inputs"] = arguments
        with setup.context():
            exec(planned.preparation, {**_BETWEEN, **_globals(model)}, names)
        arguments = names["inputs"]
    inputs, parameters = tensors_of(arguments), list(model.parameters())
    writable = [*inputs, *state_of(model)]
    versions = _versions(writable)
    for parameter in parameters:
        parameter.grad = None

    notes = Notes(observation, setup, call)
    torch.default_generator.manual_seed(recipes.SEED)
    with torch.set_grad_enabled(planned.backward), setup.context(), ExitStack() as contexts:
        for expression in planned.contexts:
            contexts.enter_context(eval(expression, _BETWEEN))
        if planned.reuses_code and setup.prepare:  # New values may lead Python another way.
            contexts.enter_context(torch.compiler.set_stance("eager_on_recompile"))
        results = names["outputs"] = function(*arguments)
    outputs = notes.values(Role.OUTPUT, outline(results)[1] if state else leaves_of(results))
    if _versions(writable) != versions or any(at.role is Role.OUTPUT for at in observation.values):
        observation.blank = False
    owners = notes.values(Role.INPUT, inputs) | notes.values(Role.STATE, state_of(model))
    changed = (n for n, now in enumerate(_versions(inputs)) if now != versions[n])
    observation.written |= {Place(call, Role.INPUT, number) for number in changed}
    for place, other in _aliases(outputs, owners):
        observation.aliases.add((place, other))
        of_input = other.role is Role.INPUT
        if of_input and outputs[place]._is_view() and outputs[place] is not owners[other]:
            observation.views.add((place, other))
    if planned.backward:
        with setup.context():
            helpers.backward(list(outputs.values()))
        notes.values(Role.GRADIENT, map(_gradient, [*inputs, *parameters]))
    for number, name in enumerate(state):  # Last, since the backward pass runs hooks.
        value = {**_globals(model), "outputs": results, "model": model}.get(name)
        notes.python(number, name, value, with_numbers=number > 0)  # The first's are the outputs.
    notes.random_state()
    if planned.rate is not None:
        with setup.context():
            helpers.descend(parameters, planned.rate)
    return outputs


def _globals(model: torch.nn.Module) -> dict[str, Any]:
    return vars(sys.modules[type(model).__module__])


def _note_overwritten(
    earlier: dict[Place, Tensor], outputs: dict[Place, Tensor], setup: Setup, seen: Observation
) -> None:
    """Notes each output of the call before that this call has changed, as by reusing its buffer."""
    for place, tensor in earlier.items():
        later = place._replace(call=place.call + 1)
        if later in outputs and not have_same_bits(
            to_array(setup.shown(tensor)), seen.values[place].data
        ):
            seen.aliases.add((later, place))


def _versions(tensors: list[Tensor]) -> list[int]:
    """Each counts the writes to a tensor."""
    return [0 if is_lazy(each) or each.is_inference() else each._version for each in tensors]


def _gradient(tensor: Tensor) -> Tensor | None:
    """No gradient and a gradient of zeros mean the same."""
    if not (tensor.requires_grad and tensor.is_leaf):
        return None
    return torch.zeros(tensor.shape, dtype=tensor.dtype) if tensor.grad is None else tensor.grad


def _aliases(
    outputs: dict[Place, Tensor], owners: dict[Place, Tensor]
) -> Iterator[tuple[Place, Place]]:
    earlier = [(place, storage_key(tensor), tensor) for place, tensor in owners.items()]
    for place, tensor in outputs.items():
        key = storage_key(tensor)
        for other, its_key, its in earlier:
            starts_alike = key and key == its_key and tensor.data_ptr() == its.data_ptr()
            if starts_alike or (key and key == its_key and helpers.overlap(tensor, its)):
                yield place, other
        earlier.append((place, key, tensor))
