"""The commands as users run them, on real PyTorch."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from neuri.errors import UserError
from neuri.graph import read_graph
from neuri.libraries import registry
from neuri.libraries.torch import TorchLibrary
from tests.coverage.sample import needs_traps

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
NEURI = [sys.executable, "-m", "neuri"]


def neuri(*arguments):
    command = [*NEURI, *map(str, arguments)]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=600)


def as_json(*arguments):
    result = neuri(*arguments, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """A campaign stopped by Ctrl-C: its folder, its last status while it ran, and its summary."""
    out = tmp_path_factory.mktemp("campaign")
    options = ["--target", "torch.eager", "--jobs", "1", "--seed", "1", "--json"]
    command = [*NEURI, "mutate", "--out", out, *options]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as process:
        try:
            shown = {"corpus": 0}
            while shown["corpus"] < 300:
                assert process.poll() is None
                time.sleep(4)  # Asking takes a second of CPU, and mapping may take a minute.
                shown = json.loads(neuri("status", out, "--json").stdout or '{"corpus": 0}')
            process.send_signal(signal.SIGINT)
            summary = json.loads(process.communicate(timeout=60)[0])
        finally:
            process.kill()
    assert process.returncode == 0
    return out, shown, summary


@needs_traps
def test_ctrl_c_loses_nothing(interrupted):
    out, shown, summary = interrupted
    assert shown["running"] and as_json("status", out) == summary
    for field in ("runs", "valid", "corpus", "sites", "findings", "cpu_seconds"):
        assert summary[field] >= shown[field]
    assert summary["sites"] > 20_000 and summary["bugs"] == 0
    assert len(list(out.glob("corpus/*/*.graph"))) == summary["corpus"]
    assert len(as_json("findings", out)) == summary["findings"]
    assert f"{summary['sites']:,} native sites" in neuri("status", out).stdout


@needs_traps
def test_exported_scripts_need_only_the_library(interrupted, tmp_path):
    out, _, summary = interrupted
    assert as_json("export", out, "-o", tmp_path)["scripts"] == summary["corpus"]
    driver = (
        "import pathlib, runpy, sys; sys.modules['neuri'] = None\n"
        "for path in sorted(pathlib.Path().glob('*.py'))[:200]:\n"
        "    runpy.run_path(str(path), run_name='__main__')"
    )
    result = subprocess.run([sys.executable, "-c", driver], cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


@needs_traps
def test_doctor_finds_this_machine_ready():
    report = as_json("doctor", "torch")
    assert report["ready"]
    assert {check["name"]: check["ok"] for check in report["checks"]}["torch coverage"]


def test_generate_writes_graphs(tmp_path):
    assert as_json("generate", "torch", "--count", 12, "--nodes", 3, "-o", tmp_path)["graphs"] == 12
    assert [len(read_graph(path)) for path in tmp_path.iterdir()] == [3] * 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mutate", "no-such-folder"], "no-such-folder does not exist"),
        (["mutate", "--target", "torch.inducter"], "Did you mean torch.inductor?"),
        (["mutate", "--time", "soon"], "not a duration"),
        (["status", "no-such-folder"], "is not a campaign"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    result = neuri(*arguments)
    assert result.returncode == 2 and message in result.stderr


def test_a_missing_framework_gets_the_install_command(monkeypatch):
    monkeypatch.setattr(TorchLibrary, "version", lambda _: None)
    with pytest.raises(UserError, match="pip install torch"):
        registry.expand_targets(["torch.eager"])
