"""PyTorch. Importing this package does not import torch; `TorchLibrary.load` does."""

from neuri.libraries.torch.library import TorchLibrary

__all__ = ["TorchLibrary"]
