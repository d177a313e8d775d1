"""A runtime: a consumer of an exported ONNX model. `OnnxStage` makes a stage of one."""

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from neuri.errors import UserError
from neuri.process.installed import package_files, package_folder
from neuri.stages.errors import COMMON_LIMITS, LIMIT_WORDS, ErrorTable
from neuri.stages.observation import Array, Failure
from neuri.stages.stage import Script, Stage

Outputs: TypeAlias = list[Array]

# The others cannot pass between NumPy and ONNX Runtime, which has few kernels for them anyway.
DTYPES = frozenset(
    {"bool", "float16", "float32", "float64"}
    | {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
)
# An exporter may import ONNX Runtime, whichever runtime is tested. Its switch in Python comes after
# the first report has been sent.
_NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
_MESSAGE_LENGTH = 400


@dataclass(frozen=True)
class Runtime:
    """As with a stage, its module imports neither the runtime nor NumPy at its top."""

    name: str  # Of its stage.
    # From a model's bytes and its input arrays, to its output arrays. Reproducers carry its text,
    # so it imports what it needs, and uses only other functions of its module.
    function: Callable[..., Sequence[Any]]
    packages: tuple[str, ...] = ()  # What must be installed. The first is the runtime's own.
    install_command: str = ""
    native_globs: tuple[str, ...] = ()  # The shared objects to watch, in the first package.
    errors: ErrorTable = field(default=ErrorTable(COMMON_LIMITS, LIMIT_WORDS))
    environment: Mapping[str, str] = field(default_factory=dict)  # Set before it is imported.
    keywords: Mapping[str, object] = field(default_factory=dict)  # Literals, for `function`.

    def load(self) -> None:
        """Imports the runtime. A fork server calls this too, so it must start no thread."""
        os.environ.update({**_NO_TELEMETRY, **self.environment})
        for package in self.packages[:1]:
            importlib.import_module(package)

    def run(self, model: bytes, inputs: Sequence[Array], expected: Outputs) -> Outputs | Failure:
        """`expected` is what the library itself computes, for a runtime that tries several ways."""
        self.load()
        try:
            return arrays_of(self.function(model, inputs, **self.keywords))
        except (UserError, MemoryError):
            raise
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Failure:
        """Findings are told apart by the start of the message, so the cause should come first."""
        text = f"{type(error).__name__}: {' '.join(str(error).split())}"
        return self.errors.classified(Failure(text[:_MESSAGE_LENGTH], self.name), text)

    def script(self, model: str, inputs: str) -> Script:
        """Sets `outputs`, from expressions for the model's bytes and for its input arrays."""
        keywords = "".join(f", {name}={value!r}" for name, value in self.keywords.items())
        variables = {**_NO_TELEMETRY, **self.environment}
        return Script(
            [f"outputs = {self.function.__name__}({model}, {inputs}{keywords})"],
            [
                "import os",
                *(f'os.environ["{name}"] = "{value}"' for name, value in variables.items()),
            ],
            [self.function.__module__],
        )


class OnnxStage(Stage):
    """Exports a model, and gives it to a runtime. Each library derives its exporter from it."""

    uses_gpu = False

    def __init__(self, runtime: Runtime) -> None:
        self.name = runtime.name
        self.runtime = runtime

    def missing(self) -> str | None:
        absent = [name for name in self.runtime.packages if not package_folder(name)]
        return (self.runtime.install_command or f"pip install {absent[0]}") if absent else None

    def packages(self) -> Sequence[str]:
        return self.runtime.packages

    def native_files(self) -> list[Path]:
        globs = self.runtime.native_globs
        return package_files(self.runtime.packages[0], *globs) if globs else []


def arrays_of(results: Sequence[object]) -> Outputs:
    """A sequence counts as its tensors, as a library's own list does."""
    import numpy as np

    groups = (each if isinstance(each, list) else [each] for each in results)
    return [np.asarray(each) for group in groups for each in group]
