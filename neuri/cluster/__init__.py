"""One campaign on many machines.

Each machine runs a whole campaign of its own in a temporary folder (`agent`). The hub has the real
folder: once a second it takes each machine's changes, and passes on those that are new. So no
graph, verdict or trap waits for the network. Only `on_ray` and `local` know of Ray.
"""
