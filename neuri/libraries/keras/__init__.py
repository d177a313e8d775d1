"""Keras 3. Importing this package does not import keras; `KerasLibrary.load` does."""

from neuri.libraries.keras.library import KerasLibrary

__all__ = ["KerasLibrary"]
