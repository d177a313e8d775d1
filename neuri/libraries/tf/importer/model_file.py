"""Reads a Python model file or a SavedModel, and imports it as a graph that computes the same."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.libraries.common import values
from neuri.libraries.common.execution import EagerBackend
from neuri.libraries.common.model_file import ModelFile
from neuri.libraries.common.recipes import SEED
from neuri.libraries.common.recording import import_recorded
from neuri.libraries.tf.adapter import calls
from neuri.libraries.tf.importer import record

_OPEN_EXTENT = 8  # For an extent that a signature leaves open. An open batch axis gets 1.
_SAVED_MODEL = "saved_model.pb"


def reseed() -> None:
    tf.random.set_seed(SEED)
    np.random.seed(SEED)


class SavedModel:
    """A SavedModel's serving signature, with made-up inputs. It is used as a `ModelFile` is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._loaded = tf.saved_model.load(str(path))  # It owns the variables.
        except Exception as error:
            raise UserError(f"{path} is not a SavedModel that loads: {error}") from error
        signatures = dict(self._loaded.signatures)
        if not signatures:
            raise UserError(
                f"{path} has no signature. Save it with signatures=, or use a model file."
            )
        self._function = signatures.get("serving_default") or signatures[min(signatures)]
        self._specs = dict(sorted(self._function.structured_input_signature[1].items()))

    def model(self) -> Callable[..., Any]:
        return lambda *inputs: self._function(**dict(zip(self._specs, inputs, strict=True)))

    def inputs(self) -> tuple[Any, ...]:
        return tuple(self._input(seed, spec) for seed, spec in enumerate(self._specs.values()))

    def _input(self, seed: int, spec: Any) -> Any:
        if spec.shape.rank is None or spec.dtype not in calls.DTYPE_NAMES:
            raise UserError(f"{self.path}: neuri cannot make up {spec}. Give it in a model file.")
        shape = [n if n is not None else _OPEN_EXTENT if i else 1 for i, n in enumerate(spec.shape)]
        if spec.dtype.is_integer:  # It may be an index, so it gets 0s and 1s.
            return tf.constant(values.integers(shape, spec.dtype.name, 0, 2, seed))
        return tf.constant(values.normal(shape, spec.dtype.name, seed))

    @contextmanager
    def blamed(self, action: str) -> Iterator[None]:
        try:
            yield
        except tf.errors.OpError as error:
            raise UserError(
                f"{self.path}: {action} refused made-up inputs. Give real ones in a model file. "
                f"It raised {type(error).__name__}: {error.message.strip().splitlines()[-1]}"
            ) from error


def load(path: Path) -> ModelFile | SavedModel:
    if path.name == _SAVED_MODEL:
        return SavedModel(path.parent)
    return SavedModel(path) if path.is_dir() else ModelFile(path, reseed)


def import_model(backend: EagerBackend, path: Path, folder: Path) -> tuple[Graph, list[str]]:
    graph, notes, agrees = import_recorded(backend, load(path), folder, record, calls.array_of)
    if not agrees:  # Grappler or XLA compiled the model's functions, and the graph ran op by op.
        notes.append("its results differ from the model's. Try `neuri check` on it.")
    return graph, notes
