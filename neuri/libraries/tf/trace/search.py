"""Finds the first valid calls of an op from its definition alone.

An op checks its arguments one after another, so a refusal that has not been seen before is a step
forward. The search keeps one call for each refusal, and changes what the latest ones complain of.
"""

import re
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.libraries.common.tracing import Trace
from neuri.libraries.tf.adapter import allowed, calls
from neuri.libraries.tf.adapter.definitions import dtypes_of, signature
from neuri.libraries.tf.trace.capture import tracing

_TRIES = 2500
_WANTED = 4  # Valid calls that differ in their shapes.
_SHAPES = [(), (1,), (2,), (2,), (3,), (4,), (2, 1), (2, 2), (2, 2), (3, 2), (2, 4)]
_SHAPES += [(2, 2, 2), (3, 2, 3), (1, 2, 4), (1, 4, 4, 1)]
_USUAL_DTYPES = ("float32", "int64", "int32")
_QUOTED = re.compile(r"""["'`]([\w+-]{2,20})["'`]""")
_NUMBER = re.compile(r"-?\d+")
_ATTRIBUTES: dict[str, list[Any]] = {
    "int": [1, 2, 0, -1, 3],
    "float": [0.5, 1.0, 0.0],
    "bool": [False, True],
    "list(int)": [[1], [1, 1], [1, 1, 1, 1], [1, 2, 2, 1]],
    "list(float)": [[0.5, 1.0], [1.0, 1.5, 1.5, 1.0]],
    "shape": [[2], [2, 2]],
}


class _Draws:
    """Arguments that the definition allows."""

    def __init__(self, api: str) -> None:
        self.random = Random(api)
        self._function = calls.resolve(api)
        self._signature = signature(api.removeprefix(allowed.PREFIX))
        required = (
            k for k, v in self._signature.attributes.items() if not v.HasField("default_value")
        )
        self.keywords = [*self._signature.inputs, *required]

    def argument(self, keyword: str) -> Any:
        if (operand := self._signature.inputs.get(keyword)) is not None:
            dtype = calls.DTYPE_NAMES[tf.as_dtype(operand.type)] if operand.type else None
            dtype = dtype or self._dtype(self._signature.types.get(operand.type_attr))
            if operand.number_attr or operand.type_list_attr:
                return [self._tensor(dtype)] * self.random.choice((1, 2))
            return self._tensor(dtype)
        attribute = self._signature.attributes[keyword]
        if attribute.type == "type":
            return calls.DTYPES[self._dtype(attribute)]
        if "string" not in attribute.type:
            return self.random.choice(_ATTRIBUTES.get(attribute.type, [None]))
        words = [each.decode() for each in attribute.allowed_values.list.s]
        word = self.random.choice(words or _QUOTED.findall(self._function.__doc__ or "") or [""])
        return word if attribute.type == "string" else [word]

    def _dtype(self, attribute: Any) -> str:
        """A fixed choice, so that operands that share a type attribute get the same dtype."""
        known = dtypes_of(attribute) if attribute is not None else _USUAL_DTYPES
        return next((name for name in _USUAL_DTYPES if name in known), known[0])

    def _tensor(self, dtype: str) -> Any:
        shape = self.random.choice(_SHAPES)
        counting = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        if "int" not in dtype:
            return tf.constant(((counting * 3 % 7 + 1) / 8).astype(dtype))
        fills = [np.full(shape, value) for value in (0, 1, 2, 5)]
        return tf.constant(np.asarray(self.random.choice([counting, counting, *fills]), dtype))


def first_calls(api: str) -> Iterator[Trace]:
    draws, function = _Draws(api), calls.resolve(api)
    random = draws.random
    # One call for each error message, with the newest message last.
    kept: dict[str, dict[str, Any]] = {"": {key: draws.argument(key) for key in draws.keywords}}
    valid: set[str] = set()
    for _ in range(_TRIES):
        said, call = list(kept.items())[-1 - min(int(random.expovariate(0.5)), len(kept) - 1)]
        named = [key for key in draws.keywords if key.rpartition("_")[2] in said.lower()]
        pool = named if named and random.random() < 0.6 else draws.keywords
        call = call | {
            key: draws.argument(key) for key in random.choices(pool, k=random.randint(1, 2))
        }
        found: list[Trace] = []
        try:
            with tracing(found.append):
                function(**call)
        except (tf.errors.OpError, TypeError, ValueError) as error:
            kept[_NUMBER.sub("", re.sub(r"\[.*?\]", "", str(error)))] = call
            continue
        kept["accepted"] = call
        if found and (shapes := repr(found[-1].types)) not in valid:
            valid.add(shapes)
            yield found[-1]
            if len(valid) == _WANTED:
                return
