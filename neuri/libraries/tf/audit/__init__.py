"""Follows what TensorFlow leaves undefined, and rounding, through an eager run."""
