"""What `Backend.run` adds to the cost of a five-node graph, in CPU time.

python bench/eager_cost.py
"""

import itertools
import time
from collections.abc import Callable

from neuri.graph import Graph
from neuri.libraries.registry import library

GRAPH = """neuri-graph 1 torch
input x: float32[4, 6] grad = normal(seed={seed})
weight w: float32[6, 3] strides(1, 6) = uniform(-1.0, 1.0, seed=1)
a: float32[4, 3] = torch.matmul(x, w)
b: float32[4, 3] = torch.relu(a)
c: float32[3, 4] = torch.permute(b, [1, 0])
d: float32[1, 4] = torch.sum(c, [0], keepdim=True)
e: float32[1, 4] = torch.add(d, 2)
run {step}()
"""
RUNS = 4000


def microseconds(action: Callable[[], object]) -> float:
    """The best of five rounds."""
    rounds = []
    for _ in range(5):
        start = time.process_time()
        for _ in range(RUNS):
            action()
        rounds.append(time.process_time() - start)
    return min(rounds) / RUNS * 1e6


def main() -> None:
    backend = library("torch").load()
    import torch

    forward, backward = (Graph.parse(GRAPH.format(seed=0, step=s)) for s in ("forward", "backward"))
    texts = (GRAPH.format(seed=seed, step="forward") for seed in range(1, 5 * RUNS + 1))
    unseen = itertools.cycle([Graph.parse(text) for text in texts])
    x, w = map(backend.tensor, forward.program().sources)

    def by_hand() -> torch.Tensor:
        return torch.add(torch.sum(torch.permute(torch.relu(x @ w), [1, 0]), [0], keepdim=True), 2)

    for name, action in {
        "the five calls alone": by_hand,
        "run": lambda: backend.run(forward),
        "run, one source not cached": lambda: backend.run(next(unseen)),
        "the five calls and backward alone": lambda: by_hand().backward(torch.ones(1, 4)),
        "run with backward": lambda: backend.run(backward),
    }.items():
        print(f"{name:36}{microseconds(action):6.0f} us")


if __name__ == "__main__":
    main()
