import runpy
import warnings

import pytest
import torch

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge
from neuri.stages.stage import Claim

LIBRARY = TorchLibrary()
EAGER = LIBRARY.targets["torch.eager"]


@pytest.fixture(scope="package")
def judge():
    judge = Judge(LIBRARY, compile_cache())
    yield judge
    judge.close()


@pytest.fixture
def related(judge, tmp_path):
    """Gives a relation's verdict on a graph's text. The script of a fault must show it too.

    The script runs in this process, so it meets any fault that a test plants with `monkeypatch`.
    """

    def verdict_on(relation, text):
        graph, pipeline = Graph.parse(f"neuri-graph 1 torch\n{text}"), EAGER.pipeline(relation)
        assert relation in judge.variants(EAGER.name, graph)
        [verdict] = judge.judge(EAGER.name, [graph], pipeline=pipeline)
        if verdict.fault:
            script = tmp_path / "repro.py"
            claim = Claim("planted", pipeline, verdict.kind, verdict.place)
            script.write_text(LIBRARY.reproducer(graph, claim))
            with pytest.raises(AssertionError):
                runpy.run_path(str(script), run_name="__main__")
        return verdict

    return verdict_on


@pytest.fixture
def short_script(tmp_path):
    """Gives a relation's short script for a graph's text, and whether that script fails."""

    def script_of(relation, text):
        graph, path = Graph.parse(f"neuri-graph 1 torch\n{text}"), tmp_path / "short.py"
        claim = Claim("planted", EAGER.pipeline(relation), "wrong-value", short=True, draws=False)
        path.write_text(script := LIBRARY.reproducer(graph, claim))
        try:
            runpy.run_path(str(path), run_name="__main__")
        except AssertionError:
            return script, True
        return script, False

    return script_of


@pytest.fixture
def plant():
    """Replaces the CPU kernel of an ATen operator until the test ends."""
    with torch.library._scoped_library("aten", "IMPL") as library, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield lambda name, kernel: library.impl(name, kernel, "CPU")
