"""Targets and their stages, in terms that belong to no library."""
