"""Seeks, for each pattern in Inductor's tables, a graph that the pattern matches."""

import gc
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from random import Random
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch._inductor import config, pattern_matcher

from neuri._core import Rules
from neuri.graph import Graph
from neuri.graph.program import Call, Source
from neuri.libraries.common import dtypes
from neuri.libraries.common.library import Draft
from neuri.libraries.torch.executor import loading
from neuri.libraries.torch.importer import Inexpressible, record
from neuri.libraries.torch.inductor import pattern_hits
from neuri.libraries.torch.patterns.spelling import PublicCalls, in_rule_forms
from neuri.libraries.torch.patterns.trees import Misfit, Walk

# With all extents equal, a near miss can take another axis or order and still fit what follows.
_EXTENT = 4
_THEMES = [(rank, dtype) for dtype in (torch.float32, torch.bfloat16) for rank in (4, 2, 3)]
_WALKS, _COMPILED = 24, 4  # For one pattern.


class _Example(NamedTuple):
    """A pattern that was traced from a function."""

    function: Callable[..., Any]
    tensors: Sequence[Any]
    scalars: dict[str, Any]


class _Matched(Exception):
    """Ends a compile once the last pattern pass has run."""


class InductorPatterns:
    target = "torch.inductor"

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._examples: dict[int, _Example] = {}
        # The tables are filled as their modules load, and those import this function by name.
        with mock.patch.object(pattern_matcher, "register_replacement", self._noting_examples()):
            from torch._inductor.fx_passes import (
                freezing_patterns,
                joint_graph,
                post_grad,
                pre_grad,
            )

            for module in (pre_grad, joint_graph, post_grad, freezing_patterns):
                module.lazy_init()
        tables = [o for o in gc.get_objects() if type(o) is pattern_matcher.PatternMatcherPass]
        rewrites = (each for table in tables for row in table.patterns.values() for each in row)
        by_identity = {pattern_hits.identity(rewrite): rewrite for rewrite in rewrites}
        self._rewrites = [by_identity[key] for key in sorted(by_identity)]
        _hits(Graph.parse("neuri-graph 1 torch\ninput x: float32[2]\ny = torch.neg(x)"))

    def _noting_examples(self) -> Callable[..., Any]:
        register = pattern_matcher.register_replacement

        def call(*args: Any, **kwargs: Any) -> Any:
            given = inspect.signature(register).bind(*args, **kwargs).arguments
            pattern = register(*args, **kwargs)
            scalars = given.get("scalar_workaround") or {}
            self._examples[id(pattern)] = _Example(
                given["search_fn"], list(given["example_inputs"]), scalars
            )
            return pattern

        return call

    def names(self) -> list[str]:
        return [pattern_hits.label(rewrite) for rewrite in self._rewrites]

    def draft(self, number: int) -> Draft | None:
        rewrite = self._rewrites[number]
        example = self._examples.get(id(rewrite.pattern))
        graphs = _traced(example) if example else _walked(rewrite.pattern)
        tried: list[Graph] = []
        with suppress(Inexpressible):
            for graph in islice((each for each in graphs if each not in tried), _COMPILED):
                tried.append(graph)
                if pattern_hits.identity(rewrite) in _hits(graph):
                    return Draft(in_rule_forms(graph, self._rules), True)
        return Draft(in_rule_forms(tried[0], self._rules), False) if tried else None


def _traced(example: _Example) -> Iterator[Graph]:
    def argument(tensor: Any, equal: bool, scalar: bool) -> Any:
        if not isinstance(tensor, torch.Tensor):
            return tensor
        if scalar and not tensor.ndim and tensor.is_floating_point():
            return 2.0
        most = _EXTENT if equal else 4 * _EXTENT
        shape = [min(n, most) if n == 1 or not equal else most for n in tensor.shape]
        return torch.ones(shape, dtype=tensor.dtype)

    parameters = inspect.signature(example.function).parameters
    scalars = {name: value for name, value in example.scalars.items() if name in parameters}
    scalars |= {name: 0.0 for name in scalars if "dropout" in name}  # Random results always differ.
    for equal, scalar in ((True, True), (True, False), (False, True), (False, False)):
        arguments = [argument(each, equal, scalar) for each in example.tensors]

        def model(arguments: list[Any] = arguments) -> Any:
            with PublicCalls():
                return example.function(*arguments, **scalars)

        with suppress(RuntimeError, TypeError):  # It may insist on its own extents.
            yield _recorded(model, weights=False)


def _walked(pattern: Any) -> Iterator[Graph]:
    for number in range(_WALKS):
        rank, dtype = _THEMES[number % len(_THEMES)]
        walk = Walk(Random(number), (_EXTENT,) * rank, dtype)
        with suppress(Misfit):
            yield _recorded(lambda walk=walk: walk.value(pattern), weights=True)  # type: ignore[misc]


def _recorded(model: Callable[[], Any], weights: bool) -> Graph:
    """With `weights`, all sources but the first become weights, which freezing folds."""

    def seeded(number: int, source: Source) -> Source:
        role = "weight" if weights and number else "input"
        options = {"seed": number + 1}
        is_index = source.type.dtype != "bool" and not dtypes.differentiable(source.type.dtype)
        recipe = Call("integers", (0, 2), options) if is_index else Call("normal", (), options)
        return Source(role, source.type, recipe)

    program = record(model, ()).program
    return Graph(
        program._replace(sources=tuple(seeded(*each) for each in enumerate(program.sources)))
    )


@cache
def _hits(graph: Graph) -> frozenset[str]:
    def stop(_: object) -> None:
        raise _Matched

    model = loading.of_program(program := graph.program())
    freezing = any(source.role == "weight" for source in program.sources)
    hits: set[str] = set()
    torch._dynamo.reset()
    options = {"freezing": freezing, "post_grad_custom_post_pass": stop, "fx_graph_cache": False}
    # What a compile raises is for the oracle to judge, which sees every draft.
    with config.patch(options), pattern_hits.noting(hits), torch.no_grad(), suppress(Exception):
        torch.compile(model.model())(*model.inputs())
    return frozenset(hits)
