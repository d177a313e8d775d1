"""Consumers of an exported model."""
