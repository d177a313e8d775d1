"""From the configuration that Keras saves for a layer to a node, spelt as the rules spell it."""

import re
from collections.abc import Mapping
from typing import Any

from neuri.graph.program import Argument, DType, Layer, Name, Node
from neuri.libraries.common import dtypes
from neuri.libraries.keras.adapter import allowed, space, vocabulary
from neuri.libraries.keras.adapter.signatures import (
    PREFIX,
    WRAPPERS,
    Keywords,
    constructors,
    is_option,
)
from neuri.libraries.keras.importer.blueprint import LayerCall

_RENAMED_LAYERS = {"GroupedQueryAttention": "GroupQueryAttention"}
_KERAS_2_KEYWORDS = {("LeakyReLU", "negative_slope"): "alpha"}
_IRREGULAR = {"L1L2": "L1L2", "STFT": "stft", "OrthogonalInitializer": "orthogonal"}
_ARITHMETIC = {name: name.lower() for name in ("Add", "Subtract", "Multiply", "Divide")}
_ARITHMETIC["TrueDivide"] = "divide"
# Tensors that a call may name, and that a graph passes in this order.
_POSITIONAL = ("inputs", "sequences", "x", "query", "value", "key")


class LeftOut(Exception):
    """No node can stand for the call. The message says why."""


def is_custom(saved: Mapping[str, Any]) -> bool:
    """Whether a saved layer's class is not Keras's. One in an `.h5` file names no module."""
    module = saved.get("module", "keras.layers") or ""
    return not re.fullmatch(r"keras(\.src)?\.(layers|ops)(\..*)?", module)


def dtype_of(config: Mapping[str, Any]) -> str | None:
    """The dtype that a layer computes in."""
    policy = config.get("dtype")
    name = policy.get("config", {}).get("name") if isinstance(policy, dict) else policy
    name = str(name).removeprefix("mixed_")
    return name if name in dtypes.NAMES else None


def node_of(call: LayerCall, notes: list[str]) -> Node:
    """The call as a node, with the same tensors. Adds each setting that it drops to `notes`."""
    if call.custom:
        raise LeftOut("a custom layer")
    if not isinstance(call.config, Mapping):
        raise LeftOut("its configuration is damaged")
    node = _operator(call)
    if node is None:
        api = _api(call.kind)
        args = (*call.args, *(call.kwargs[key] for key in _POSITIONAL if key in call.kwargs))
        args = tuple([*each] if isinstance(each, tuple) else each for each in args)
        kwargs = {key: value for key, value in call.kwargs.items() if key not in _POSITIONAL}
        node = Node(api, args, kwargs, (), Layer((), _keywords(api, call.config, notes), {}))
    if problem := allowed.node_refusal(node):
        raise LeftOut(problem)
    return node


def _api(kind: str) -> str:
    api = PREFIX + _RENAMED_LAYERS.get(kind, kind)
    if api not in constructors():
        raise LeftOut("code, which is never run" if kind == "Lambda" else "not an allowed layer")
    return api


def _operator(call: LayerCall) -> Node | None:
    """The node for a call of `keras.ops`. Its arguments tell `Add` or `Reshape` from the layer."""
    kind, config, args = call.kind, call.config, call.args
    if kind in _ARITHMETIC and len(args) == 2:
        return Node(f"keras.ops.{_ARITHMETIC[kind]}", args, {}, ())
    if kind == "Cast" and (dtype := dtype_of(config)):
        return Node("keras.ops.cast", (*args, DType(dtype)), {}, ())
    for name, keyword in (("Reshape", "newshape"), ("Transpose", "axes")):
        if kind == name and keyword in config:
            return Node(f"keras.ops.{name.lower()}", (*args, _tupled(config[keyword])), {}, ())
    return None


def _keywords(api: str, config: Mapping[str, Any], notes: list[str]) -> Keywords:
    """The constructor's keywords in order. Defaults are left out, but for numbers in a rule."""
    keywords: Keywords = {}
    name = api.removeprefix(PREFIX)
    for key, parameter in space.layer_space()[api].parameters.items():
        saved = key if key in config else _KERAS_2_KEYWORDS.get((name, key), key)
        if saved not in config or key == "layer":
            continue
        value = _tupled(config[saved]) if parameter.values is None else _choice(config[saved])
        if key == "axis" and isinstance(value, tuple) and len(value) == 1:
            [value] = value
        elif key == "axes" and isinstance(value, int):
            value = (value, value)
        if parameter.values is not None and value not in (*vocabulary.choices(key), False, True):
            notes.append(f"{name} lost its {key}, which Keras does not know by name")
            value = None if parameter.default is ... else parameter.default
        stated = parameter.values is None and value is not None and not is_option(api, key)
        if stated or value != parameter.default:
            keywords[key] = value
    if api in WRAPPERS:
        inner = config.get("layer")
        if not isinstance(inner, dict) or is_custom(inner):
            raise LeftOut("it wraps a custom layer or a model")
        inner_api = _api(str(inner.get("class_name")))
        inner_keywords = _keywords(inner_api, inner.get("config", {}), notes)
        keywords = {"layer": Name(inner_api), **keywords, **inner_keywords}
    return keywords


def _choice(value: Any) -> Any:
    """An initialiser, regulariser or constraint goes by its name, with its default settings."""
    if isinstance(value, dict):
        kind = str(value.get("class_name"))
        value = _IRREGULAR.get(kind) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower()
    return vocabulary.ALIASES.get(value, value) if isinstance(value, str) else value


def untagged(value: Any) -> Any:
    """A saved tuple, `{"class_name": "__tuple__", ...}`, as a list. Other values stay the same."""
    if isinstance(value, dict) and value.get("class_name") == "__tuple__":
        return value.get("items", value.get("config", {}).get("value"))
    return value


def _tupled(value: Any) -> Argument:
    if isinstance(value := untagged(value), list | tuple):
        return tuple(map(_tupled, value))
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    raise LeftOut("one of its settings is no number")
