"""The forms in which one operator can be called must agree."""

import inspect
import pkgutil
from collections.abc import Sequence
from functools import cache

from neuri.graph.program import Node, Program, Ref, Source
from neuri.graph.uses import tensor_types
from neuri.libraries.common import dtypes
from neuri.libraries.torch.adapter import allowed, spellings, syntax
from neuri.libraries.torch.relations.base import SUBSTITUTES, WAYS, TorchRelation
from neuri.libraries.torch.relations.one_call import comparison, one_call
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.stages.base import Features
from neuri.libraries.torch.stages.reproducer import REWRITES
from neuri.stages.observation import Place
from neuri.stages.relation import Cleared, Sides, Way
from neuri.stages.stage import Claim

_HELPERS = (SUBSTITUTES, f"{WAYS}.spellings")
_FUNCTIONAL = "torch.nn.functional."


class OutOfPlace(TorchRelation):
    name = "out-of-place"
    helpers = (REWRITES,)

    def suits(self, features: Features) -> bool:
        if not (features.is_ordinary and features.writes) or features.sees_strides:
            return False
        # Sparse tensors may share their values, which `out=` overwrites and `copy_` replaces.
        if features.operators > 1 and not features.is_plain:
            return False
        # Autograd does not see a write by `out=`, but does see the `copy_` that replaces it.
        return not (features.hides_out or ("out=" in features.names and features.case.backward))

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the in-place form"), Way("the out-of-place form", context="OutOfPlace()")

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        call = one_call(program)
        if not call or (node := call.nodes[0]).layer or len(node.outputs) != 1:
            return None
        plain = {key: each for key, each in node.kwargs.items() if key not in ("out", "inplace")}
        api = node.api if plain != node.kwargs else node.api.removesuffix("_")
        if (api, plain) == (node.api, node.kwargs) or api not in allowed.apis():
            return None
        names = [f"x{number}" for number in range(len(call.sources))]
        return call, [
            f"expected = {syntax.call(node._replace(api=api, kwargs=plain), names)}.clone()",
            "actual = Model()(*example_inputs())",
            *comparison(),
        ]


class _Respelling(TorchRelation):
    """Each call gives way to a call of another allowed API."""

    helpers = _HELPERS
    one_call = True

    def other(self, api: str) -> str | None:
        raise NotImplementedError

    def matters(self, api: str, other: str) -> bool:
        """Whether the other form exists, and runs other code. This may import torch."""
        return True

    def suits(self, features: Features) -> bool:
        if program := features.case.program:
            found = any(_matters(self, node.api) for node in program.nodes)
        else:
            called = (api for api in allowed.apis() if _last(api) in features.names)
            found = any(_matters(self, api) for api in called)
        return found and features.has_own_results

    def statements(self, node: Node, names: list[str]) -> list[str]:
        """Python that sets `actual` by this call of the other form. It may use `expected`."""
        return [f"actual = {syntax.call(node, names)}"]

    def checker(self, program: Program) -> tuple[Program, Sequence[str]] | None:
        call = one_call(program)
        node = program.nodes[0] if call else None
        if not (call and node and node.args and call.sources) or node.layer:
            return None
        if (other := _other(self, node.api)) is None:
            return None
        names = [f"x{number}" for number in range(len(call.sources))]
        return call, [
            f"expected = Model()({', '.join(names)})",
            *self.statements(node._replace(api=other), names),
            *comparison(", check_dtype=False" * isinstance(self, Out)),
        ]

    def table(self, program: Program | None) -> str:
        """A dict, as Python, from each function that the case may call to its other form."""
        apis = dict.fromkeys(node.api for node in program.nodes) if program else allowed.apis()
        pairs = (f"{api}: {other}" for api in apis if (other := _other(self, api)))
        return f"{{{', '.join(pairs)}}}"


@cache
def _other(relation: _Respelling, api: str) -> str | None:
    return (
        None if api in allowed.PROPERTIES or api.startswith("torch.ops.") else relation.other(api)
    )


@cache
def _matters(relation: _Respelling, api: str) -> bool:
    other = _other(relation, api)
    return other is not None and relation.matters(api, other)


def _last(api: str) -> str:
    return api.rpartition(".")[2]


def _forms(api: str, form: str) -> list[str]:
    """The APIs of that form that take the arguments of this one, which is itself out of place."""
    operator = spellings.operator(api)
    known = [(operator, "same"), *spellings.spellings(operator)]
    if (api, "same") not in known:
        return []
    return [name for name, its in known if its == form and not name.endswith("__")]


def _takes(api: str, keyword: str) -> bool:
    from neuri.libraries.torch.relations.ways.spellings import documents

    return documents(pkgutil.resolve_name(api), keyword)


class Alias(_Respelling):
    """A function against its method, or against another name of it."""

    name = "alias"

    def other(self, api: str) -> str | None:
        others = [each for each in _forms(api, "same") if each != api]
        return min(others, key=lambda each: _last(each) == _last(api), default=None)

    def matters(self, api: str, other: str) -> bool:
        # A native function and the method of the same name are bound to one operator.
        in_python = any(inspect.isfunction(pkgutil.resolve_name(each)) for each in (api, other))
        return in_python or api.replace(".Tensor.", ".") != other.replace(".Tensor.", ".")

    def ways(self, program: Program | None) -> Sequence[Way]:
        other = Way("its other name", context=f"EachFunction({self.table(program)})")
        return Way("the function"), other


class Out(_Respelling):
    outputs_only = True  # Autograd refuses `out=`.
    imports = ("import inspect",)

    def __init__(self, name: str, like: str, words: str, only: tuple[str, ...] = ()) -> None:
        self.name, self._like, self._words = name, like, words
        self._only = only  # If any, the case must have a tensor of one of these dtypes.
        self.brings_in = ("out=", "strided") if like in ("transposed", "with_gaps") else ("out=",)

    def other(self, api: str) -> str | None:
        return api if api.startswith(_FUNCTIONAL) else next(iter(_forms(api, "out")), None)

    def matters(self, api: str, other: str) -> bool:
        return _takes(other, "out")

    def suits(self, features: Features) -> bool:
        if not super().suits(features):
            return False
        return not self._only or any(str(x.dtype).endswith(self._only) for x in features.tensors)

    def statements(self, node: Node, names: list[str]) -> list[str]:
        like = self._like
        out = f"{like}(expected)" if len(node.outputs) == 1 else f"tuple(map({like}, expected))"
        node = node._replace(kwargs={**node.kwargs, "out": Ref(len(names))})
        return [f"actual = {out}", syntax.call(node, [*names, "actual"])]

    def ways(self, program: Program | None) -> Sequence[Way]:
        context = f"IntoOut({self.table(program)}, {self._like})"
        return Way("the plain call"), Way(f"out= into {self._words}", context=context)


class InPlace(_Respelling):
    def __init__(self, name: str, like: str, words: str) -> None:
        self.name, self._like, self._words = name, like, words

    def other(self, api: str) -> str | None:
        if api.startswith(_FUNCTIONAL):  # These ask for it by `inplace=True`.
            return api
        return min(_forms(api, "in_place"), key=lambda each: ".Tensor." not in each, default=None)

    def matters(self, api: str, other: str) -> bool:
        return api != other or _takes(api, "inplace")

    def statements(self, node: Node, names: list[str]) -> list[str]:
        first = syntax.value(node.args[0], names)
        kwargs = {**node.kwargs, "inplace": True} if syntax.uses_functional(node) else node.kwargs
        node = node._replace(args=(Ref(len(names)), *node.args[1:]), kwargs=kwargs)
        return [
            f"actual = {self._like}({first}).copy_({first})",
            syntax.call(node, [*names, "actual"]),
        ]

    def ways(self, program: Program | None) -> Sequence[Way]:
        context = f"InPlace({self.table(program)}, {self._like})"
        return Way("the plain call"), Way(f"the in-place form on {self._words}", context=context)


@cache
def _functions() -> dict[str, str]:
    """Each allowed function of `torch.nn.functional`, by the name that its layer has."""
    functions = (api for api in allowed.apis() if api.startswith(_FUNCTIONAL))
    return {_last(api).replace("_", ""): api for api in functions if not api.endswith("_")}


class Layer(_Respelling):
    name = "layer"
    imports = ("import contextlib", "import inspect")

    def other(self, api: str) -> str | None:
        return _functions().get(_last(api).lower()) if allowed.is_layer(api) else None

    def matters(self, api: str, other: str) -> bool:
        from neuri.libraries.torch.relations.ways.spellings import shared_options

        return shared_options(*map(pkgutil.resolve_name, (api, other))) is not None

    def suits(self, features: Features) -> bool:
        if features.case.program:
            return super().suits(features)
        layers = (f"torch.nn.{type(each).__name__}" for each in features.layers)
        return any(_matters(self, each) for each in layers if each in allowed.apis())

    def ways(self, program: Program | None) -> Sequence[Way]:
        context = f"layers_as_functions({self.table(program)})"
        return Way("the layer"), Way("its function", context=context)


class Foreach(TorchRelation):
    name = "foreach"
    helpers = _HELPERS
    one_call = True

    def suits(self, features: Features) -> bool:
        return features.calls("^_foreach_") and features.has_own_results

    def ways(self, program: Program | None) -> Sequence[Way]:
        return Way("the foreach operator"), Way("a loop", context="ForeachAsLoop()")


class Optimizer(TorchRelation):
    """Whichever kernels the case asks for, both sides are told which to use."""

    helpers = _HELPERS
    imports = ("import contextlib",)

    def __init__(self, option: str) -> None:
        self.name, self._option = f"{option}-optimizer", option

    def suits(self, features: Features) -> bool:
        return features.modes <= {"optimizer"} and self._option in features.optimizer_options

    def ways(self, program: Program | None) -> Sequence[Way]:
        tested = Way(f"{self._option}=True", context=f"optimizers({self._option}=True)")
        return Way("the plain loop", context="optimizers()"), tested

    def excuses(self, sides: Sides, place: Place) -> Cleared:
        """An optimiser's epsilon and squared gradients underflow in float16, and then divide."""
        import numpy as np

        plain, tested = sides.expected.values[place], sides.actual.values[place]
        if plain.dtype == "float16":
            yield "low precision", ~np.isfinite(plain.data) | ~np.isfinite(tested.data)

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        is_plain = len(program.returns) == 1 and all(x.role == "input" for x in program.sources)
        result = tensor_types(program)[program.returns[0]] if is_plain else None
        if not (program.modes and result and dtypes.differentiable(result.dtype)):
            return None
        if any(node.layer for node in program.nodes):
            return None
        calls = (
            f"Model()(*example_inputs(), {x})" for x in ("foreach=False", f"{self._option}=True")
        )
        return short.Runs(short.Side(next(calls)), short.Side(next(calls)))


RELATIONS: tuple[TorchRelation, ...] = (
    OutOfPlace(),
    InPlace("in-place", "row_major", "a copy"),
    InPlace("in-place-strided", "with_gaps", "a strided copy"),
    Out("out", "row_major", "a used tensor"),
    Out("out-wider", "wider", "a wider dtype", only=("float32", "complex64")),
    Out("out-transposed", "transposed", "a transposed tensor"),
    Out("out-strided", "with_gaps", "a strided tensor"),
    Out("out-conjugated", "conjugated", "a conjugated tensor", only=("complex64", "complex128")),
    Alias(),
    Layer(),
    Foreach(),
    Optimizer("foreach"),
    Optimizer("fused"),
)
