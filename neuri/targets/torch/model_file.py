"""Python model files. Reading one runs it, so only workers do."""

from pathlib import Path

import torch

from neuri.targets.common import model_file
from neuri.targets.common.recipes import SEED


class ModelFile(model_file.ModelFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, lambda: torch.default_generator.manual_seed(SEED))
