"""Python model files. Reading one runs it, so only workers do."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from neuri.libraries.common import model_file
from neuri.libraries.common.recipes import SEED


class ModelFile(model_file.ModelFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, lambda: torch.default_generator.manual_seed(SEED))

    def model(self) -> Callable[..., Any]:
        """One that takes its inputs in order, even if the file gives them by keyword."""
        names = self.keywords
        return _ByKeyword(super().model(), names) if names else super().model()

    def by_keyword(self, inputs: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(inputs.values())

    @cached_property
    def keywords(self) -> tuple[str, ...]:
        with self.blamed("example_inputs()"):
            made = self._module.example_inputs()
        return tuple(made) if isinstance(made, Mapping) else ()


class _ByKeyword(torch.nn.Module):
    def __init__(self, model: Callable[..., Any], names: tuple[str, ...]) -> None:
        super().__init__()
        self.model, self._names = model, names
        self.training = getattr(model, "training", True)

    def forward(self, *inputs: Any) -> Any:
        return self.model(**{name: inputs[number] for number, name in enumerate(self._names)})
