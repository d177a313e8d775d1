"""Layers that keep their input's shape or only rearrange it, and dense ones."""

from collections.abc import Iterator
from itertools import combinations
from itertools import product as combinations_of

from neuri.libraries.keras.adapter import space, vocabulary
from neuri.libraries.keras.trace.families.sketch import (
    Sketch,
    batches,
    beyond_batch,
    family,
    tupled,
)
from neuri.rules.spec import Real
from neuri.rules.templates import Shape, names, pick, positive, product

_RATE = {"p": Real(0.0, 0.25, 0.9)}
_REQUIRED = {
    "GaussianNoise": ("stddev", {"p": Real(0.0, 0.5, 1.0)}),
    "Rescaling": ("scale", {"p": Real(-3.0, 0.5, 3.0)}),
}


@family("ReLU LeakyReLU ELU ActivityRegularization Masking")
def plain(name: str) -> Iterator[Sketch]:
    return (Sketch({}, {"x": x}, [x]) for x in batches())


@family("Dropout AlphaDropout GaussianDropout SpatialDropout#D GaussianNoise Rescaling")
def with_a_number(name: str) -> Iterator[Sketch]:
    keyword, reals = _REQUIRED.get(name, ("rate", _RATE))
    for x in batches(ranks=space.ranks(name)[0]):
        yield Sketch({keyword: "p"}, {"x": x}, [x], reals=reals)
        if name in ("Dropout", "AlphaDropout"):
            mask = names("m", len(x))
            fits = [f"{m} == 1 or {m} == {extent}" for m, extent in zip(mask, x, strict=True)]
            keywords = {keyword: "p", "noise_shape": tupled(mask)}
            yield Sketch(keywords, {"x": x}, [x], fits, [dict.fromkeys(mask, 1)], reals=reals)


@family("Activation")
def activation(name: str) -> Iterator[Sketch]:
    for function, x in combinations_of(vocabulary.choices("activation"), batches()):
        keywords = {"activation": f'"{function}"' if function else "None"}
        if function == "glu":
            yield Sketch(keywords, {"x": x}, [(*x[:-1], f"{x[-1]} // 2")], [f"{x[-1]} % 2 == 0"])
        else:
            yield Sketch(keywords, {"x": x}, [x])


@family("PReLU")
def learned_slope(name: str) -> Iterator[Sketch]:
    for x in batches():
        yield Sketch({}, {"x": x}, [x])
        for axes in (names("s", count) for count in (1, 2) if count < len(x)):
            requires = [f"0 < {axis} and {axis} < {len(x)}" for axis in axes]
            requires += ["s0 < s1"] * (len(axes) - 1)
            example = {"s0": 1, "s1": 2}
            yield Sketch({"shared_axes": tupled(axes)}, {"x": x}, [x], requires, [example])


@family("Softmax BatchNormalization LayerNormalization RMSNormalization UnitNormalization")
def along_an_axis(name: str) -> Iterator[Sketch]:
    for x in batches():
        rank = len(x)
        yield Sketch({"axis": "axis"}, {"x": x}, [x], beyond_batch("axis", rank), [{"axis": -1}])
        if rank > 2 and name != "BatchNormalization":
            requires = [*beyond_batch("u", rank), *beyond_batch("v", rank)]
            requires.append(f"u % {rank} < v % {rank}")
            yield Sketch({"axis": "(u, v)"}, {"x": x}, [x], requires, [{"u": -2, "v": -1}])


@family("GroupNormalization")
def in_groups(name: str) -> Iterator[Sketch]:
    for x in batches():
        requires = [*beyond_batch("axis", len(x)), "g > 0", f"{pick('axis', x)} % g == 0"]
        examples = [{"axis": -1, "g": groups, x[-1]: 2 * groups} for groups in (1, 2, 3)]
        yield Sketch({"groups": "g", "axis": "axis"}, {"x": x}, [x], requires, examples)


@family("Dense")
def dense(name: str) -> Iterator[Sketch]:
    for x in batches():
        yield Sketch({"units": "u"}, {"x": x}, [(*x[:-1], "u")], ["u > 0"], [{"u": 3}])


@family("Embedding")
def embedding(name: str) -> Iterator[Sketch]:
    for x in batches(ranks=space.ranks(name)[0]):
        yield Sketch(
            {"input_dim": "v", "output_dim": "u"},
            {"x": x},
            [(*x, "u")],
            positive("uv"),
            [{"v": 5, "u": 3}],
            needs={"x": "integers(0, v)"},
            dtypes={"x": "int32"},
            rows=[("int32",), ("int64",)],
        )


@family("Flatten")
def flatten(name: str) -> Iterator[Sketch]:
    return (Sketch({}, {"x": x}, [("n", product(x[1:]))]) for x in batches())


@family("RepeatVector")
def repeat(name: str) -> Iterator[Sketch]:
    yield Sketch({"n": "r"}, {"x": ("n", "c")}, [("n", "r", "c")], ["r > 0"], [{"r": 2}])


def _eight(extents: Shape) -> dict[str, int]:
    """Values with the product 8."""
    twos = dict.fromkeys(extents, 1) | dict.fromkeys(extents[:3], 2)
    return twos | {extents[0]: 8 >> min(len(extents) - 1, 2)}


@family("Reshape")
def reshape(name: str) -> Iterator[Sketch]:
    for x, y in combinations_of(batches(), batches("b")):
        requires = [*positive(y[1:]), f"{product(x[1:])} == {product(y[1:])}"]
        example = _eight(x[1:]) | _eight(y[1:])
        yield Sketch({"target_shape": tupled(y[1:])}, {"x": x}, [y], requires, [example])


@family("Permute")
def permute(name: str) -> Iterator[Sketch]:
    for x in batches():
        order = names("d", len(x) - 1)
        requires = [f"0 < {axis} and {axis} < {len(x)}" for axis in order]
        requires += [f"{one} != {other}" for one, other in combinations(order, 2)]
        rotations = [
            {axis: (place + shift) % len(order) + 1 for place, axis in enumerate(order)}
            for shift in range(len(order))
        ]
        moved = ("n", *(pick(f"{axis} - 1", x[1:]) for axis in order))
        yield Sketch({"dims": tupled(order)}, {"x": x}, [moved], requires, rotations)
