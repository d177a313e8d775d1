"""The morning's work: ranks, filters, marks, other builds, and summaries for CI."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from neuri.cli.app import app
from neuri.cluster import launch
from neuri.errors import UserError
from neuri.store import FindingRecord, State, Status, Store, TargetStatus
from neuri.store.notes import Notes

OUT = Path("out")
STATUS = Status(
    findings=7,
    libraries={"torch": "99.0"},
    targets={name: TargetStatus() for name in ("torch.eager", "torch.inductor", "torch.script")},
)
FAILS = "assert 1 == 2"
# The id, target, kind, the graph's input and operator, and the script.
EARLIER = [
    ("e1", "torch.eager", "crash", "float32[0]", "relu", "import os; os.abort()"),
    ("e2", "torch.eager", "crash", "float32[0]", "erfinv", "raise RuntimeError('is empty')"),
    ("d1", "torch.script", "wrong-value", "float32[3]", "relu", "import absent_module"),
    ("c1", "torch.inductor", "exception", "float32[3]", "relu", "raise KeyError('some other')"),
    ("b1", "torch.inductor", "wrong-value", "complex64[3]", "erfinv", "pass"),
    ("f1", "torch.inductor", "wrong-dtype", "float32[3]", "relu", "pass"),
]
LATEST = ("a1", "torch.inductor", "wrong-value", "float32[3]", "relu", FAILS)
TITLE = "<b>a | [title](http://x) \x1b[31m"


def add(store, id, target, kind, source, api, script):
    folder = store.folder.findings / id
    folder.mkdir(parents=True)
    (folder / "repro.py").write_text(script)
    (folder / "report.md").write_text(f"# Report of {id}\n")
    (folder / "known.json").write_text('{"signature": "torch exception: KeyError: lost buffer N"}')
    graph = f"neuri-graph 1 torch\ninput x: {source}\ny = torch.{api}(x)"
    (folder / "reduced.graph").write_text(graph)
    store.findings.add(FindingRecord(id, TITLE, target, kind, True, ""))


@pytest.fixture
def neuri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store(OUT, write=True) as store:
        for each in EARLIER:
            add(store, *each)
        store.begin_run()
        add(store, *LATEST)
        store.findings.add(replace(store.findings.all()[5], state=State.FIXED, fixed_in="99.0"))
        store.commit(STATUS)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


def listed(neuri, *options):
    found = json.loads(neuri("findings", "out", "--json", *options).stdout)
    return {each["id"]: each for each in found}


def test_ordinary_silent_faults_come_first_and_each_rank_has_its_reasons(neuri):
    found = listed(neuri)
    assert list(found) == ["a1", "c1", "b1", "d1", "e1", "e2", "f1"]
    assert [found[id]["rank"] for id in ("a1", "b1", "e2")] == ["high", "medium", "low"]
    assert found["b1"]["reasons"][1:] == ["few models use erfinv", "it needs complex64"]
    assert "and 1 more crashes of torch.eager on empty tensors" in neuri("findings", "out").stdout


def test_filters(neuri):
    assert list(listed(neuri, "--new")) == ["a1"]
    assert list(listed(neuri, "--rank", "high")) == ["a1", "f1"]
    assert list(listed(neuri, "--target", "torch.inductor", "--kind", "exception")) == ["c1"]
    with pytest.raises(UserError, match=r"no kind wrong_value here; choose from wrong-value"):
        neuri("findings", "out", "--kind", "wrong_value")


def test_one_finding_is_shown_in_full_by_the_start_of_its_id(neuri):
    assert "# Report of a1" in neuri("findings", "out", "A").stdout
    with pytest.raises(UserError, match="e could be e1 or e2"):
        neuri("findings", "out", "e")


def test_a_marked_finding_is_no_longer_open(neuri, monkeypatch):
    monkeypatch.setattr(launch, "launch", lambda *_: STATUS)
    with Store(OUT, write=True):  # As if the campaign were running.
        neuri("mark", "out", "a1", "filed", "--url", "https://example.org/1")
    found = listed(neuri)
    assert (found["a1"]["state"], found["a1"]["url"]) == ("filed", "https://example.org/1")
    assert next(iter(found)) == "c1"
    for id in "b1", "c1", "d1", "e1", "e2":
        neuri("mark", "out", id, "invalid")
    assert neuri("mutate", "--out", "out", "--fail-on-finding").exit_code == 0
    neuri("mark", "out", "a1", "open")
    assert neuri("mutate", "--out", "out", "--fail-on-finding").exit_code == 1


def test_recheck_tells_the_same_failure_from_another_and_finds_regressions(neuri):
    rows = json.loads(neuri("recheck", "out", "--python", sys.executable, "--json").stdout)
    answers = {"a1": True, "e1": True, "b1": False, "e2": False, "f1": False}
    assert {row["id"]: row["has_it"] for row in rows} == answers | {"c1": None, "d1": None}
    found = listed(neuri)
    assert "a regression" in found["b1"]["reasons"] and "a regression" not in found["a1"]["reasons"]
    with pytest.raises(UserError, match="cannot run"):
        neuri("recheck", "out", "--python", "absent/python")


def test_a_finding_that_the_newest_build_lacks_ranks_low(neuri):
    folder = OUT / "findings" / "a1"
    for builds, rank in ({"99.1": False}, "low"), ({"99.1": False, "99.2": True}, "high"):
        Notes(builds=builds).write(folder)
        found = listed(neuri)["a1"]
        assert found["rank"] == rank
        assert ("99.1 no longer has it" in found["reasons"]) == (rank == "low")


def test_summaries_say_what_changed_and_keep_titles_as_text(neuri):
    for _ in range(2):
        neuri("findings", "out", "--junit", "j.xml", "--markdown", "s.md")
    suite = ElementTree.parse("j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("10", "6")
    assert suite.find("testcase/failure").text == FAILS
    summary = Path("s.md").read_text()
    assert summary.startswith("## neuri: 1 new, 1 fixed, 5 still open")
    assert not any(each in summary for each in ("<b>", "[title]", "http://", "\x1b"))
    Path("mine.md").write_text("notes")
    with pytest.raises(UserError, match="left alone"):
        neuri("findings", "out", "--markdown", "mine.md")
