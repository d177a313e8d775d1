"""Follows what PyTorch leaves undefined, and rounding, through an eager run."""
