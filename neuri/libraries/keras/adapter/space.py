"""All that COMET's measures can count in Keras, from the signatures of the layers' constructors.

Left out are `keras.ops`, which are no layers; `dtype`, which counts as a layer input; `**kwargs`;
other spellings of a value; and values that a layer always refuses, or that need a GPU. A value
that only some calls or backends accept is counted, though only a probe can reach it.
"""

import re
from functools import cache

from neuri.graph.program import Argument, LayerSpace, LayerType, Name, Parameter
from neuri.libraries.keras.adapter import vocabulary
from neuri.libraries.keras.adapter.signatures import (
    MERGES,
    PREFIX,
    UNSPELLABLE,
    WRAPPERS,
    constructors,
)

FLOATS = ("float16", "bfloat16", "float32", "float64")
RECURRENT = ("SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")
RANKS = (2, 3, 4, 5, 6)  # With the batch axis.

_RANKS_OF = {
    "SimpleRNN": ((3,), (2, 3)),
    "GRU": ((3,), (2, 3)),
    "LSTM": ((3,), (2, 3)),
    "Bidirectional": (RANKS[1:], RANKS),
    "TimeDistributed": (RANKS[1:], RANKS[1:]),
    "Flatten": (RANKS, (2,)),
    "RepeatVector": ((2,), (3,)),
    "Embedding": (RANKS[:-1], RANKS[1:]),
    "Attention": ((3,), (3,)),
    "AdditiveAttention": ((3,), (3,)),
    "GroupQueryAttention": ((3,), (3,)),
    "MultiHeadAttention": (RANKS[1:], RANKS[1:]),
}
# The choices that work only on a tensor of certain ranks.
NEEDS_RANK = {
    "orthogonal": range(2, 13),
    "identity": (2,),
    "stft": (3,),
    "orthogonal_regularizer": (2,),
}


def spatial_axes(name: str) -> int:
    """2 for `Conv2D` and the like, and 0 for a layer that has no such number."""
    found = re.search(r"(\d)D", name)
    return int(found[1]) if found else 0


def ranks(name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ranks that the layer's first input may have, and those of its first output."""
    if not (axes := spatial_axes(name)):
        return _RANKS_OF.get(name, (RANKS, RANKS))
    if name.startswith("ConvLSTM"):
        return (axes + 3,), (axes + 2, axes + 3)
    return (axes + 2,), (2, axes + 2) if name.startswith("Global") else (axes + 2,)


def weight_ranks(name: str, keyword: str) -> tuple[int, ...]:
    """The ranks of the tensor that an initialiser or a regulariser of the layer may meet."""
    tensor = keyword.rpartition("_")[0]
    if tensor == "activity":
        return ranks(name)[1]
    if name in ("MultiHeadAttention", "GroupQueryAttention"):
        return (1, 2) if tensor == "bias" else (3,)
    if name in ("PReLU", "LayerNormalization"):
        return (1, 2, 3, 4, 5)
    if tensor in ("kernel", "recurrent", "depthwise", "pointwise", "embeddings"):
        return (spatial_axes(name) + 2,)
    return (1,)


def inner_layers(name: str) -> list[str]:
    """The layers that a wrapper can wrap. A graph cannot spell a wrapper inside another."""
    if name == "Bidirectional":
        return list(RECURRENT)
    others = [api.removeprefix(PREFIX) for api in constructors() if api not in MERGES + WRAPPERS]
    if name == "SpectralNormalization":
        return [
            each for each in others if re.fullmatch(r"Conv\dD\w*|Depthwise.*|Dense|Embe.*", each)
        ]
    return [each for each in others if "Attention" not in each and ranks(each)[0][0] < RANKS[-1]]


def _is_legal(name: str, keyword: str, value: Argument) -> bool:
    if value in NEEDS_RANK:
        return any(rank in NEEDS_RANK[value] for rank in weight_ranks(name, keyword))
    if value == "causal":
        return name == "Conv1D"
    if value == "glu":
        return name not in RECURRENT  # It halves the last axis, which a state must keep.
    return not (keyword in ("use_cudnn", "flash_attention") and value is True)


def _parameter(name: str, keyword: str, default: Argument) -> Parameter:
    if keyword == "layer":
        return Parameter(tuple(Name(PREFIX + each) for each in inner_layers(name)))
    if isinstance(default, bool):
        return Parameter((False, True), default)
    choices = vocabulary.choices(keyword)
    if not choices or (keyword == "padding" and name.startswith("ZeroPadding")):
        return Parameter(None, default)
    default = "channels_last" if keyword == "data_format" else default
    legal = tuple(each for each in choices if _is_legal(name, keyword, each))
    return Parameter(legal, vocabulary.ALIASES.get(default, default))


@cache
def layer_space() -> LayerSpace:
    space = {}
    for api, keywords in constructors().items():
        name = api.removeprefix(PREFIX)
        parameters = {
            keyword: _parameter(name, keyword, default)
            for keyword, default in keywords.items()
            if keyword not in UNSPELLABLE and keyword != "dtype"
        }
        dtypes = ("int32", "int64") if name == "Embedding" else FLOATS
        space[api] = LayerType(*ranks(name), dtypes, parameters, api in MERGES)
    return space
