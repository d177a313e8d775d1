"""The layers that a graph may use and the keywords that they take, known without Keras."""

import ast
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from neuri.graph.program import Argument, Name

PREFIX = "keras.layers."
ELEMENTWISE_MERGES = ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum")
MERGES = tuple(PREFIX + name for name in (*ELEMENTWISE_MERGES, "Concatenate", "Dot"))
# Each wraps the layer that `layer=` names, which gets the keywords that the wrapper lacks.
WRAPPERS = tuple(
    PREFIX + name for name in ("TimeDistributed", "Bidirectional", "SpectralNormalization")
)
# These keywords take objects that a graph cannot write, or only label the layer.
UNSPELLABLE = frozenset(
    {"name", "weights", "backward_layer", "quantization_config", "renorm_clipping"}
)

# These keywords affect shapes, so rules state them. Any other keyword with a default is an option.
_SHAPING = frozenset(
    {"strides", "padding", "data_format", "dilation_rate", "groups", "depth_multiplier"}
    | {"output_padding", "pool_size", "cropping", "size", "keepdims", "axis", "shared_axes"}
    | {"return_sequences", "return_state", "merge_mode", "noise_shape"}
    | {"value_dim", "output_shape", "attention_axes"}
)

Keywords = dict[str, Argument]


@cache
def constructors() -> dict[str, Keywords]:
    """For each layer, its keywords in order with their defaults; `...` where there is none."""
    found = {}
    for line in files("neuri.libraries.keras.data").joinpath("layers.txt").read_text().splitlines():
        if not line.startswith("#"):
            function = ast.parse(f"def {line}: pass").body[0]
            assert isinstance(function, ast.FunctionDef)
            names = [each.arg for each in function.args.args]
            defaults = [ast.literal_eval(each) for each in function.args.defaults]
            required = [...] * (len(names) - len(defaults))
            found[PREFIX + function.name] = dict(zip(names, required + defaults, strict=True))
    return found


def split_wrapped(api: str, keywords: Mapping[str, Argument]) -> tuple[Keywords, str, Keywords]:
    """A wrapper's own keywords, the layer inside it, and that layer's keywords."""
    inner = keywords["layer"]
    assert isinstance(inner, Name)
    own = constructors()[api].keys() - {"layer"}
    return (
        {key: value for key, value in keywords.items() if key in own},
        inner.path,
        {key: value for key, value in keywords.items() if key not in own and key != "layer"},
    )


def is_option(api: str, keyword: str) -> bool:
    """Whether a call of the layer returns the same types with and without the keyword."""
    if keyword == "data_format":
        return "Dropout" in api or api.endswith("Flatten")
    return keyword not in _SHAPING and constructors()[api][keyword] is not ...
