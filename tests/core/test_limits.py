"""The limits that docs/graph-format.md states."""

import os

import pytest

from neuri.errors import UserError
from neuri.graph import MOST_BYTES, read_graph

START = "neuri-graph 1 torch\ninput x: float32[2]\n"


def _names(count, form):
    return ", ".join(form.format(number) for number in range(count))


@pytest.mark.parametrize(
    ("limit", "body", "message"),
    [
        (10_000, lambda n: "torch.neg(x)\n" * n, "a graph has at most 10000 nodes"),
        (100_000, lambda n: f"{_names(n - 1, 'y{}')} = torch.f(x)", "at most 100000 tensors"),
        (100, lambda n: "run forward()\n" * n, "a plan has at most 100 steps"),
        (1000, lambda n: f"torch.f({_names(n, 'k{}=1')})", "a call has at most 1000 keywords"),
        (64, lambda n: f"torch.f({'[' * (n - 1)}{']' * (n - 1)})", "nested too deeply"),
        (12, lambda n: f"input y: bool[{_names(n, '1')}]", "at most 12 extents"),
        (2**28, lambda n: f"input y: bool[{n}]", r"at most 2\^28 elements"),
        (MOST_BYTES, lambda n: "#" * (n - len(START)), "a graph file has at most 16 MiB"),
    ],
)
def test_a_limit_can_be_reached_and_not_passed(tmp_path, limit, body, message):
    path = tmp_path / "large.graph"
    path.write_text(START + body(limit))
    assert read_graph(path).library == "torch"
    path.write_text(START + body(limit + 1))
    with pytest.raises(UserError, match=rf"large\.graph.*{message}"):
        read_graph(path)


def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.graph")
    with pytest.raises(UserError, match="not a regular file"):
        read_graph(tmp_path / "pipe.graph")
