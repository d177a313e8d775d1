"""The names under which PyTorch offers one operator."""

from collections import defaultdict
from functools import cache

from neuri.libraries.common.tracing import Spelling
from neuri.libraries.torch.adapter import allowed

_F = "nn.functional."
_SAME_IN_SPECIAL = (
    "i0 log1p softmax round sinc exp2 expm1 xlogy logsumexp digamma erf erfc erfinv log_softmax "
    "logit polygamma"
)
_SAME_IN_FUNCTIONAL = (
    "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d group_norm layer_norm "
    "rms_norm relu selu celu threshold hardshrink prelu pixel_shuffle pixel_unshuffle pdist "
    "channel_shuffle cosine_similarity pairwise_distance bilinear avg_pool1d adaptive_avg_pool1d "
    "max_pool1d max_pool2d max_pool3d conv_tbc"
)
# Each function, without `torch.`, and the names that take the same arguments.
_ALIASES = {
    "abs": "absolute Tensor.__abs__",
    **{f"a{name}": f"arc{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh", "tan2")},
    "add": "Tensor.__add__ Tensor.__iadd__",
    "sub": "subtract Tensor.__sub__ Tensor.__isub__",
    "mul": "multiply Tensor.__mul__ Tensor.__imul__",
    "div": "divide Tensor.__truediv__ Tensor.__itruediv__",
    "floor_divide": "Tensor.__floordiv__ Tensor.__ifloordiv__",
    "remainder": "Tensor.__mod__ Tensor.__imod__",
    "pow": "Tensor.__pow__ Tensor.__ipow__",
    "bitwise_and": "Tensor.__and__ Tensor.__iand__",
    "bitwise_or": "Tensor.__or__ Tensor.__ior__",
    "bitwise_xor": "Tensor.__xor__ Tensor.__ixor__",
    "bitwise_not": "Tensor.__invert__",
    "bitwise_left_shift": "Tensor.__lshift__ Tensor.__ilshift__",
    "bitwise_right_shift": "Tensor.__rshift__ Tensor.__irshift__",
    "eq": "Tensor.__eq__",
    "ne": "not_equal Tensor.__ne__",
    "ge": "greater_equal Tensor.__ge__",
    "gt": "greater Tensor.__gt__",
    "le": "less_equal Tensor.__le__",
    "lt": "less Tensor.__lt__",
    "neg": "negative Tensor.__neg__",
    "positive": "Tensor.__pos__",
    "matmul": "linalg.matmul Tensor.__matmul__",
    "clamp": "clip",
    "trunc": "fix",
    "outer": "ger",
    "cat": "concat concatenate",
    "vstack": "row_stack",
    "movedim": "moveaxis",
    "transpose": "swapdims swapaxes",
    "trapezoid": "trapz",
    "Tensor.mH": "adjoint",
    "matrix_exp": "linalg.matrix_exp",
    "linalg.det": "det",
    "linalg.inv": "inverse",
    "linalg.slogdet": "slogdet",
    "linalg.matrix_power": "matrix_power",
    "linalg.householder_product": "orgqr",
    "igamma": "special.gammainc",
    "igammac": "special.gammaincc",
    "lgamma": "special.gammaln",
    "mvlgamma": "special.multigammaln",
    "sigmoid": f"special.expit {_F}sigmoid",
    "tanh": f"{_F}tanh",
    "digamma": "special.psi",
    "softmax": f"{_F}softmax",
    "log_softmax": f"{_F}log_softmax",
}
# These functions take other arguments than the methods of the same name.
_UNLIKE_ITS_METHOD = ("torch.where", "torch.polygamma", "torch.normal", "torch.unfold")


def _is_in_place(api: str) -> bool:
    name = api.rpartition(".")[2]
    if name.endswith("__"):
        return name.startswith("__i") and name != "__invert__"
    return name.endswith("_")


@cache
def _operators() -> dict[str, str]:
    """The operator that each alias, method or in-place form stands for."""
    apis = allowed.apis()
    owner = {
        f"torch.{alias}": f"torch.{name}"
        for name, aliases in _ALIASES.items()
        for alias in aliases.split()
    }
    owner |= {f"torch.special.{name}": f"torch.{name}" for name in _SAME_IN_SPECIAL.split()}
    owner |= {f"torch.{name}": f"torch.{_F}{name}" for name in _SAME_IN_FUNCTIONAL.split()}
    for api in apis:
        plain = api[:-1] if _is_in_place(api) and not api.endswith("__") else api
        function = plain.replace("torch.Tensor.", "torch.")
        found = next((name for name in (function, plain) if name in apis), api)
        owner.setdefault(api, owner.get(found, found))
    return {api: operator for api, operator in owner.items() if api != operator and api in apis}


@cache
def _other_names() -> dict[str, list[str]]:
    names = defaultdict(list)
    for api, function in _operators().items():
        names[function].append(api)
    return names


def operator(api: str) -> str:
    return _operators().get(api, api)


def spellings(api: str) -> list[Spelling]:
    names = _other_names().get(api, [])
    if api in _UNLIKE_ITS_METHOD:
        names = [name for name in names if not name.startswith("torch.Tensor.")]
    if api == "torch.detach":  # `detach_` refuses any view, which no trait can say.
        names = [name for name in names if not _is_in_place(name)]
    found = [Spelling(name, "in_place" if _is_in_place(name) else "same") for name in names]
    takes_out = not api.startswith(("torch.Tensor.", "torch.nn.")) and not _is_in_place(api)
    return [*found, Spelling(api, "out")] if takes_out else found
