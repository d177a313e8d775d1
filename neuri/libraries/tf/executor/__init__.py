"""Loads cases, runs them and observes the results. These modules import TensorFlow."""
