"""Builds programs of views and writes on whole numbers, which a compiler must get exactly right."""
