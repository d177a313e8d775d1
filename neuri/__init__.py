"""A coverage-guided fuzzer for deep-learning libraries.

The command line, the file formats and `neuri.api` are stable. Every other module is internal.
"""

__version__ = "0.1.0"
