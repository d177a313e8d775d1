import json
import os
import subprocess
import sys
from pathlib import Path

import neuri
from neuri.graph import read_graph

MODEL = """
import torch

class Model(torch.nn.Linear):
    def __init__(self):
        print("noise")
        super().__init__(20, int(open("width.txt").read()))

def example_inputs():
    return (torch.ones(2, 20),)
"""


def neuri_import(folder, *arguments):
    command = [sys.executable, "-m", "neuri", "import", *arguments]
    env = os.environ | {"PYTHONPATH": str(Path(neuri.__file__).parents[1])}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def test_writes_a_seed_and_its_arrays(tmp_path):
    (tmp_path / "net.py").write_text(MODEL)
    (tmp_path / "width.txt").write_text("10")
    done = neuri_import(tmp_path, "net.py", "-o", "seeds", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["graph"], report["nodes"], report["notes"]) == ("seeds/net.graph", 1, [])
    written = {str(path.relative_to(tmp_path)) for path in (tmp_path / "seeds").iterdir()}
    assert len(report["arrays"]) == 1 and written == {report["graph"], *report["arrays"]}
    assert read_graph(tmp_path / report["graph"]).apis == ["torch.nn.functional.linear"]


def test_a_failed_import_leaves_nothing(tmp_path):
    text = "import torch\nmodel = lambda x: x.numpy().dump\nexample_inputs = lambda: torch.rand(99)"
    (tmp_path / "net.py").write_text(text)
    done = neuri_import(tmp_path, "net.py", "-o", "seeds")
    assert done.returncode == 2 and "torch.Tensor.numpy" in done.stderr
    assert not any((tmp_path / "seeds").iterdir())


def test_a_missing_file(tmp_path):
    done = neuri_import(tmp_path, "net.py", "-o", "seeds")
    assert done.returncode == 2 and "net.py: no such file" in done.stderr


DEEP = """
import torch
from torch import nn

def Model():
    blocks = [(nn.Conv2d(n, n + 1, 3, padding=1), nn.ReLU()) for n in range(20, 40)]
    return nn.Sequential(*(layer for block in blocks for layer in block), nn.MaxPool2d(2))

def example_inputs():
    return (torch.randn(1, 20, 32, 32),)
"""


def test_a_large_model_becomes_a_small_seed_without_arrays(tmp_path):
    (tmp_path / "net.py").write_text(DEEP)
    done = neuri_import(tmp_path, "net.py", "-o", "seeds", "--json")
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    # Five shapes each of the convolution and of ReLU, and the pooling layer, need 11 at the least.
    assert report["model_nodes"] == 41 and 11 <= report["nodes"] <= 13
    assert report["diversity"]["pairs"] == {"covered": 3, "possible": 3}
    assert all(each["covered"] == each["possible"] for each in report["diversity"].values())
    assert [path.name for path in (tmp_path / "seeds").iterdir()] == ["net.graph"]
