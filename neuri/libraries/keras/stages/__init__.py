"""Runs one Keras model on several backends, compiled or not, and notes each step of it."""
