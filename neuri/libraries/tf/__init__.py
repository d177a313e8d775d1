"""TensorFlow. Importing this package does not import it; `TensorFlowLibrary.load` does."""

from neuri.libraries.tf.library import TensorFlowLibrary

__all__ = ["TensorFlowLibrary"]
