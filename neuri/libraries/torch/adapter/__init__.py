"""Runs a graph in PyTorch, and writes it as Python source."""
