"""Runs a graph in TensorFlow, and writes it as Python source."""
