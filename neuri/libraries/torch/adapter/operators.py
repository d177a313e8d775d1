"""Groups findings by cause: one name for all spellings of an operator."""

import re
from functools import cache

from neuri.libraries.torch.adapter import spellings

# Each line is an operator and its other names, or its mirror image, which shares its code.
_SYNONYMS = """
    abs absolute
    acos arccos
    acosh arccosh
    add sub subtract rsub
    argmax argmin
    asin arcsin
    asinh arcsinh
    atan arctan
    atan2 arctan2
    atanh arctanh
    batchnorm batchnormlegit batchnormwithupdate
    bitwiseand and
    bitwisenot invert
    bitwiseor or
    bitwisexor xor
    cast to type typeas float double half bfloat16 int long short char byte bool cfloat cdouble
    cat concat concatenate hstack vstack dstack rowstack columnstack stack
    clamp clip clampmin clampmax
    compare eq ne lt le gt ge greater greaterequal less lessequal notequal
    conv convolution lazyconv
    cummax cummin
    digamma psi
    div divide truediv truedivide
    dropout alphadropout featurealphadropout featuredropout
    floordivide floordiv
    full fulllike newfull ones oneslike newones zeros zeroslike newzeros scalartensor
    gridsample gridsampler
    inv inverse invex
    lgamma gammaln
    matmul mm bmm
    max min amax amin aminmax
    maximum minimum
    mul multiply
    nansum nanmean
    neg negative
    outer ger
    permute transpose t swapaxes swapdims movedim moveaxis mt
    remainder mod
    rnn gru lstm rnnrelu rnntanh
    shift lshift rshift bitwiseleftshift bitwiserightshift
    sigmoid expit
    tril triu
    trunc fix
    var std varmean stdmean
"""
_CANONICAL = {name: line.split()[0] for line in _SYNONYMS.splitlines() for name in line.split()}
_OPERATOR_METHOD = re.compile(
    r"__[ir]?(add|sub|mul|truediv|floordiv|div|mod|pow|matmul|and|or|xor|lshift|rshift)__"
)
_GROUPS = {
    "plumbing": """alias arange broadcastto cast cat chunk clone contiguous detach diagonal expand
        expandas flatten full getitem h identity mh narrow permute ravel reshape reshapeas select
        split squeeze unbind unflatten unsqueeze view viewas""",
    "write": "copy fill setitem zero",
    "arithmetic": """abs add compare cos div exp log maximum mean mul neg relu sigmoid sin sqrt
        square sum tanh where""",
}
_FAMILIES = {name: family for family, names in _GROUPS.items() for name in names.split()}
_COPYING = ("arange", "cast", "cat", "clone", "full")
AUGMENTED = re.compile(r"\.__i(?!nvert)\w+__$")
_SERIES = {
    "foreach": r"\._foreach_",
    "logical": r"\.logical_",
    "bitwise": r"\.bitwise_",
    "bitwise assignment": r"\.__i(and|or|xor|[lr]shift)__",
    "fft": r"\.fft[._]i?[rh]?fft[2n]?$",
}


def writes_in_place(api: str) -> bool:
    return bool(AUGMENTED.search(api)) or (api.endswith("_") and not api.endswith("__"))


def is_view(api: str) -> bool:
    return family(api) == "plumbing" and operator(api) not in _COPYING


def family(api: str) -> str | None:
    # Reduction keeps `x |= y` only if the fault is in that syntax, and not in the operator.
    group = "write" if AUGMENTED.search(api) else _FAMILIES.get(operator(api))
    return "write" if group == "arithmetic" and writes_in_place(api) else group


def series(api: str) -> str | None:
    name = next((name for name, pattern in _SERIES.items() if re.search(pattern, api)), None)
    return name and f"{name}{'_' * writes_in_place(api)}"


@cache
def operator(api: str) -> str:
    name = spellings.operator(api).rpartition(".")[2]
    if method := _OPERATOR_METHOD.fullmatch(name):
        name = method[1]
    name = re.sub(r"^_?(linalg|special|fft|native)_|_with_indices$", "", name)
    # `AvgPool2d` and `avg_pool3d` are both `avgpool`.
    name = re.sub(r"[123]d", "", name.lower().replace("_", "")).removesuffix("loss")
    return _CANONICAL.get(name, name)
