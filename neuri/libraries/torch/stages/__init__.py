"""PyTorch's stages, with the targets that end in them. `library.py` lists the targets.

`base.py` has the classes to derive from. No module here imports torch at its top.
"""
