"""`--set` wins over our own settings, while a stage runs and no longer."""

from contextlib import contextmanager

import pytest

from neuri.fuzz.aim.resolve import with_overrides
from neuri.graph import Graph
from neuri.libraries import registry
from neuri.oracle import Judge

torch = pytest.importorskip("torch")

_GRAPH = Graph.parse("neuri-graph 1 torch\ninput x: float32[4] = normal()\ny = torch.sin(x)")


def test_an_override_wins_over_a_shortcut(tmp_path):
    given = ["fallback_random=False", "dynamo.specialize_int=True"]
    [library] = with_overrides([registry.library("torch")], given)
    seen = set()

    @contextmanager
    def noting(_):
        seen.add((torch._inductor.config.fallback_random, torch._dynamo.config.specialize_int))
        yield

    pipeline = library.targets["torch.aot_eager"].pipeline("default")
    [verdict] = Judge(library, tmp_path).judge("torch.aot_eager", [_GRAPH], noting, pipeline)
    assert verdict.tested
    assert seen == {(False, True)}
    assert not torch._dynamo.config.specialize_int
