"""`--device cuda`, as a user runs it."""

import json
import subprocess
import sys

import pytest

from neuri.libraries import registry
from tests.gpu.real import set_up_for_a_real_gpu


def neuri(*arguments):
    command = [sys.executable, "-m", "neuri", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize("command", ["mutate", "check", "reduce"])
def test_without_a_gpu_the_status_is_2(command, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    file = tmp_path / "case.graph"
    file.write_text("neuri-graph 1 torch\ninput x: float32[2]\ny = torch.neg(x)")
    out = [] if command == "check" else ["--out", tmp_path.with_name(f"{command}-out")]
    done = neuri(command, file, "--target", "torch.eager", "--device", "cuda", *out)
    assert done.returncode == 2
    assert "needs an NVIDIA GPU" in done.stderr


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "tf", "keras"])
def test_a_short_campaign_runs_on_the_gpu(name, tmp_path):
    library = registry.known_library(name)
    if library.version() is None:
        pytest.skip(f"{name} is not installed")
    target, out = set_up_for_a_real_gpu(library).eager, tmp_path / "out"
    done = neuri("mutate", "--target", target, "--device", "cuda", "--time", "90s", "--out", out)
    assert done.returncode == 0, done.stderr
    status = json.loads(neuri("status", out, "--json").stdout)
    assert status["valid"] > max(100, status["runs"] / 2)
    assert not (out / "bugs").exists()
