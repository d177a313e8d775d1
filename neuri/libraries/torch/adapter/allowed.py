"""What a graph may ask of PyTorch."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path

from neuri.code.words import Vocabulary
from neuri.graph.program import SCALAR, Argument, DType, Name, Node, Program, Ref, Source
from neuri.graph.uses import leaves
from neuri.libraries.common import dtypes
from neuri.libraries.common.allowed import api_refusal, program_refusal
from neuri.libraries.torch.adapter import custom, kinds, vocabulary
from neuri.process.watched import watched_files

PROPERTIES = frozenset(f"torch.Tensor.{name}" for name in ("T", "mT", "H", "mH", "real", "imag"))
CONSTANTS = frozenset(
    f"torch.{name}"
    for name in (
        *("contiguous_format", "channels_last", "channels_last_3d", "preserve_format"),
        *("strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc"),
        *("qint8", "quint8", "qint32", "quint4x2", "quint2x4"),
        *("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"),
    )
)
BUFFERS = ("running_mean", "running_var", "num_batches_tracked")

_STATE_KEY = re.compile(
    r"((self_attn|multihead_attn|out_proj|linear\d?|norm\d?|head|tail|encoder|decoder|layers)"
    r"(\.\d+){0,2}\.)*"
    r"((in_proj_|[qkv]_proj_)?weight|(in_proj_)?bias|bias_[kv]|"
    r"(weight|bias)_(ih|hh|hr)(_l\d+(_reverse)?)?|" + "|".join(BUFFERS) + ")",
    re.ASCII,
)
# A device can be given by position too, as in `x.to("cuda")`, so no string argument may name one.
_OTHER_DEVICE = re.compile(
    r"(cuda|hip|hpu|ipu|lazy|maia|meta|mkldnn|mps|mtia|ideep|opencl|opengl|fpga|privateuseone|ve|"
    r"vulkan|xla|xpu)(:\d+)?"
)
_CUSTOM_HINT = "; if it is a custom one, name its library with --watch"


def apis() -> dict[str, str]:
    """Each allowed API, with how it packs its results. `allowed.txt` explains the words."""
    return _apis(watched_files())


@cache
def _apis(watched: tuple[Path, ...]) -> dict[str, str]:
    lines = files("neuri.libraries.torch.data").joinpath("allowed.txt").read_text().splitlines()
    words = (line.partition(" ") for line in lines if line and not line.startswith("#"))
    return {api: packing for api, _, packing in words} | custom.operators(watched)


def is_layer(api: str) -> bool:
    return api.rpartition(".")[0] == "torch.nn"


def refusal(program: Program) -> str | None:
    """Why the program may not run."""
    checks = _source_refusal, node_refusal, kinds.mode_refusal
    return program_refusal(program, "torch", *checks, code_vocabulary)


@cache
def code_vocabulary() -> Vocabulary:
    return vocabulary.vocabulary(apis(), CONSTANTS, _device_refusal)


def _device_refusal(text: str) -> str | None:
    return "only the device cpu is allowed" if _OTHER_DEVICE.fullmatch(text) else None


def _source_refusal(source: Source) -> str | None:
    is_known = source.layout in (None, SCALAR) or source.layout in kinds.LAYOUTS
    return None if is_known else f"there is no layout {source.layout}"


def node_refusal(node: Node) -> str | None:
    api, layer = node.api, node.layer
    hint = _CUSTOM_HINT if api.startswith("torch.ops.") else ""
    if problem := api_refusal(node, apis(), is_layer(api), hint=hint):
        return problem
    if api in PROPERTIES and (len(node.args) != 1 or node.kwargs):
        return f"{api} takes one tensor"
    if api == "torch.Tensor.to" and len(node.args) > 1 and isinstance(node.args[1], int):
        return f"{api}: only the device cpu is allowed"
    problem = _arguments_refusal(node.args, node.kwargs) or custom.refusal(node)
    if layer is not None:
        problem = problem or _arguments_refusal(layer.args, layer.kwargs)
        problem = problem or _state_refusal(layer.state)
    return f"{api}: {problem}" if problem else None


def _arguments_refusal(args: tuple[Argument, ...], kwargs: dict[str, Argument]) -> str | None:
    if kwargs.get("device") not in (None, "cpu") or kwargs.get("pin_memory"):
        return "only the device cpu is allowed"
    for leaf in leaves((args, *kwargs.values())):
        if isinstance(leaf, Name) and leaf.path not in CONSTANTS:
            return f"{leaf.path} is not an allowed constant"
        if isinstance(leaf, DType) and leaf.name not in dtypes.NAMES:
            return f"there is no dtype {leaf.name}"
        if isinstance(leaf, str) and _OTHER_DEVICE.fullmatch(leaf):
            return "only the device cpu is allowed"
    return None


def _state_refusal(state: dict[str, Argument]) -> str | None:
    for key, value in state.items():
        if key == "training":
            if not isinstance(value, bool):
                return "training is True or False"
        elif not _STATE_KEY.fullmatch(key):
            return f"{key} is not a parameter or buffer of a layer"
        elif value is not None and not isinstance(value, Ref):
            return f"{key} must be bound to a tensor"
    return None
