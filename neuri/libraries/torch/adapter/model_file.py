"""Python model files. Reading one runs it, so only workers do."""

from pathlib import Path

import torch

from neuri.libraries.common import model_file
from neuri.libraries.common.recipes import SEED


class ModelFile(model_file.ModelFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, lambda: torch.default_generator.manual_seed(SEED))
