"""A campaign ends with its best finding, and with commands that can be typed as they are."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from neuri.cli.app import app
from neuri.cluster import launch
from neuri.store import FindingRecord, State, Status, Store

# In the order in which they were found: the id, kind, whether it is valid, and the state.
_FOUND = [
    ("fixed", "wrong-value", True, State.FIXED),
    ("invalid", "wrong-value", False, State.OPEN),
    ("crash", "crash", True, State.OPEN),
    ("later", "wrong-shape", True, State.OPEN),
    ("best", "wrong-value", True, State.OPEN),
]


@pytest.fixture
def neuri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status = Status(findings=4, fixed=1, pending=1)
    with Store(Path("my out"), write=True) as store:
        for id, kind, valid, state in _FOUND:
            store.findings.add(
                FindingRecord(id, "a title", "fake.eager", kind, valid, "", 1, state)
            )
        store.commit(status)
    monkeypatch.setattr(launch, "launch", lambda *_: status)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_findings_are_listed_best_first(neuri):
    listed = [each["id"] for each in json.loads(neuri("findings", "my out", "--json"))]
    assert listed == ["best", "later", "crash", "invalid", "fixed"]


def test_a_campaign_ends_with_the_best_finding_and_what_to_type(neuri, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PYTHONPATH", "my build")
    ending = neuri("mutate", "--out", "my out").partition("The best findings:\n")[2]
    assert ending.startswith("best  a title\n  high rank: silently wrong values")
    steps = dict(line.split(":  ", 1) for line in ending.splitlines() if ":  " in line)
    python = sys.executable
    script = "my out/findings/best/repro.py"
    assert shlex.split(steps["See it fail"]) == ["PYTHONPATH=my build", python, script]
    assert shlex.split(steps["Finish the suspects"]) == [python, "-m", "neuri", "triage", "my out"]
