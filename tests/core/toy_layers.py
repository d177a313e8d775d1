"""A small library of layers without strides or views, given by its rules and its stated space."""

from neuri._core import Diversity, Rules, Space
from neuri.graph import Graph
from neuri.graph.program import Idioms, LayerType, Parameter

ACTIVATIONS = (None, "relu", "tanh", "gelu")
FLOATS = ("float32", "float64")
IDIOMS = Idioms(
    reshape=("toy.Reshape",),
    project=("toy.Dense",),
    multiply=("toy.Multiply",),
    merge=("toy.Add", "toy.Multiply"),
    pool=("toy.Pool",),
    losses=("huber", "poisson"),
    optimizers=("adam", "sgd"),
)
_ACTIVATION = {"activation": Parameter(ACTIVATIONS, None)}
SPACE = {
    "toy.Dense": LayerType((2, 3), (2, 3), FLOATS, {"units": Parameter(None), **_ACTIVATION}),
    "toy.Conv": LayerType(
        (3,),
        (3,),
        FLOATS,
        {
            "filters": Parameter(None),
            "size": Parameter(None),
            "padding": Parameter(("valid", "same")),
            **_ACTIVATION,
        },
    ),
    "toy.Pool": LayerType((3,), (3,), FLOATS, {"size": Parameter(None)}),
    "toy.Mean": LayerType((3,), (2,), FLOATS, {}),
    "toy.Repeat": LayerType((2,), (3,), FLOATS, {"n": Parameter(None)}),
    "toy.Add": LayerType((2, 3), (2, 3), FLOATS, {}, merge=True),
    "toy.Multiply": LayerType((2, 3), (2, 3), FLOATS, {}, merge=True),
}


def _rule(call, shape, yields, *requires):
    merges = "[x, y]" in call
    lines = [f"family toy.{call}", *(f"tensor {name}[{shape}]" for name in "xy"[: 1 + merges])]
    lines += [f"require {each} >= 1" for each in shape.split(", ")]
    lines += [f"require {each}" for each in requires]
    lines += [f"yields [{yields}]", f"dtypes {'two' if merges else 'one'}"]
    return "\n".join(lines)


_RULES = [
    'neuri-rules 1 toy "1"',
    "table one\nrow float32 -> float32 grad\nrow float64 -> float64 grad",
    "table two\nrow float32, float32 -> float32 grad\nrow float64, float64 -> float64 grad",
    f"options toy.Dense(activation={list(ACTIVATIONS)})",
    f"options toy.Conv(activation={list(ACTIVATIONS)})",
    _rule("Dense(units=u)(x)", "b, c", "b, u", "u >= 1"),
    _rule("Dense(units=u)(x)", "b, t, c", "b, t, u", "u >= 1"),
    *(
        _rule(f"Conv(filters=f, size=k, padding={padding!r})(x)", "b, t, c", f"b, {t}, f", *needs)
        for padding, t, needs in [
            ("valid", "t - k + 1", ["f >= 1", "k >= 1", "k <= t"]),
            ("same", "t", ["f >= 1", "k >= 1"]),
        ]
    ),
    _rule("Pool(size=k)(x)", "b, t, c", "b, t // k, c", "k >= 1", "k <= t"),
    _rule("Mean()(x)", "b, t, c", "b, c"),
    _rule("Repeat(n=n)(x)", "b, c", "b, n, c", "n >= 1"),
    _rule("Reshape(shape=[n])(x)", "b, t, c", "b, n", "n == t * c"),
    _rule("Reshape(shape=[m, n])(x)", "b, c", "b, m, n", "m * n == c", "m >= 1"),
    _rule("Reshape(shape=[m, n])(x)", "b, t, c", "b, m, n", "m * n == t * c", "m >= 1"),
    *(
        _rule(f"{name}()([x, y])", shape, shape)
        for name in ("Add", "Multiply")
        for shape in ("b, c", "b, t, c")
    ),
]
RULES = Rules("toy")
RULES.add("\n".join(_RULES))


def diversity(path=""):
    return Diversity(Space(RULES, SPACE), str(path))


def graph(*lines):
    return Graph.parse("\n".join(["neuri-graph 1 toy", *lines]))


def is_accepted(made):
    predictions = zip(RULES.predict(made), made.program().nodes, strict=True)
    return all(
        each.verdict == "accepted" and each.outputs == [*node.outputs] for each, node in predictions
    )
