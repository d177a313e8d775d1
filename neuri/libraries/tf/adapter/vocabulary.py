"""What a graph's code may name of TensorFlow, besides the allow-listed ops."""

from collections.abc import Collection

from neuri.code.constructs import ARITHMETIC, RESHAPING
from neuri.code.words import Vocabulary, words
from neuri.libraries.common import source_arrays
from neuri.libraries.common.carried import defined_names

_ARITHMETIC = words(
    """abs negative add subtract multiply maximum minimum square sign floor tanh sigmoid exp sqrt
    nn.relu clip_by_value where equal less greater logical_and logical_or logical_not reduce_sum
    reduce_max reduce_min reduce_any reduce_all reduce_mean""",
    "tf.{}",
)
_RESHAPING = words(
    """constant convert_to_tensor fill zeros ones zeros_like ones_like identity cast reshape
    reverse transpose expand_dims squeeze stack unstack concat bool int32 int64 float32 float64""",
    "tf.{}",
)
# There is no `tf.function`, `tf.cond` or `tf.while_loop`. They trace Python where AutoGraph's
# limits cannot be checked.
_OTHERS = words(
    "Module Tensor Variable TensorArray range shape size cumsum gather matmul stop_gradient",
    "tf.{}",
)
# There is no `read`, with which only eager mode clears an element of a `TensorArray`.
_ATTRIBUTES = words(
    "shape dtype ndim rank as_list assign assign_add assign_sub read_value write stack size"
)
_SCRIPT_NAMES = words(
    """example_inputs model eager inputs results gradients expected actual compiled with_gradients
    eager_gradients array np os Path faulthandler"""
)
_CARRIED = (
    source_arrays.HELPERS,
    *(f"neuri.libraries.tf.{name}" for name in ("adapter.helpers", "executor.helpers")),
    *(f"{__package__}.{name}" for name in ("control", "results")),
)
_NAMES = {
    **dict.fromkeys(("tf.Module", "tf.Tensor"), ""),
    **dict.fromkeys((".assign", ".assign_add", ".assign_sub"), "variable write"),
    **dict.fromkeys((".write", ".stack"), "TensorArray"),
    **dict.fromkeys(("tf.Variable", ".read_value"), "parameter"),
    **dict.fromkeys((".shape", "tf.shape", "tf.size"), "extent"),
    **{each: ARITHMETIC + each.rpartition(".")[2] for each in _ARITHMETIC},
    **{each: RESHAPING + each.rpartition(".")[2] for each in _RESHAPING},
}


def vocabulary(ops: Collection[str]) -> Vocabulary:
    return Vocabulary(
        {"tf": "import tensorflow as tf"},
        frozenset({*_ARITHMETIC, *_RESHAPING, *_OTHERS, *ops}),
        _ATTRIBUTES,
        frozenset(),
        _SCRIPT_NAMES.union(*map(defined_names, _CARRIED)),
        lambda _: None,  # No listed function takes a path or a device.
    )


def construct(spelling: str) -> str | None:
    """See `neuri.code.constructs.Namer`."""
    return _NAMES.get(spelling, spelling if spelling.startswith("tf.") else None)
