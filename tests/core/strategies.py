"""Hypothesis strategies for programs, with everything that the text format can hold."""

from hypothesis import strategies as st

from neuri._core import DTYPES
from neuri.graph.program import Call, DType, Layer, Name, Node, Program, Ref, Source, TensorType

_words = st.from_regex(r"[a-z_][a-z0-9_]{0,6}", fullmatch=True)
_names = st.lists(_words, min_size=2, max_size=3).map(".".join)
_integers = st.integers(-(2**63), 2**63 - 1)
_numbers = st.one_of(st.booleans(), _integers, st.floats(), st.complex_numbers())
_types = st.builds(
    TensorType, st.sampled_from(DTYPES), st.lists(st.integers(0, 3), max_size=3).map(tuple)
)


def _arguments(tensors):
    leaves = st.one_of(
        st.sampled_from([None, ...]),
        _numbers,
        st.text(max_size=5),
        st.sampled_from(DTYPES).map(DType),
        _names.map(Name),
        *([st.integers(0, tensors - 1).map(Ref)] if tensors else []),
    )
    return st.recursive(
        leaves,
        lambda inner: st.one_of(
            st.lists(inner, max_size=3),
            st.lists(inner, max_size=3).map(tuple),
            st.builds(slice, inner, inner, inner),
        ),
        max_leaves=5,
    )


@st.composite
def _sources(draw):
    kind = draw(_types)
    elements = 1
    for extent in kind.shape:
        elements *= extent
    literal = st.lists(_numbers, min_size=elements, max_size=elements)
    recipe = st.one_of(
        st.builds(lambda seed: Call("normal", (), {"seed": seed}), st.integers(0, 2**40)),
        literal.map(lambda values: Call("literal", tuple(values))),
        st.sampled_from([Call("uniform", (-1.5, 2)), Call("file", ("0123456789abcdef.npy",))]),
    )
    strides = st.tuples(*[st.integers(0, 9)] * len(kind.shape)) if kind.shape else st.none()
    storage = st.one_of(
        st.tuples(strides | st.none(), st.integers(0, 3), st.none()),
        st.just((None, 0, "sparse_coo")),
    )
    grad = "float" in kind.dtype and draw(st.booleans())
    role = draw(st.sampled_from(["input", "weight", "const"]))
    return Source(role, kind, draw(recipe), *draw(storage), grad)


@st.composite
def programs(draw):
    sources = draw(st.lists(_sources(), max_size=3))
    nodes, tensors = [], len(sources)
    for _ in range(draw(st.integers(0, 3))):
        argument = _arguments(tensors)
        args = st.lists(argument, max_size=2).map(tuple)
        kwargs = st.dictionaries(_words, argument, max_size=2)
        state = st.dictionaries(_words | _names, argument, max_size=1)
        layer = st.none() | st.builds(Layer, args, kwargs, state)
        outputs = st.lists(st.none() | _types, max_size=2).map(tuple)
        nodes.append(draw(st.builds(Node, _names, args, kwargs, outputs, layer)))
        tensors += len(nodes[-1].outputs)
    returns = draw(st.lists(st.integers(0, tensors - 1), max_size=3)) if tensors else []
    shapes = [[2] * len(each.type.shape) for each in sources if each.role == "input"]
    steps = [Call("forward"), Call("backward", (), {"shapes": shapes}), Call("train")]
    plan = draw(st.lists(st.sampled_from(steps), min_size=1, max_size=2))
    return Program("lib", tuple(sources), tuple(nodes), tuple(returns), tuple(plan))
