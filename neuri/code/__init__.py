"""A graph's code: Python in a closed grammar, which defines the class `Model` in place of nodes.

`grammar.py` says what code may hold, and `module.py` what a library needs to know to run it.
`generation.py` and `mutation.py` make programs from the templates in `subjects/`.
"""
