"""The strings that a layer's keywords may have. Keras looks some of them up by name."""

# `threshold` is missing because it has required arguments, so it cannot be given by name.
_ACTIVATIONS = """
    celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
    log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign
    sparse_plus sparse_sigmoid sparsemax squareplus tanh tanh_shrink"""
_INITIALIZERS = """
    zeros ones constant random_normal random_uniform truncated_normal variance_scaling
    glorot_normal glorot_uniform he_normal he_uniform lecun_normal lecun_uniform orthogonal
    identity stft"""

# By the keyword, or by its last word.
_CHOICES: dict[str, tuple[str | bool | None, ...]] = {
    "activation": (None, *_ACTIVATIONS.split()),
    "initializer": tuple(_INITIALIZERS.split()),
    "regularizer": (None, "l1", "l2", "L1L2", "orthogonal_regularizer"),
    "constraint": (None, "max_norm", "min_max_norm", "non_neg", "unit_norm"),
    "padding": ("valid", "same", "causal"),
    "data_format": ("channels_last", "channels_first"),
    "interpolation": ("nearest", "bilinear", "bicubic", "lanczos3", "lanczos5"),
    "merge_mode": ("concat", "sum", "mul", "ave", None),
    "score_mode": ("dot", "concat"),
    "use_cudnn": ("auto", False, True),
    "flash_attention": (None, False, True),
}
# Other spellings of a choice.
ALIASES: dict[str, str | None] = {
    "linear": None,
    "swish": "silu",
    "hard_swish": "hard_silu",
    "Zeros": "zeros",
    "uniform": "random_uniform",
    "normal": "random_normal",
}


def choices(keyword: str) -> tuple[str | bool | None, ...]:
    """Empty for a keyword that takes no string."""
    if keyword == "output_padding":
        return ()
    return _CHOICES.get(keyword) or _CHOICES.get(keyword.rpartition("_")[2], ())


def allows(keyword: str, text: str) -> bool:
    return ALIASES.get(text, text) in choices(keyword)
