"""`neuri infer` and `neuri rules`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import neuri


def run(folder, *arguments):
    env = os.environ | {"PYTHONPATH": str(Path(neuri.__file__).parents[1])}
    command = [sys.executable, "-m", "neuri", *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.slow
def test_infers_from_a_script_and_a_graph_and_shows_the_result(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\nprint('noise')\ntorch.block_diag(torch.eye(2), torch.eye(3))\n"
    )
    (tmp_path / "mine.graph").write_text(
        "neuri-graph 1 torch\ninput x: float32[3]\ny = torch.diag(x)"
    )
    traces = ("--trace", "mine.py", "--trace", "mine.graph")
    done = run(tmp_path, "infer", "torch", "-o", "out", *traces, "--jobs", "1", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["entries"]["inferred"] >= 3
    assert "Inferring rules: 3 of 3" in done.stderr
    report = json.loads(run(tmp_path, "rules", "torch", "--from", "out", "--json").stdout)
    assert (report["operators"], report["operators_with_rules"]) == (3, 3)
    assert report["apis"] == report["apis_with_rules"] > 3 and report["on_records_alone"] == []
    shown = run(tmp_path, "rules", "torch", "block_diag", "--from", "out", "--all").stdout
    assert "rule torch.block_diag(x, y)" in shown and "record torch.block_diag(x, y)" in shown


def test_shows_a_shipped_rule_and_suggests_a_name(tmp_path):
    shown = run(tmp_path, "rules", "torch", "conv2d").stdout
    assert "family torch.nn.functional.conv2d(" in shown and "--all shows" in shown
    done = run(tmp_path, "rules", "torch", "conv2dd")
    assert done.returncode == 2 and "Did you mean conv2d?" in done.stderr


def test_rules_of_another_version_load_with_a_warning(tmp_path):
    (tmp_path / "old.rules").write_text('neuri-rules 1 torch "1.0"\n')
    done = run(tmp_path, "rules", "torch", "--from", "old.rules", "--json")
    assert json.loads(done.stdout)["apis"] == 0 and "from torch 1.0" in done.stderr


def test_bad_input_exits_with_2_and_names_it(tmp_path):
    (tmp_path / "cut.rules.xz").write_bytes(b"\xfd7zXZ")
    done = run(tmp_path, "rules", "torch", "--from", "cut.rules.xz")
    assert done.returncode == 2 and "cut.rules.xz is damaged" in done.stderr
    done = run(tmp_path, "infer", "torch", "-o", "out", "--trace", "absent.py")
    assert done.returncode == 2 and "absent.py" in done.stderr
