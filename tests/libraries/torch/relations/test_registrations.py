"""Operators that a watched Python module defines."""

import json
import subprocess
import sys

import pytest

MODULE = """import torch

@torch.library.custom_op("mine::rows", mutates_args=())
def rows(x: torch.Tensor, keep: bool) -> torch.Tensor:
    return x.sum(-1, keepdim=keep)

rows.register_fake(lambda x, keep: x.new_empty(x.shape[:-1]))

@torch.library.custom_op("mine::clip", mutates_args=())
def clip(x: torch.Tensor, in_place: bool) -> torch.Tensor:
    return x.clamp_(max=0).clone() if in_place else x.clamp(max=0)
"""
JUDGE = """import json, pathlib, sys
from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph
from neuri.libraries.torch import TorchLibrary
from neuri.oracle import Judge
from neuri.process.watched import watching
from neuri.stages.stage import Claim

def graph(call):
    return Graph.parse(f"neuri-graph 1 torch\\ninput x: float32[3, 4]\\ny = torch.ops.mine.{call}")

library = TorchLibrary()
said = {"unwatched": library.refusal(graph("rows(x, True)"))}
with watching([pathlib.Path("package/ops.py")]):
    judge = Judge(library, compile_cache())
    pipeline = library.targets["torch.eager"].pipeline("opcheck")
    for call in "rows(x, False)", "rows(x, True)", "clip(x, False)", "clip(x, True)":
        [verdict] = judge.judge("torch.eager", [graph(call)], pipeline=pipeline)
        said[call] = verdict.message if verdict.fault else verdict.tested
    script = library.reproducer(graph(call), Claim("title", pipeline, verdict.kind))
    pathlib.Path("repro.py").write_text(script)
    runs = map(judge.executor.backend.run, library.sample_calls("torch.ops.mine.rows"))
    said["samples"] = sum(each.outcome == "valid" for each in runs)
print(json.dumps(said))
"""


@pytest.mark.slow
def test_opcheck_finds_a_wrong_fake_kernel_and_an_undeclared_write(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").touch()
    (tmp_path / "package" / "ops.py").write_text(MODULE)
    said = json.loads(subprocess.check_output([sys.executable, "-c", JUDGE], cwd=tmp_path))
    assert "name its library with --watch" in said["unwatched"] and said["samples"]
    assert said["rows(x, False)"] is said["clip(x, False)"] is True
    assert "mine.rows.default fails opcheck's test_faketensor" in said["rows(x, True)"]
    assert "mine.clip.default fails opcheck's test_schema" in said["clip(x, True)"]
    done = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert done.returncode == 1 and "test_schema" in done.stderr
