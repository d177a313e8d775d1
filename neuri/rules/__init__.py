"""Operator knowledge: finding and loading rule files."""
