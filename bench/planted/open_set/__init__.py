"""The faults that anyone may read. Each is followed by its witness."""
