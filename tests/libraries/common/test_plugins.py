"""A backend that another package adds through an entry point."""

import runpy
import sys
import warnings

import pytest

from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.common import plugins
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge, Kind
from neuri.stages.stage import Claim

BACKEND = """import torch


def compile(module, example_inputs):
    for node in module.graph.nodes:
        if node.target is torch.sin:
            node.target = torch.cos
        if node.target is torch.tan:
            raise NotImplementedError("tan")
        if node.target is torch.exp:
            raise KeyError("exp")
    module.recompile()
    return module
"""
ENTRIES = """[neuri.targets]
toy = toy_compiler.backend:compile
broken = toy_compiler.absent:compile
script = toy_compiler.backend:compile
"""


@pytest.fixture
def library(tmp_path, monkeypatch):
    for name, text in {
        "toy_compiler/__init__.py": "",
        "toy_compiler/backend.py": BACKEND,
        "toy_compiler-1.dist-info/METADATA": "Name: toy-compiler\nVersion: 1\n",
        "toy_compiler-1.dist-info/entry_points.txt": ENTRIES,
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    plugins._entries.cache_clear()
    with warnings.catch_warnings():
        yield TorchLibrary()
    plugins._entries.cache_clear()
    for name in ("toy_compiler", "toy_compiler.backend"):
        sys.modules.pop(name, None)


def calling(name):
    return Graph.parse(f"neuri-graph 1 torch\ninput x: float32[3]\ny = torch.{name}(x)")


def test_it_is_listed_and_watched_without_being_imported(library, tmp_path):
    assert tuple(library.targets)[-2:] == ("torch.broken", "torch.toy")
    assert tmp_path / "toy_compiler" in library.set_up_for(["torch.toy"], "cpu").python_folders()
    assert "toy_compiler" not in sys.modules


def test_its_faults_are_found_and_shown_by_a_script(library, tmp_path):
    judge, pipeline = (
        Judge(library, compile_cache()),
        library.targets["torch.toy"].pipeline("default"),
    )
    cases = [calling(name) for name in ("neg", "sin", "tan", "exp")]
    right, wrong, limit, raises = judge.judge("torch.toy", cases, pipeline=pipeline)
    assert (right.outcome, right.fell_back) == (Outcome.VALID, False)
    assert (wrong.kind, limit.outcome) == (Kind.VALUE, Outcome.UNSUPPORTED)
    assert (raises.fault, raises.origin) == (True, "toy_compiler.backend:compile")
    script = tmp_path / "repro.py"
    claim = Claim("title", pipeline, wrong.kind, wrong.place)
    script.write_text(library.reproducer(cases[1], claim))
    with pytest.raises(AssertionError, match="not close"):
        runpy.run_path(str(script), run_name="__main__")


def test_a_bad_entry_stops_only_those_who_use_it(library):
    library.set_up_for([], "cpu")
    with pytest.raises(UserError, match=r"torch\.script is taken by neuri and by toy-compiler"):
        library.set_up_for(["torch.script"], "cpu")
    with pytest.raises(UserError, match=r"toy-compiler adds torch\.broken .* does not load"):
        Judge(library, compile_cache()).warm_up("torch.broken")
