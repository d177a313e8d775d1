"""Runs a graph in Keras, and writes it as Python source."""
