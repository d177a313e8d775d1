"""The sources of graphs, one to a file. `base` has their protocol, and `catalogue` the rules.

To add one, subclass `Source` in a new file, and give it a line in `neuri/fuzz/strategies.py`.
"""
