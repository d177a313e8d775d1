"""A campaign: a coordinator that shares CPU time among queues, and the loops that workers run.

The coordinator's side is `coordinator`, `session`, `queues`, `workers` and `suspects`. A worker
runs `fast_loop` or `judged_loop`, on graphs that a `proposer` draws from the `sources` that
`strategies` lists. The two sides exchange `messages`, and count in `stats`.
"""
