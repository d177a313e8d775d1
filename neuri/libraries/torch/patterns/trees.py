"""Runs a pattern that is a tree of operators, with drawn values for what it leaves open."""

import operator
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch._inductor import pattern_matcher as matcher

from neuri.libraries.common.arrays import Inexpressible
from neuri.libraries.torch.patterns.spelling import public

_DRAWS_PER_CALL = 60
_LISTED = 2  # How many items a list of any length gets.


class Misfit(Exception):
    """No draw suited the tensors that the tree had made so far."""


class Walk:
    """One run through a tree. Its tensors have the given shape, where an operator takes that."""

    def __init__(self, random: Random, shape: tuple[int, ...], dtype: torch.dtype) -> None:
        self._random = random
        self._shape = shape
        self._dtype = dtype
        self._bound: dict[object, Any] = {}

    def value(self, pattern: Any) -> Any:
        """Makes the calls of a pattern that has at least one."""
        if isinstance(pattern, matcher.MultiOutputPattern):
            return [self.value(each) for each in pattern.outputs if each is not None]
        if isinstance(pattern, matcher.RepeatedExpr):
            return self._repeated(pattern.inner_pattern)
        if isinstance(pattern, matcher.ListOf):
            return self._repeated(pattern.pattern)
        if id(pattern) not in self._bound:
            self._bound[id(pattern)] = self._call(pattern)
        return self._bound[id(pattern)]

    def _repeated(self, pattern: Any) -> list[Any]:
        if isinstance(pattern, matcher.CallFunction) and pattern.fns[0] is operator.getitem:
            return list(self.value(pattern.args[0]))
        if _is_open(pattern):
            return [self._tensor() for _ in range(_LISTED)]
        return [self._call(pattern) for _ in range(_LISTED)]

    def _call(self, pattern: Any) -> Any:
        if isinstance(pattern, matcher.CallModule) or not hasattr(pattern, "args"):
            raise Inexpressible("a call with any arguments")
        given = {**dict(enumerate(pattern.args)), **pattern.kwargs}
        given = {key: self._made(each) for key, each in given.items()}
        for _ in range(_DRAWS_PER_CALL):
            target = self._random.choice(pattern.fns)
            function = getattr(Tensor, target) if isinstance(target, str) else public(target)
            kinds, bound = _kinds(target, self._random), dict(self._bound)
            with torch._C.DisableTorchFunction():  # A recorder sees only the call that works.
                drawn = {k: self._filled(each, kinds(k), bound) for k, each in given.items()}
                args = [each for key, each in drawn.items() if isinstance(key, int)]
                keywords = {key: each for key, each in drawn.items() if isinstance(key, str)}
                call = partial(function, *args, **keywords)
                if not _works(call):
                    continue
            self._bound = bound
            return call()
        raise Misfit

    def _made(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [self._made(each) for each in argument]
        is_call = isinstance(argument, matcher.PatternExpr) and not _is_open(argument)
        return self.value(argument) if is_call else argument

    def _filled(self, argument: Any, kind: str, bound: dict[object, Any]) -> Any:
        if isinstance(argument, list):
            item = "Tensor" if "Tensor" in kind else "int"
            return [self._filled(each, item, bound) for each in argument]
        if not _is_open(argument):
            return argument
        if name := getattr(argument, "name", None):
            return bound.setdefault(name, self._drawn(kind))
        return self._drawn(kind)

    def _drawn(self, kind: str) -> Any:
        random, extent, rank = self._random, self._shape[-1], len(self._shape)
        if kind.startswith("Optional") and random.random() < 0.5:
            return None
        if "List[Tensor]" in kind:
            return [self._tensor() for _ in range(_LISTED)]
        if "Tensor" in kind:
            return self._tensor()
        if "List" in kind:
            order = random.sample(range(rank), rank)
            shapes = [list(self._shape), [-1, extent], [-1, extent, extent], [-1]]
            return random.choice([*shapes, order, [1, extent - 1], [rank - 1]])
        if "ScalarType" in kind:
            return random.choice([self._dtype, torch.float32, torch.bfloat16])
        if "bool" in kind:
            return random.random() < 0.5
        if "int" in kind:
            return random.choice([0, 1, 1, 2, -1])
        return random.choice([0.5, 2.0]) if "float" in kind or "number" in kind else None

    def _tensor(self) -> Tensor:
        # The first tensor is the input. Later ones may be weights, masks or indices.
        draw, shape = self._random.random() if self._bound else 0, self._shape
        dtype = self._dtype if draw < 0.9 else self._random.choice([torch.bool, torch.int64])
        if 0.6 < draw < 0.9:
            shape = shape[-1:] * self._random.randint(1, 3)
        with torch._C.DisableTorchFunction():
            return torch.ones(shape, dtype=dtype)


def _is_open(argument: Any) -> bool:
    leaves = matcher.Arg, matcher.Ignored, matcher.KeywordArg, matcher.ExclusiveKeywordArg
    return isinstance(argument, leaves)


def _kinds(target: Any, random: Random) -> Callable[[int | str], str]:
    """The types of a function's parameters, by place or name, as one of its schemas has them."""
    if target is operator.getitem:
        return lambda _: "int"
    name = target if isinstance(target, str) else target.__name__
    schema = getattr(target, "_schema", None)
    if schema is None and hasattr(torch.ops.aten, name):
        schema = random.choice(getattr(torch.ops.aten, name).op_overloads())._schema
    types: dict[int | str, str] = {}
    for place, parameter in enumerate(schema.arguments if schema else ()):
        types[place] = types[parameter.name] = str(parameter.real_type).replace("SymInt", "int")
    return lambda key: types.get(key, "int" if isinstance(key, str) else "Tensor")


def _works(call: Callable[[], Any]) -> bool:
    try:
        result = call()
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError):
        return False
    return not isinstance(result, Tensor) or result.numel() > 0
