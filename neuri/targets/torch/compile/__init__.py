"""PyTorch's targets, and the runs that the oracle needs. Importing this does not import torch."""

from neuri.targets.torch.compile.testbed import TorchTestbed

__all__ = ["TorchTestbed"]
