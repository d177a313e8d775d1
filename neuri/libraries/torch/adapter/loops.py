"""Writes chains of operators that Inductor fuses into a few loops, at sizes that vectorise.

Values are small whole numbers until a rounding operator comes, and nothing compares or truncates
what has been rounded. So a single wrong element stands out.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

from neuri.graph import extents
from neuri.graph.program import Argument, Call, DType, Node, Program, Ref, Source, TensorType
from neuri.graph.uses import inputs_of, mapped
from neuri.libraries.common.recipes import dense_strides

_FLOATS = ("float32",) * 6 + ("float64", "float64", "bfloat16", "float16")
_WHOLE = ("int64", "int64", "int32", "int32", "int16", "int8", "uint8", "bool")
_PROMOTION: tuple[str, ...] = ("bool", "uint8", "int8", "int16", "int32", "int64")
_PROMOTION += ("float16", "bfloat16", "float32", "float64")
_SHORT = (1, 2, 2, 3, 3, 4, 5, 7)
_F = "torch.nn.functional."
# Above these, a dtype rounds whole numbers or wraps round. A fused loop may then do neither.
_EXACT_UP_TO = {"bfloat16": 256, "float16": 2048, "float32": 2**24, "float64": 2**40, "bool": 1}
_EXACT_UP_TO |= {"int8": 127, "uint8": 255, "int16": 2**15 - 1, "int32": 2**31 - 1, "int64": 2**40}


class _Value(NamedTuple):
    ref: Ref
    dtype: str
    shape: tuple[int, ...]
    bound: float  # Of its magnitude.
    rounded: bool = False

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def exact(self) -> bool:
        return not self.rounded and self.bound <= _EXACT_UP_TO[self.dtype]


def program(random: Random) -> Program:
    return _Chain(random).program()


def _promoted(first: str, second: str) -> str:
    pair = {first, second}
    if pair == {"float16", "bfloat16"}:
        return "float32"
    if pair == {"int8", "uint8"}:
        return "int16"
    return max(pair, key=_PROMOTION.index)


class _Chain:
    """While it grows, source n is `Ref(-1 - n)`, since the number of sources is not yet known."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._sources: list[Source] = []
        self._nodes: list[Node] = []
        self._values: list[_Value] = []
        self._outputs = 0
        self._backward = random.random() < 0.2
        self._dtype = random.choice(_FLOATS if self._backward else _FLOATS + _FLOATS + _WHOLE)

    def program(self) -> Program:
        random = self._random
        length = random.choice((2, 3, 3, 4, 4, 5, 6, 7))
        self._source(self._shape(extents.MOST_ELEMENTS // (length + 3)), self._dtype)
        steps: list[Callable[[_Value], object]] = [
            *[self._binary] * 5,
            *[self._unary, self._reduce, self._view] * 3,
            *[self._cast, self._select, self._join, self._normalise, self._index],
        ]
        while len(self._nodes) < length:
            is_latest = random.random() < 0.75
            random.choice(steps)(self._values[-1] if is_latest else random.choice(self._values))

        def number(leaf: Argument) -> Argument:
            if not isinstance(leaf, Ref):
                return leaf
            return Ref(-1 - leaf.index if leaf.index < 0 else leaf.index + len(self._sources))

        read = {each for node in self._nodes for each in inputs_of(node)}
        made = [each.ref for each in self._values if each.ref.index >= 0]
        returned = [ref for ref in made if ref.index not in read or random.random() < 0.15]
        nodes = (
            node._replace(args=mapped(node.args, number), kwargs=mapped(node.kwargs, number))
            for node in self._nodes
        )
        returns = tuple(number(ref).index for ref in returned)
        plan = (Call("backward" if self._backward else "forward"),)
        return Program("torch", tuple(self._sources), tuple(nodes), returns, plan)

    def _shape(self, room: int) -> tuple[int, ...]:
        random, shape = self._random, []
        for axis in range(random.choice((1, 2, 2, 2, 3, 3, 4))):
            is_long = room >= extents.LEAST and random.random() < (1, 0.6, 0.25, 0.1)[axis]
            shape.append(
                extents.near_a_threshold(random, room) if is_long else random.choice(_SHORT)
            )
            shape[-1] = min(shape[-1], max(room, 1))
            room //= shape[-1]
        return tuple(random.sample(shape, len(shape)) if random.random() < 0.5 else shape[::-1])

    def _source(
        self, shape: Sequence[int], dtype: str, bounds: tuple[int, int] = (-4, 5)
    ) -> _Value:
        random, strides, offset = self._random, None, 0
        if len(shape) > 1 and random.random() < 0.3:
            strides = dense_strides(shape, random.sample(range(len(shape)), len(shape)))
        elif shape and random.random() < 0.1:  # Rows that start at no vector's edge.
            strides, offset = dense_strides([*shape[:-1], shape[-1] + 3], range(len(shape))), 1
        recipe = Call("integers", bounds, {"seed": random.randrange(1000)})
        grad = self._backward and "float" in dtype
        kind = TensorType(dtype, tuple(shape))
        self._sources.append(Source("input", kind, recipe, strides, offset, grad=grad))
        bound = 1 if dtype == "bool" else max(map(abs, bounds))
        self._values.append(_Value(Ref(-len(self._sources)), dtype, tuple(shape), bound))
        return self._values[-1]

    def _call(self, api: str, result: _Value, *args: Argument, **kwargs: Argument) -> _Value:
        """`result` says what the call gives, but for its `ref`."""
        self._nodes.append(Node(api, args, kwargs, (None,)))
        self._values.append(result._replace(ref=Ref(self._outputs)))
        self._outputs += 1
        return self._values[-1]

    def _partner(self, x: _Value, dtype: str | None = None) -> _Value:
        """A tensor that broadcasts to the shape of `x`."""
        random = self._random
        known = [
            each
            for each in self._values
            if each is not x
            and each.dtype == (dtype or each.dtype)
            and 0 < len(each.shape) <= len(x.shape)
            and all(n in (1, m) for n, m in zip(each.shape[::-1], x.shape[::-1], strict=False))
        ]
        if known and random.random() < 0.5:
            return random.choice(known)
        shape = x.shape
        if shape and random.random() < 0.5:
            shape = tuple(random.choice((n, n, 1)) for n in shape[random.randrange(len(shape)) :])
        mixes = random.random() < 0.25
        return self._source(shape, dtype or (random.choice(_FLOATS + _WHOLE) if mixes else x.dtype))

    def _binary(self, x: _Value) -> None:
        random = self._random
        if x.dtype != "bool":  # A reduced tensor meets a full one again, as in a softmax.
            wider = [each for each in self._values if _widens(each.shape, x.shape)]
            y, x = (x, random.choice(wider)) if wider else (self._partner(x), x)
        else:
            y = self._partner(x)
        dtype, names = _promoted(x.dtype, y.dtype), ["add", "add", "mul", "mul"]
        names += ["sub", "sub"] * ("bool" not in (x.dtype, y.dtype))
        if x.exact and y.exact and max(x.bound, y.bound) <= _EXACT_UP_TO[dtype]:
            names += ["maximum", "minimum", random.choice(("lt", "ge", "eq", "logical_and"))]
            names += ["bitwise_and", "bitwise_xor", "bitwise_or"] * ("float" not in dtype)
        name = random.choice(names)
        bound = x.bound * y.bound if name == "mul" else x.bound + y.bound
        result = _Value(x.ref, dtype, x.shape, bound, not (x.exact and y.exact))
        if name in ("lt", "ge", "eq", "logical_and") or dtype == "bool":
            result = _Value(x.ref, "bool", x.shape, 1)
        self._call(f"torch.{name}", result, *random.sample([x.ref, y.ref], 2))

    def _unary(self, x: _Value) -> None:
        random = self._random
        if x.dtype == "bool":
            self._call("torch.logical_not", x, x.ref)
        elif x.is_float and (not x.exact or random.random() < 0.35):
            api = random.choice(("torch.sigmoid", "torch.tanh", _F + "silu", _F + "gelu"))
            self._call(api, x._replace(rounded=True), x.ref)
        elif random.random() < 0.4:
            self._call(f"torch.{random.choice(('relu', 'abs', 'neg', 'sign'))}", x, x.ref)
        else:
            name = random.choice(("add", "mul", "remainder", "fmod", "clamp_min", "floor_divide"))
            name = "mul" if name == "floor_divide" and self._backward else name
            result = x._replace(bound=3 * x.bound + 3)
            self._call(f"torch.{name}", result, x.ref, random.choice((2, 3)))

    def _cast(self, x: _Value) -> None:
        dtypes = _FLOATS + _WHOLE * x.exact
        # A negative float has no defined value as a uint8.
        dtype = self._random.choice([d for d in dtypes if d != "uint8" or not x.is_float])
        if dtype == "bool":
            self._call("torch.Tensor.to", _Value(x.ref, dtype, x.shape, 1), x.ref, DType(dtype))
        elif dtype != x.dtype and x.bound <= _EXACT_UP_TO[dtype]:
            bound = 255 if dtype == "uint8" else x.bound
            result = _Value(x.ref, dtype, x.shape, bound, not x.exact)
            self._call("torch.Tensor.to", result, x.ref, DType(dtype))

    def _select(self, x: _Value) -> None:
        mask = self._partner(x, "bool")
        if self._random.random() < 0.4:
            self._call("torch.masked_fill", x._replace(bound=x.bound + 1), x.ref, mask.ref, 1)
        else:
            y = self._partner(x, x.dtype)
            result = x._replace(bound=max(x.bound, y.bound), rounded=x.rounded or y.rounded)
            self._call("torch.where", result, mask.ref, x.ref, y.ref)

    def _reduce(self, x: _Value) -> None:
        random, rank = self._random, len(x.shape)
        if math.prod(x.shape) < 2:
            return
        names = ["sum"] * 4 + ["cumsum"] + ["mean", "mean", "var", "logsumexp"] * x.is_float
        if x.exact:
            names += ["amax", "amin", random.choice(("any", "all", "count_nonzero"))]
            names += [random.choice(("argmax", "argmin"))] * (x.dtype != "bool")
        name, keeps = random.choice(names), random.random() < 0.5
        takes_one = name in ("cumsum", "argmax", "argmin") or random.random() < 0.65
        axes = sorted(random.sample(range(rank), 1 if takes_one else random.randint(1, rank)))
        count = math.prod(x.shape[axis] for axis in axes)
        options = {} if name in ("cumsum", "count_nonzero") else {"keepdim": keeps}
        kept = [(1 if axis in axes else n, axis) for axis, n in enumerate(x.shape)]
        shape = tuple(n for n, axis in kept if axis not in axes or options.get("keepdim"))
        result = x._replace(shape=x.shape if name == "cumsum" else shape)
        if name in ("sum", "cumsum"):
            result = result._replace(
                dtype=x.dtype if x.is_float else "int64", bound=x.bound * count
            )
        elif name in ("any", "all"):
            result = _Value(x.ref, "uint8" if x.dtype == "uint8" else "bool", shape, 1)
        elif name in ("argmax", "argmin", "count_nonzero"):
            result = _Value(x.ref, "int64", shape, count)
        elif name not in ("amax", "amin"):
            result = result._replace(rounded=True, bound=x.bound**2 + 12)
        dims = [axis - rank * random.randrange(2) for axis in axes]
        if count > 1 or name != "var":
            self._call(f"torch.{name}", result, x.ref, dims[0] if takes_one else dims, **options)

    def _normalise(self, x: _Value) -> None:
        random, rank = self._random, len(x.shape)
        if not x.is_float or not rank or x.bound > 50:
            return
        result = x._replace(rounded=True, bound=2 * x.bound + 12)
        name = random.choice(("softmax", "log_softmax", "layer_norm", "rms_norm", "group_norm"))
        if "softmax" in name:
            self._call(f"torch.{name}", result, x.ref, random.randrange(-rank, rank))
        elif name != "group_norm" and x.shape[-1] >= 7:  # Fewer values may all be equal.
            self._call(_F + name, result, x.ref, list(x.shape[-random.choice((1, 1, 2)) :]))
        elif name == "group_norm" and rank > 2 and math.prod(x.shape[2:]) >= 7:
            groups = random.choice([n for n in range(1, 33) if x.shape[1] % n == 0])
            self._call(_F + name, result, x.ref, groups)

    def _view(self, x: _Value) -> None:
        random, shape, rank = self._random, list(x.shape), len(x.shape)
        if not rank:
            return
        axis, kind = random.choice((rank - 1, random.randrange(rank))), random.random()
        if kind < 0.4 and rank > 1:
            order = random.sample(range(rank), rank)
            order = order if order != sorted(order) else order[::-1]
            x = self._call(
                "torch.permute", x._replace(shape=tuple(shape[i] for i in order)), x.ref, order
            )
            if random.random() < 0.3:
                self._call("torch.Tensor.contiguous", x, x.ref)
        elif kind < 0.7 and shape[axis] > 3:
            part = slice(*map(random.choice, ((None, 1, 2), (None, -1), (None, None, 2, 3))))
            shape[axis] = len(range(shape[axis])[part])
            index = (*[slice(None)] * axis, part)
            self._call("torch.Tensor.__getitem__", x._replace(shape=tuple(shape)), x.ref, index)
        elif kind < 0.9:
            merged = math.prod(shape[max(axis - 1, 0) : axis + 1])
            parts = random.choice([n for n in range(1, 65) if merged % n == 0])
            split = random.sample([parts, merged // parts], 2) if parts > 1 else [merged]
            shape[max(axis - 1, 0) : axis + 1] = split
            self._call("torch.reshape", x._replace(shape=tuple(shape)), x.ref, shape)
        elif random.random() < 0.5:
            self._call("torch.flip", x, x.ref, [axis])
        else:
            self._call("torch.roll", x, x.ref, random.choice((1, -1, 3, 8, -17)), axis)

    def _join(self, x: _Value) -> None:
        random, shape = self._random, list(x.shape)
        if not shape:
            return
        axis = random.choice((-1, random.randrange(len(shape))))
        if random.random() < 0.35:
            pads = [random.choice((0, 1, 3, 8)), random.choice((0, 1, 2, 5))]
            shape[-1] += sum(pads)
            self._call(_F + "pad", x._replace(shape=tuple(shape)), x.ref, pads, value=1)
            return
        shape[axis] = random.choice((1, min(3, shape[axis]), shape[axis]))
        equal = [each for each in self._values if each.shape == tuple(shape)]
        y = random.choice(equal) if equal else self._source(shape, x.dtype)
        shape[axis] += x.shape[axis]
        dtype, rounded = _promoted(x.dtype, y.dtype), not (x.exact and y.exact)
        result = _Value(x.ref, dtype, tuple(shape), max(x.bound, y.bound), rounded)
        self._call("torch.cat", result, random.sample([x.ref, y.ref], 2), axis)

    def _index(self, x: _Value) -> None:
        random = self._random
        if not x.shape:
            return
        axis = random.randrange(len(x.shape))
        name = random.choice(("index_select", "gather", "scatter_add"))
        shape = x.shape[axis : axis + 1] if name == "index_select" else x.shape
        index = self._source(shape, "int64", (0, x.shape[axis]))
        if name != "scatter_add":
            self._call(f"torch.{name}", x, x.ref, axis, index.ref)
        elif x.dtype != "bool":
            result = x._replace(bound=x.bound * (x.shape[axis] + 1))
            self._call("torch.scatter_add", result, x.ref, axis, index.ref, x.ref)


def _widens(wide: tuple[int, ...], narrow: tuple[int, ...]) -> bool:
    """Whether a tensor of the second shape broadcasts to the first, which is another."""
    pairs = zip(narrow[::-1], wide[::-1], strict=False)
    return wide != narrow and len(wide) >= len(narrow) > 0 and all(n in (1, m) for n, m in pairs)
