"""CPU costs of process isolation, with torch imported. Run as `python bench/worker_costs.py`."""

import time

from neuri.process import Pool, Server, self_test


def load():
    import torch

    return torch


def nothing(torch, channel, item=None):
    pass


def mark_cases(torch, channel, count):
    case = bytes(1000)
    for _ in range(count):
        channel.begin(case, 1.0)
        channel.end()


def main():
    with Server(load) as server, Pool(server, 1) as pool:
        server.ready()

        def measure(name, count, work):
            start = server.total_cpu_seconds() + time.process_time()
            work(count)
            spent = server.total_cpu_seconds() + time.process_time() - start
            print(f"{name}: {1000 * spent / count:.4g} ms")

        measure("quick self-test", 1, lambda _: self_test(server))
        measure("Server.run", 50, lambda n: [server.run(nothing, seconds=5) for _ in range(n)])
        measure("Pool item", 5000, lambda n: list(pool.map(nothing, range(n), 5)))
        measure("begin and end, 1 kB", 500_000, lambda n: server.run(mark_cases, n, seconds=60))


if __name__ == "__main__":
    import worker_costs  # Workers find functions by module name, which must not be __main__.

    worker_costs.main()
