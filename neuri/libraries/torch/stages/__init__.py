"""PyTorch's targets, and the runs that the oracle needs."""
