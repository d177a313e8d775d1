"""A campaign: a coordinator that shares CPU time among lanes, and the loops that workers run.

The coordinator's side is `coordinator`, `session`, `lanes`, `crew` and `suspects`. What runs in
workers is in `search`. They speak in the types of `messages`, and count in a `ledger`.
"""
