"""Keras's stages, with the targets that end in them. `library.py` lists the targets.

No module here imports Keras at its top.
"""
