"""What a graph may ask of Keras."""

from collections.abc import Mapping
from functools import cache

from neuri.graph.program import SCALAR, Argument, DType, Name, Node, Program, Ref, Source
from neuri.graph.uses import leaves
from neuri.libraries.common import recipes
from neuri.libraries.common.allowed import api_refusal, program_refusal
from neuri.libraries.keras.adapter import plan, vocabulary
from neuri.libraries.keras.adapter.signatures import (
    MERGES,
    UNSPELLABLE,
    WRAPPERS,
    constructors,
    split_wrapped,
)

# The operators that adapt one layer's output to the next, and those that `x + y` and the like
# become in a functional model.
_OP_NAMES = "cast reshape pad slice transpose add subtract multiply divide"
OPS = tuple(f"keras.ops.{name}" for name in _OP_NAMES.split())
_CALL_KEYWORDS = frozenset(
    {"mask", "initial_state", "attention_mask", "use_causal_mask", "return_attention_scores"}
)


@cache
def apis() -> frozenset[str]:
    return frozenset((*constructors(), *OPS))


def refusal(program: Program) -> str | None:
    """Why the program may not run."""
    checks = (_source_refusal, node_refusal, lambda mode: f"Keras has no mode {mode.name}")
    return program_refusal(program, "keras", *checks) or plan.problem(program)


def _source_refusal(source: Source) -> str | None:
    if source.storage or source.tensor:
        return "only PyTorch's sources can be shared: remove storage() and tensor()"
    if source.layout == SCALAR:
        return "a graph for Keras has no scalar sources; use a 0-d tensor"
    is_dense = not (source.layout or recipes.placement(source))
    return None if is_dense else "Keras's tensors have no strides, offsets or layouts"


def node_refusal(node: Node) -> str | None:
    api, layer = node.api, node.layer
    if problem := api_refusal(node, apis(), api not in OPS, "layer or operator"):
        return problem
    problem = _call_refusal(node)
    if layer is not None and not problem:
        if layer.args:
            problem = "give the constructor's arguments by keyword"
        elif layer.state.keys() - {"training"}:
            problem = "the only state is training"
        elif not isinstance(layer.state.get("training", False), bool):
            problem = "training is True or False"
        else:
            problem = _constructor_refusal(api, layer.kwargs)
    return f"{api}: {problem}" if problem else None


def _call_refusal(node: Node) -> str | None:
    for leaf in leaves((node.args, *node.kwargs.values())):
        if isinstance(leaf, str | Name):
            return "a call takes no strings or named constants"
    if node.layer is None:
        return None
    if not node.args or not all(isinstance(leaf, Ref) for leaf in leaves(node.args)):
        return "a layer is called with tensors, and then keywords"
    unknown = sorted(node.kwargs.keys() - _CALL_KEYWORDS)
    return f"a call has no keyword {unknown[0]}" if unknown else None


def _constructor_refusal(api: str, keywords: Mapping[str, Argument]) -> str | None:
    if api in WRAPPERS:
        named = keywords.get("layer")
        if not isinstance(named, Name) or named.path not in constructors():
            return "layer= must name an allowed layer, as in layer=keras.layers.LSTM"
        if named.path in WRAPPERS + MERGES:
            return f"it cannot wrap {named.path}"
        keywords, inner, inner_keywords = split_wrapped(api, keywords)
        if problem := _constructor_refusal(inner, inner_keywords):
            return problem
    for key, value in keywords.items():
        if key == "dtype":
            if not isinstance(value, DType):
                return "dtype= takes a dtype"
        elif key in UNSPELLABLE or (key not in constructors()[api] and key != "trainable"):
            return f"{key}= is not an allowed keyword"
        elif isinstance(value, str):
            if not vocabulary.allows(key, value):
                return f"{key}={value!r} is not an allowed value"
        elif any(isinstance(leaf, str | Name | Ref | DType) for leaf in leaves(value)):
            return f"{key}= takes only plain values"
    return None
