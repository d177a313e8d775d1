"""Reading and writing by index."""

from collections.abc import Iterator
from itertools import product as combinations_of

from neuri.libraries.torch.trace.families.registry import family, last_word
from neuri.rules.spec import RuleSpec
from neuri.rules.templates import (
    RANKS,
    axes_within,
    names,
    pick,
    positive,
    product,
    shapes,
    template,
    with_extent,
)

_INDEX = {"index": "int64"}
_WHOLE = "slice(None, None, None)"
_SLICES = (
    ("a", "None", "None"),
    ("None", "b", "None"),
    ("a", "b", "None"),
    ("None", "None", "step"),
    ("a", "b", "step"),
)


def _below(bound: str) -> dict[str, str]:
    return {"index": f"integers(0, {bound})"}


def _sliced(extent: str, start: str, stop: str, step: str) -> str:
    def place(bound: str, default: str) -> str:
        clipped = f"(min({bound}, {extent}) if {bound} >= 0 else max({bound} + {extent}, 0))"
        return default if bound == "None" else clipped

    length = f"max({place(stop, extent)} - {place(start, '0')}, 0)"
    return length if step == "None" else f"({length} + step - 1) // step"


@family("Tensor.__getitem__")
def basic_indexing(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS:
        x = names("x", rank)
        yield template(f"{api}(x, None)", {"x": x}, [("1", *x)])
        yield template(f"{api}(x, (..., None))", {"x": x}, [(*x, "1")])
        # The subscript, with a gap for what applies to the axis.
        places = [(f"({f'{_WHOLE}, ' * axis}{{}})", axis) for axis in range(1, rank)]
        places += [("{}", 0), ("({},)", 0), ("(..., {})", rank - 1)] if rank else []
        for subscript, axis in places:
            call, extent = f"{api}(x, {subscript})".format, x[axis]
            before, after = x[:axis], x[axis + 1 :]
            requires = [f"i + {extent} >= 0", f"i < {extent}"]
            yield template(call("i"), {"x": x}, [before + after], requires)
            for bounds in _SLICES:
                yields = [(*before, _sliced(extent, *bounds), *after)]
                requires, example = positive({"step"} & {*bounds}), {"a": 1, "b": 3, "step": 2}
                yield template(
                    call(f"slice({', '.join(bounds)})"), {"x": x}, yields, requires, example
                )
            tensors, yields = {"x": x, "index": ("n",)}, [(*before, "n", *after)]
            requires = positive([extent])
            yield template(
                call("index"), tensors, yields, requires, dtypes=_INDEX, needs=_below(extent)
            )


@family("index_select")
def select_rows(api: str) -> Iterator[RuleSpec]:
    for x in shapes(RANKS[1:]):
        extent, tensors = pick("dim", x), {"x": x, "index": ("n",)}
        call, yields = f"{api}(x, dim, index)", [with_extent(x, "dim", "n")]
        requires = [*axes_within(["dim"], len(x)), f"{extent} > 0"]
        yield template(call, tensors, yields, requires, dtypes=_INDEX, needs=_below(extent))


@family("index_add index_copy index_fill")
def write_rows(api: str) -> Iterator[RuleSpec]:
    for rank in RANKS[1:]:
        x, y = names("x", rank), names("y", rank)
        extent, filling = pick("dim", x), last_word(api) == "index_fill"
        requires, needs = [*axes_within(["dim"], rank), f"{extent} > 0"], _below(extent)
        if not filling:
            requires += [f"{a} == {b}" for a, b in zip(y, with_extent(x, "dim", "n"), strict=True)]
        if last_word(api) == "index_copy":  # Of two writes to one row, either may last.
            requires, needs = [*requires, f"n <= {extent}"], {"index": f"distinct(0, {extent})"}
        call = f"{api}(x, dim, index, {'p' if filling else 'y'})"
        tensors = {"x": x, "index": ("n",), "y": y}
        yield template(call, tensors, [x], requires, {}, {"p": 0.5}, _INDEX, needs)


@family("gather scatter scatter_add scatter_reduce")
def by_element(api: str) -> Iterator[RuleSpec]:
    reductions = [f', y, "{name}"' for name in ("sum", "prod", "mean", "amax", "amin")]
    tails = {"gather": [""], "scatter": [", y", ", p"], "scatter_reduce": reductions}
    for tail, rank in combinations_of(tails.get(last_word(api), [", y"]), RANKS[1:]):
        x, index = names("x", rank), names("i", rank)
        extent = pick("dim", x)
        requires = [*axes_within(["dim"], rank), f"{extent} > 0"]
        if rank > 1:
            requires += [f"{index[i]} <= {x[i]} or dim % {rank} == {i}" for i in range(rank)]
        # The backward pass wants a source of the index's very shape.
        call, tensors = f"{api}(x, dim, index{tail})", {"x": x, "index": index, "y": index}
        yields = [x if tail else index]
        yield template(call, tensors, yields, requires, {}, {"p": 0.5}, _INDEX, _below(extent))


@family("take")
def take(api: str) -> Iterator[RuleSpec]:
    for rank, count in combinations_of(RANKS, RANKS[:4]):
        x, index = names("x", rank), names("i", count)
        call, tensors, needs = f"{api}(x, index)", {"x": x, "index": index}, _below(product(x))
        yield template(call, tensors, [index], positive(x), dtypes=_INDEX, needs=needs)


@family("F.embedding")
def embedding(api: str) -> Iterator[RuleSpec]:
    for option, index in combinations_of(("", ", padding_idx=k"), shapes(RANKS[:5], "i")):
        call, tensors = f"{api}(index, weight{option})", {"index": index, "weight": ("n", "e")}
        requires = ["n > 0"] + ["k + n >= 0", "k < n"] * bool(option)
        yield template(call, tensors, [(*index, "e")], requires, dtypes=_INDEX, needs=_below("n"))
