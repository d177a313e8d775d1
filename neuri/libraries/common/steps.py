"""What the keywords of a plan's steps may be, and the inputs that they ask for."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from neuri.errors import FormatError
from neuri.graph import Graph
from neuri.graph.program import Call, DType, Program, Source
from neuri.graph.value_steps import VALUE_KEYWORDS
from neuri.libraries.common import boundaries, recipes

_NAMES = ("forward", "backward", "train")
_MAX_UPDATES = 100  # A test case needs a few; more would only look like a hang.
_SEED_STRIDE = 1_000_003  # Recipes have small seeds, and no two inputs may come to share one.

_Rule = tuple[Callable[[Any], bool], str]  # A test of a value, and what it asks for.


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _one_of(*choices: Any) -> _Rule:
    names = ", ".join(each.name if isinstance(each, DType) else repr(each) for each in choices)
    return lambda value: any(type(value) is type(x) and value == x for x in choices), names


_COUNT: _Rule = _is_count, "a whole number, from 0"
_COUNTS: _Rule = lambda x: isinstance(x, list | tuple) and all(map(_is_count, x)), "whole numbers"
_FLAG = _one_of(True, False)
_INPUT_RULES = {"change": _COUNT, "seed": _COUNT, "values": _one_of(*boundaries.FAMILIES)}
# The circumstances of a call, apart from its inputs. Only PyTorch has them.
_CIRCUMSTANCES: dict[str, _Rule] = {
    "training": _FLAG,
    "grad_mode": _one_of("on", "off", "inference"),
    "autocast": _one_of(DType("bfloat16"), DType("float16")),
    "hook": _one_of("forward", "pre", "remove"),
    "before": (lambda value: isinstance(value, str), "the name of a function"),
    "write": _FLAG,
    "feed": _FLAG,
}
_CHANGES: dict[str, _Rule] = {
    "value": (lambda value: isinstance(value, int | float | complex), "numbers"),
    "dtype": (lambda value: isinstance(value, DType), "dtypes"),
    "shape": (_COUNTS[0], "lists of extents"),
    "strides": (_COUNTS[0], "lists of strides"),
    "offset": (_is_count, "whole numbers"),
    "grad": (_FLAG[0], "True or False"),
    "storage": (_is_count, "labels"),
    "tensor": (_is_count, "labels"),
}


def has_circumstances(program: Program) -> bool:
    return any(not _CIRCUMSTANCES.keys().isdisjoint(step.kwargs) for step in program.plan)


def changes_types(step: Call) -> bool:
    return "shapes" in step.kwargs or bool(step.kwargs.get("change"))


def input_keywords(step: Call) -> dict[str, Any]:
    """Steps for which these are equal have equal inputs."""
    return {key: step.kwargs[key] for key in ("shapes", *_INPUT_RULES) if key in step.kwargs}


def step_sources(program: Program, step: Call) -> Sequence[Source]:
    """The program's sources as one step of its plan sees them."""
    options = input_keywords(step)
    if not options:
        return program.sources
    shapes, seen = iter(options.get("shapes", ())), list(program.sources)
    for index, source in enumerate(seen):
        if source.role == "input":
            if "shapes" in options:
                source = recipes.with_shape(source, next(shapes))
            source = changed(source, options.get("change", 0))
            seen[index] = _with_values(program, index, source, options)
    return seen


def changed(source: Source, change: int) -> Source:
    """The input with the entries that `change=` picks from its lists. The first is 1."""
    lists = source.changes.kwargs if source.changes and change else {}
    new = {key: each[change - 1] for key, each in lists.items() if len(each) >= change}
    new = {key: value for key, value in new.items() if value is not None}
    if "shape" in new:
        source = recipes.with_shape(source, new.pop("shape"))
    if "dtype" in new:
        source = source._replace(type=source.type._replace(dtype=new.pop("dtype").name))
    if "value" in new:
        source = source._replace(recipe=Call("full", (new.pop("value"),)))
    # A mutation may have given the source another rank, for which the strides say nothing.
    if (strides := new.pop("strides", None)) and len(strides) == len(source.type.shape):
        new["strides"] = tuple(strides)
    return source._replace(**new)


def _with_values(program: Program, index: int, source: Source, options: dict[str, Any]) -> Source:
    """Shared memory keeps its values. So do scalars and layouts, which compilers specialise on."""
    is_fixed = source.recipe.name in ("full", "literal", "file") or source.layout
    if is_fixed or source.storage or source.tensor or options.keys().isdisjoint(VALUE_KEYWORDS):
        return source
    name, args, kwargs = source.recipe
    seed = (kwargs.get("seed", 0) + options.get("seed", 0) * _SEED_STRIDE) % 2**63
    source = source._replace(recipe=Call(name, args, {**kwargs, "seed": seed}))
    if family := options.get("values"):
        constants = boundaries.constants_met(program, index) if family == "constants" else ()
        dtype, count = source.type.dtype, math.prod(source.type.shape)
        if drawn := boundaries.values(recipes.helper_call(source), dtype, count, family, constants):
            return source._replace(recipe=Call("cycled", drawn))
    return source


def problem(program: Program, source_refusal: Callable[[Source], str | None]) -> str | None:
    """What is wrong with the program's plan, or with an input that it asks for."""
    return next(filter(None, _problems(program, source_refusal)), None)


def _problems(
    program: Program, source_refusal: Callable[[Source], str | None]
) -> Iterator[str | None]:
    """In an order in which each check may rely on those before it."""
    yield from (_changes_problem(each.changes) for each in program.sources if each.changes)
    yield from (_step_problem(program, step) for step in program.plan)
    for change in sorted({step.kwargs.get("change", 0) for step in program.plan} - {0}):
        inputs = [changed(each, change) for each in program.sources if each.role == "input"]
        inputs = [each._replace(grad=recipes.wants_grad(each)) for each in inputs]
        try:
            Graph(Program(program.library, tuple(inputs), (), tuple(range(len(inputs)))))
        except FormatError as error:
            yield f"with change={change}: {error}" if inputs else None
        yield from map(source_refusal, inputs)


def _changes_problem(changes: Call) -> str | None:
    for key, entries in changes.kwargs.items():
        if key not in _CHANGES:
            return f"changes() takes only the keywords {', '.join(_CHANGES)}"
        holds, wanted = _CHANGES[key]
        if not all(each is None or holds(each) for each in entries):
            return f"changes({key}=) lists {wanted}, or None"
    return None


def _step_problem(program: Program, step: Call) -> str | None:
    if step.name not in _NAMES:
        return f"there is no step {step.name}"
    if not (step.args or step.kwargs):
        return None
    rules = _INPUT_RULES | _CIRCUMSTANCES
    options = {"shapes", *rules}
    if step.name == "train":  # Keras checks the values of its own two.
        options |= {"steps", "rate", *["loss", "optimizer"] * (program.library == "keras")}
    if step.args or step.kwargs.keys() - options:
        return f"{step.name}() takes only the keywords {', '.join(sorted(options))}"
    for key, value in step.kwargs.items():
        if key in _CIRCUMSTANCES and program.library != "torch":
            return f"only a graph for torch can have a step with {key}="
        if key in rules and not rules[key][0](value):
            return f"{key}= takes {rules[key][1]}"
    if step.name != "forward" and step.kwargs.get("grad_mode", "on") != "on":
        return f"{step.name}() needs gradients, so its grad_mode= can only be 'on'"
    if step.name == "train" and "feed" in step.kwargs:
        return "train() makes its own inputs, and takes no feed="
    if "before" in step.kwargs and step.kwargs["before"] not in _functions(program.code):
        return "before= names a function at the top of the graph's code"
    updates, rate = recipes.training(step)
    if type(updates) is not int or not 1 <= updates <= _MAX_UPDATES:
        return f"train() takes from 1 to {_MAX_UPDATES} steps"
    if not isinstance(rate, int | float):
        return "the rate of train() must be a number"
    inputs = sum(source.role == "input" for source in program.sources)
    shapes = step.kwargs.get("shapes", [()] * inputs)
    if not isinstance(shapes, list | tuple) or len(shapes) != inputs:
        return f"shapes= needs one shape for each of the {inputs} inputs"
    return None if all(map(_COUNTS[0], shapes)) else "each of shapes= is a list of extents"


def _functions(code: str) -> list[str]:
    return [each.name for each in ast.parse(code).body if isinstance(each, ast.FunctionDef)]
