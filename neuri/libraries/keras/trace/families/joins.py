"""Merges, attention, and the operators that adapt one layer to the next."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product as combinations_of

from neuri.libraries.keras.adapter.signatures import ELEMENTWISE_MERGES
from neuri.libraries.keras.adapter.space import FLOATS, RANKS
from neuri.libraries.keras.trace.families.sketch import Sketch, batches, beyond_batch, family
from neuri.rules.spec import Real
from neuri.rules.templates import broadcast, by_axis, pick, positive, with_extent

_QUERY, _VALUE = ("n", "t", "c"), ("n", "s", "e")


@family(" ".join(ELEMENTWISE_MERGES))
def merge(name: str) -> Iterator[Sketch]:
    for x, y in zip(batches(), batches("b"), strict=True):
        common, requires = broadcast(x, y)
        yield Sketch({}, {"x": x, "y": y}, [common], requires, inputs="[x, y]")
        if name != "Subtract":
            yield Sketch({}, {"x": x, "y": x, "z": x}, [x], inputs="[x, y, z]")


@family("Concatenate")
def concatenate(name: str) -> Iterator[Sketch]:
    for count, rank in combinations_of((2, 3, 4), RANKS):
        tensors = {f"x{stem}": batches(stem, [rank])[0] for stem in "abcd"[:count]}
        first, *others = shapes = list(tensors.values())
        requires = beyond_batch("axis", rank) + [
            f"{first[place]} == {other[place]} or axis % {rank} == {place}"
            for other, place in combinations_of(others, range(1, rank))
        ]
        joined = with_extent(first, "axis", " + ".join(pick("axis", each) for each in shapes))
        inputs = f"[{', '.join(tensors)}]"
        yield Sketch({"axis": "axis"}, tensors, [joined], requires, [{"axis": -1}], inputs)


@family("Dot")
def dot(name: str) -> Iterator[Sketch]:
    # The output has the other axes of both, and may have six at most.
    for ranks in ((2, 2), (3, 3), (4, 4), (3, 2), (5, 3), (6, 2)):
        [x], [y] = batches("a", ranks[:1]), batches("b", ranks[1:])
        left = by_axis("u", len(x), lambda i, x=x: (x[:i] + x[i + 1 :])[1:])  # type: ignore[misc]
        right = by_axis("v", len(y), lambda i, y=y: (y[:i] + y[i + 1 :])[1:])  # type: ignore[misc]
        requires = [*beyond_batch("u", len(x)), *beyond_batch("v", len(y))]
        requires.append(f"{pick('u', x)} == {pick('v', y)}")
        examples = [{"u": -1, "v": -1}, {"u": 1, "v": 1}]
        result = ("n", *(left + right or ("1",)))
        yield Sketch({"axes": "(u, v)"}, {"x": x, "y": y}, [result], requires, examples, "[x, y]")


def _attending(sketch: Sketch, scores: tuple[str, ...]) -> Iterator[Sketch]:
    yield sketch
    yield replace(sketch, inputs=f"{sketch.inputs}, use_causal_mask=True")
    inputs = f"{sketch.inputs}, return_attention_scores=True"
    yield replace(sketch, inputs=inputs, yields=[*sketch.yields, scores])


@family("Attention AdditiveAttention")
def attention(name: str) -> Iterator[Sketch]:
    keys = ("n", "s", "c")
    pair = Sketch({}, {"x": _QUERY, "y": keys}, [_QUERY], inputs="[x, y]")
    yield from _attending(pair, ("n", "t", "s"))
    yield Sketch({}, {"x": _QUERY, "y": _VALUE, "z": keys}, [("n", "t", "e")], inputs="[x, y, z]")


@family("GroupQueryAttention")
def grouped_attention(name: str) -> Iterator[Sketch]:
    keywords = {"head_dim": "k", "num_query_heads": "h", "num_key_value_heads": "g"}
    requires = [*positive("khg"), "h % g == 0", "h * k <= 4096"]
    examples = [{"k": 2, "h": 2 * groups, "g": groups} for groups in (1, 2, 3)]
    sketch = Sketch(keywords, {"x": _QUERY, "y": _VALUE}, [_QUERY], requires, examples, "x, y")
    yield from _attending(sketch, ("n", "h", "t", "s"))


@family("MultiHeadAttention")
def multi_head_attention(name: str) -> Iterator[Sketch]:
    keywords, requires = {"num_heads": "h", "key_dim": "k"}, [*positive("hk"), "h * k <= 4096"]
    example = {"h": 2, "k": 3, "w": 2, "u": 1}
    base = Sketch(keywords, {"x": _QUERY, "y": _VALUE}, [_QUERY], requires, [example], "x, y")
    yield from _attending(base, ("n", "h", "t", "s"))
    yield replace(base, tensors={**base.tensors, "z": ("n", "s", "f")}, inputs="x, y, z")
    wider = replace(base, requires=[*requires, "w > 0"])
    yield replace(wider, keywords=keywords | {"value_dim": "w"})
    yield replace(wider, keywords=keywords | {"output_shape": "(w,)"}, yields=[("n", "t", "w")])
    for x in batches(ranks=RANKS[2:]):
        # Every position attends to every other, so the scores grow with the square.
        few = [*requires, f"{' * '.join(x[1:-1])} <= 256"]
        higher = replace(base, tensors={"x": x, "y": x}, yields=[x], requires=few)
        yield higher
        within = [*few, f"0 < u and u < {len(x) - 1}"]
        yield replace(higher, keywords=keywords | {"attention_axes": "(u,)"}, requires=within)


@family("ops.cast")
def cast(name: str) -> Iterator[Sketch]:
    rows = list(combinations_of((*FLOATS, "int32", "int64"), FLOATS))
    for x in batches():
        yield Sketch({}, {"x": x}, [x], inputs="x, d", dtypes={"d": "float32"}, rows=rows)


@family("ops.add ops.subtract ops.multiply ops.divide")
def arithmetic(name: str) -> Iterator[Sketch]:
    for x in batches():
        yield Sketch({}, {"x": x, "y": x}, [x], inputs="x, y")
        yield Sketch({}, {"x": x}, [x], inputs="x, p", reals={"p": Real(0.1, 0.5, 3.0)})
        if name == "ops.multiply":
            yield Sketch({}, {"x": x, "y": ()}, [x], inputs="x, y")
