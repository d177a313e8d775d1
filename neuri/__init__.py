"""A coverage-guided fuzzer for deep-learning libraries.

The command line and the file formats are the stable interface. Every module here is internal.
"""

__version__ = "0.1.0"
