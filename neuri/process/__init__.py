"""Processes in which code may crash, hang or eat memory at the cost of one case.

A `Server` is a fresh interpreter that runs `setup(*args)` once and keeps the result, its *state*.
Workers are forks of it. Functions travel by pickle, so they must be at the top level of an
importable module (not `__main__`), and paths must be absolute: each process works in a scratch
folder. Nothing outlives the process that made the `Server`, which may itself be a worker.

    with Server(setup, *args, env={...}, limits=Limits()) as server:  # Returns at once.
        server.ready(timeout)               # The calls below wait for this themselves.
        server.call(f, *args)               # f(state, *args), in the server: later forks see it.
        server.run(f, *args, seconds=5)     # f(state, channel, *args) in a new fork, or a Death.

        with Pool(server, jobs) as pool:    # f(state, channel, item), in reused forks.
            for item, result_or_death in pool.map(f, items, seconds=5): ...

        workers = [server.spawn(f, *args)]  # f(state, channel, *args), long-lived.
        for worker in wait(workers, timeout):
            event = worker.receive()        # Messages, and at last one Done or Death.

In a worker, `channel.begin(case, seconds)` and `channel.end()` bracket each risky step, so that a
`Death` names its case; `channel.send`, `receive` and `pending` talk to the `Worker` handle.

`seconds` are CPU seconds, children included. Limits are enforced while the coordinator is in
`wait`, `receive`, `run` or `map`. One that waits in its own way (a `Worker` has a `fileno`) calls
`worker.poll()` every `POLL_SECONDS`.

A `UserError` that escapes from a function is raised again in the coordinator. A `MemoryError` in a
worker is a `Death`. Any other exception is our bug: `RemoteError`, with the remote traceback.

`self_test(server)` proves that this machine tells these ends apart.
"""

from neuri.process.channel import Channel
from neuri.process.death import Death, DeathKind, Frame
from neuri.process.handle import POLL_SECONDS, Done, Worker, wait
from neuri.process.limits import Limits
from neuri.process.link import RemoteError
from neuri.process.pool import Pool
from neuri.process.procfs import Usage
from neuri.process.selftest import self_test
from neuri.process.server import Server, ServerLost

__all__ = [
    "POLL_SECONDS",
    "Channel",
    "Death",
    "DeathKind",
    "Done",
    "Frame",
    "Limits",
    "Pool",
    "RemoteError",
    "Server",
    "ServerLost",
    "Usage",
    "Worker",
    "self_test",
    "wait",
]
