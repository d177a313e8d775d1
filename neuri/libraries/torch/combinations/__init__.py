"""Feedback that arcs cannot give: which operator met which dtype or layout, and the like.

A *combination* is a short text, such as `captured sum keepdim=True`. `hooks.py` notes what a
compile handled, and the other modules describe that once the compile is over.
"""
