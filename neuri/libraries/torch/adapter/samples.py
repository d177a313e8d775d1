"""First calls of a custom operator, made from its schema, for a campaign without a seed for it."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from neuri.graph import Graph
from neuri.graph.program import Argument, Call, DType, Node, Program, Ref, Source, TensorType

# Square, so that operands fit whether they are added or multiplied. Mutation goes on from there.
_SHAPES = ((4,), (4, 4), (4, 4, 4), (2, 2, 4, 4))
_VALUES: dict[str, tuple[Argument, Argument]] = {
    "int": (1, 0),
    "SymInt": (2, 1),
    "float": (0.5, 2.0),
    "number": (0.5, 2),
    "bool": (False, True),
    "str": ("none", "mean"),
    "ScalarType": (DType("float32"), DType("float64")),
}


def sample_calls(api: str) -> Iterator[Graph]:
    """Many will be refused. It needs a process that has loaded the operator."""
    import torch

    name = api.removeprefix("torch.ops.").replace(".", "::")
    for schema in torch._C._jit_get_schemas_for_operator(name):
        for shape, later_dtype, choice in product(_SHAPES, ("float32", "int64"), (0, 1)):
            yield _call(api, schema, shape, later_dtype, choice)


def _call(api: str, schema: Any, shape: tuple[int, ...], later_dtype: str, choice: int) -> Graph:
    sources: list[Source] = []

    def value(kind: str) -> Argument:
        if kind.startswith("Optional["):
            return value(kind[len("Optional[") : -1]) if choice else None
        if kind.startswith("List["):
            return [value(kind[len("List[") : -1]) for _ in range(1 + choice)]
        if kind != "Tensor":
            return _VALUES.get(kind, (None, None))[choice]
        dtype, seed = later_dtype if sources else "float32", {"seed": len(sources)}
        recipe = Call("normal", (), seed) if dtype == "float32" else Call("integers", (0, 2), seed)
        sources.append(Source("input", TensorType(dtype, shape), recipe))
        return Ref(len(sources) - 1)

    given = [(each, value(str(each.real_type))) for each in schema.arguments]
    args = tuple(made for each, made in given if not each.kwarg_only)
    kwargs = {each.name: made for each, made in given if each.kwarg_only}
    count = sum("Tensor" in str(each.type) for each in schema.returns)
    returns = tuple(range(len(sources), len(sources) + count))
    return Graph(
        Program("torch", tuple(sources), (Node(api, args, kwargs, (None,) * count),), returns)
    )
