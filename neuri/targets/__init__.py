"""The libraries under test."""
