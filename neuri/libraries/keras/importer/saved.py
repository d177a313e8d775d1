"""Reads the architecture in a `.keras` or `.h5` file.

It is stricter than Keras's safe mode: the JSON is never handed to Keras, so nothing that it names
is imported, unpickled or called.
"""

import json
import zipfile
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.libraries.keras.importer.blueprint import (
    INPUT,
    PASS,
    Blueprint,
    LayerCall,
    Spec,
    Wire,
    explicit,
    wires_in,
)
from neuri.libraries.keras.importer.configs import dtype_of, is_custom, untagged

_LARGEST_CONFIG = 64 << 20  # InceptionResNetV2's has one megabyte.
_MODELS = ("Sequential", "Functional", "Model")


def read(path: Path) -> Blueprint:
    try:
        model = json.loads(_zipped_config(path) if path.suffix == ".keras" else _h5_config(path))
        if not _is_model(model):
            raise UserError(
                f"{path} holds a subclassed model, {model['class_name']}, whose layers only its "
                "code can join up. Import a Python file that builds it."
            )
        blueprint = Blueprint()
        blueprint.outputs = _Reader(blueprint).model(model, (), None)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or error}") from error
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, AttributeError) as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"{path} is damaged, or is no Keras model ({problem})") from error
    except RecursionError:
        raise UserError(f"{path} nests its models too deeply") from None
    return blueprint


def _zipped_config(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive, archive.open("config.json") as file:
        return file.read(_LARGEST_CONFIG)


def _h5_config(path: Path) -> str | bytes:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise UserError(f"{path} holds weights but no model. Save it with model.save(...).")
        text: str | bytes = file.attrs["model_config"]
        return text


def _is_model(saved: Mapping[str, Any]) -> bool:
    return saved["class_name"] in _MODELS and "layers" in saved["config"]


def _is_place(value: Any) -> bool:
    """Whether it is a layer's name, the number of its call and of its output, and maybe more."""
    return isinstance(value, list) and [type(each) for each in value[:3]] == [str, int, int]


def _places(value: Any) -> Iterator[list[Any]]:
    if _is_place(value):
        yield value
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _places(part)


class _Reader:
    def __init__(self, blueprint: Blueprint) -> None:
        self._calls = blueprint.calls

    def model(self, saved: Mapping[str, Any], scope: Hashable, given: Any) -> list[Wire]:
        """Adds one call of a model, on the tensors `given` if it is nested. Gives its outputs."""
        read = self._sequential if saved["class_name"] == "Sequential" else self._functional
        return read(saved["config"], scope, None if given is None else [*wires_in(given)])

    def _call(self, key: Hashable, saved: Mapping[str, Any], args: Any, kwargs: Any) -> None:
        config = saved["config"]
        name = str(saved.get("name") or config.get("name"))
        if _is_model(saved):
            self._calls[key] = LayerCall(name, PASS, args=tuple(self.model(saved, key, args)))
        else:
            kind = str(saved["class_name"])
            self._calls[key] = LayerCall(
                name, kind, config, args, explicit(kwargs), is_custom(saved)
            )

    def _input(self, key: Hashable, config: Mapping[str, Any], shape: Any = None) -> Wire:
        shape = config.get("batch_shape") or config.get("batch_input_shape") or shape
        if not shape:
            raise UserError("the model was saved before it was built, so no input has a shape")
        spec = Spec(dtype_of(config) or "float32", tuple(untagged(shape)))
        self._calls[key] = LayerCall(str(config.get("name")), INPUT, {"spec": spec})
        return Wire(key)

    def _sequential(self, config: Any, scope: Hashable, given: list[Wire] | None) -> list[Wire]:
        first = config["layers"][0]["config"]
        last = given or [self._input((scope, INPUT), first, config.get("build_input_shape"))]
        for place, saved in enumerate(config["layers"]):
            if saved["class_name"] != INPUT:
                built_for = saved.get("build_config", {}).get("input_shape")
                if isinstance(built_for, list) and len(last) == 1:
                    spec = Spec(dtype_of(saved["config"]) or "float32", tuple(built_for))
                    last = [Wire(last[0].call, last[0].index, spec)]
                self._call((scope, place), saved, (last if len(last) > 1 else last[0],), {})
                last = [Wire((scope, place))]
        return last

    def _functional(self, config: Any, scope: Hashable, given: list[Wire] | None) -> list[Wire]:
        layers = {saved["name"]: saved for saved in config["layers"]}
        # Some versions count building a nested model as its first call.
        first_calls: dict[str, int] = {}
        read = [config["output_layers"], *(saved["inbound_nodes"] for saved in layers.values())]
        for name, number, *_ in _places(read):
            if name in layers and _is_model(layers[name]):
                first_calls[name] = min(first_calls.get(name, 1), number)

        def wired(value: Any) -> Any:
            value = untagged(value)
            if isinstance(value, dict) and value.get("class_name") == "__keras_tensor__":
                stated = value["config"]
                name, number, index = untagged(stated["keras_history"])
                spec = Spec(stated["dtype"], tuple(untagged(stated["shape"])))
                return Wire((scope, name, number), index, spec)
            if _is_place(value):
                return Wire((scope, *value[:2]), value[2])
            if isinstance(value, dict):
                return {key: wired(each) for key, each in value.items()}
            return [wired(each) for each in value] if isinstance(value, list) else value

        for place, (name, *_) in enumerate(_places(config["input_layers"])):
            if given is None:
                self._input((scope, name, 0), layers[name]["config"])
            else:
                self._calls[scope, name, 0] = LayerCall(name, PASS, args=(given[place],))
        for name, saved in layers.items():
            for number, node in enumerate(saved["inbound_nodes"], first_calls.get(name, 0)):
                if isinstance(node, dict):
                    args, kwargs = wired(node["args"]), wired(node.get("kwargs", {}))
                else:  # Keras 2 lists the tensors of the first argument, each with the keywords.
                    places = [node] if _is_place(node) else node
                    args = wired(places if len(places) == 1 else [places])
                    kwargs = wired(places[0][3]) if len(places[0]) > 3 else {}
                self._call((scope, name, number), saved, tuple(args), kwargs)
        return [*wires_in(wired(config["output_layers"]))]
