"""Calls a model as its plan says, and notes everything that a caller could see."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

import tensorflow as tf

from neuri.errors import UserError
from neuri.libraries.common.executor import Setup
from neuri.libraries.tf.adapter import helpers
from neuri.libraries.tf.audit.intercept import array_of, is_inexact
from neuri.libraries.tf.executor.failures import failure, located
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.stages.observation import Observation, Place, Role, Run, Value

Function: TypeAlias = Callable[..., Sequence[Any]]


def observe(case: LoadedCase, setup: Setup) -> Run:
    """`setup.prepare` is given the model together with its backward pass, if it has one."""
    observation = Observation()
    prepare = setup.prepare or (lambda function: function)
    functions = cache(lambda backward: prepare(_function(case, backward)))
    differentiated = len(case.watched) + len(_trainable(case))
    try:
        case.reset()
    except (UserError, MemoryError):
        raise
    except Exception as error:  # A graph's code makes its model here.
        return failure(error)
    inputs: Sequence[Any] = ()
    for call, planned in enumerate(case.calls):
        # A graph has no state, so in eager mode the same call gives the same again.
        repeats = call > 0 and planned is case.calls[call - 1] and planned.inputs is not None
        if repeats and case.flat and setup.prepare is None:
            last = [pair for pair in observation.values.items() if pair[0].call == call - 1]
            observation.values.update((place._replace(call=call), value) for place, value in last)
            continue
        inputs = inputs if planned.inputs is None else planned.inputs
        try:
            with setup.context():
                results = (
                    functions(planned.backward)(*inputs) or []
                )  # TensorFlow gives None for none.
                count = len(results) - differentiated * planned.backward
                if planned.rate is not None:
                    gradients = map(tf.convert_to_tensor, results[count:])
                    by_place = dict(zip(case.watched, gradients, strict=True))
                    inputs = helpers.descend(inputs, by_place, case.weights, planned.rate)
        except (UserError, MemoryError):
            raise
        except Exception as error:
            failed = replace(failure(error), call=call)
            return located(failed, error, case.program) if case.program else failed
        for role, tensors in ((Role.OUTPUT, results[:count]), (Role.GRADIENT, results[count:])):
            for number, tensor in enumerate(tensors):
                data = array_of(setup.shown(tensor))
                dtype = str(tensor.dtype.name)
                value = setup.annotate(Value(dtype, data), tensor)
                observation.values[Place(call, role, number)] = value
    observation.blank = all(place.role is not Role.OUTPUT for place in observation.values)
    observation.skipped = case.skipped
    return observation


def _trainable(case: LoadedCase) -> list[Any]:
    return [each for each in case.variables if each.trainable and is_inexact(each)]


def _function(case: LoadedCase, backward: bool) -> Function:
    def with_gradients(*inputs: Any) -> list[Any]:
        sources = [*inputs, *_trainable(case)]
        watched = [*case.watched, *range(len(inputs), len(sources))]
        results, gradients = helpers.backward(lambda *_: case.model(*inputs), sources, watched)
        # No gradient and a gradient of zeros mean the same.
        pairs = zip(watched, gradients, strict=True)
        return results + [
            tf.zeros_like(sources[at]) if each is None else each for at, each in pairs
        ]

    return with_gradients if backward else case.model
