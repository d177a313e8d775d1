"""Python model files. Reading one runs it, so only workers do."""

import importlib.util
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from itertools import count
from pathlib import Path
from typing import Any

from neuri.errors import UserError
from neuri.libraries.common.recipes import SEED

_numbers = count()


class ModelFile:
    """A file with `example_inputs()`, and `class Model` or `def model`."""

    def __init__(self, path: Path, reseed: Callable[[], object]) -> None:
        """`reseed` puts the library's generator back to the fixed seed."""
        self.path = path
        self._reseed = reseed
        if not path.is_file():
            raise UserError(f"{path}: no such file")
        self._run()

    def run_again(self) -> None:
        """Starts from new globals, as a new interpreter would. What the file imports is kept."""
        del sys.modules[self._module.__name__]
        self._run()

    def _run(self) -> None:
        path = self.path
        # A graph's modules are numbered apart, and are unloaded by name.
        loader = SourceFileLoader(f"neuri_model_of_file_{next(_numbers)}", str(path))
        spec = importlib.util.spec_from_loader(loader.name, loader)
        assert spec is not None
        # Compilers and dataclasses look a function's module up by its name.
        self._module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))  # As for a script, its neighbours can be imported.
        with self.blamed("running the file"), other_generators_seeded():
            exec(compile(path.read_bytes(), str(path), "exec"), vars(self._module))
        if not callable(getattr(self._module, "example_inputs", None)):
            raise UserError(f"{path}: a model file must define example_inputs()")
        if not any(callable(getattr(self._module, name, None)) for name in ("Model", "model")):
            raise UserError(f"{path}: a model file must define class Model or def model(...)")

    @property
    def names(self) -> Mapping[str, Any]:
        """The file's globals."""
        return vars(self._module)

    def model(self) -> Callable[..., Any]:
        """A new `Model()` from the fixed seed, or the file's `model`."""
        module = self._module
        with self.blamed("Model()"):
            made: Callable[..., Any] = module.Model() if hasattr(module, "Model") else module.model
        return made

    def inputs(self) -> tuple[Any, ...]:
        """The model's arguments, made anew from the fixed seed."""
        with self.blamed("example_inputs()"):
            made = self._module.example_inputs()
        if isinstance(made, Mapping):
            return self.by_keyword(made)
        return tuple(made) if isinstance(made, tuple | list) else (made,)

    def by_keyword(self, inputs: Mapping[str, Any]) -> tuple[Any, ...]:
        """The inputs for a model that takes them in order, where the library can make one."""
        raise UserError(f"{self.path}: example_inputs() must return a tuple, not a dict")

    @contextmanager
    def blamed(self, action: str) -> Iterator[None]:
        """Reseeds before the user's code runs, and turns that code's errors into UserErrors."""
        self._reseed()
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            place = f"{self.path}:{lines[-1]}" if lines else str(self.path)
            raise UserError(f"{place}: {action} raised {type(error).__name__}: {error}") from error


@contextmanager
def other_generators_seeded() -> Iterator[None]:
    """So that the file's globals are the same each time that it is run."""
    import numpy as np  # Not before the library has limited its threads.

    of_python, of_numpy = random.getstate(), np.random.get_state()
    random.seed(SEED)
    np.random.seed(SEED)
    try:
        yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
