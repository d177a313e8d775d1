"""What the ways of relations call. These modules import TensorFlow, and scripts carry their text.

A model takes tensors, and returns a tensor or a sequence of them.
"""
