"""Each layer's dtype and `training` flag. The graph decides them, so all backends agree."""

from collections.abc import Iterable

from neuri.graph.program import DType, Node, Program
from neuri.graph.uses import arguments_of, inputs_of
from neuri.libraries.keras.adapter.signatures import WRAPPERS, Keywords, constructors, split_wrapped
from neuri.libraries.keras.adapter.space import FLOATS

_HALVES = FLOATS[:2]
DEFAULT_DTYPE = "float32"


def node_dtype(node: Node, input_dtypes: Iterable[str]) -> str:
    """The dtype that the node states, or else that of its first floating-point input."""
    stated = (each.name for each in arguments_of(node) if isinstance(each, DType))
    floating = (dtype for dtype in input_dtypes if dtype in FLOATS)
    return next(stated, None) or next(floating, DEFAULT_DTYPE)


def layer_dtypes(program: Program) -> list[str]:
    """For each node. An output counts as having its node's dtype, whatever a backend returns."""
    tensors = [source.type.dtype for source in program.sources]
    found = []
    for node in program.nodes:
        found.append(node_dtype(node, (tensors[index] for index in inputs_of(node))))
        tensors += found[-1:] * len(node.outputs)
    return found


def constructions(node: Node, dtype: str) -> list[tuple[str, Keywords]]:
    """The node's layer with its keywords but `dtype`. A wrapper comes after the layer inside it."""
    assert node.layer is not None
    keywords = _keywords(node.api, node.layer.kwargs, dtype)
    if node.api not in WRAPPERS:
        return [(node.api, keywords)]
    own, inner, inner_keywords = split_wrapped(node.api, keywords)
    return [(inner, _keywords(inner, inner_keywords, dtype)), (node.api, own)]


def _keywords(api: str, keywords: Keywords, dtype: str) -> Keywords:
    given = {key: value for key, value in keywords.items() if key != "dtype"}
    if dtype in _HALVES and "recurrent_initializer" in constructors()[api]:
        # The default needs a QR decomposition, which backends lack in half precision.
        given.setdefault("recurrent_initializer", "glorot_uniform")
    return given


def fixed_training(node: Node) -> bool | None:
    """The node's own `training` flag. With None, it trains in `backward` and `train` steps."""
    return node.layer.state.get("training") if node.layer else None
