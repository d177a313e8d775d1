"""Measures coverage, and compares testers by it."""
