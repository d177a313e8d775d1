"""What users put in a campaign folder stays, and so does what cannot be made again."""

import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from neuri.cluster import agent
from neuri.errors import UserError
from neuri.store import FindingRecord, State, Status, Store, SuspectRecord, suspects
from tests import fake_library as fake
from tests.coverage.sample import needs_traps

ID = "0123456789"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    with Store(tmp_path / "c", write=True) as store:
        (store.folder.findings / ID).mkdir(parents=True)
        (store.folder.findings / ID / "known.json").write_text("{}")
        store.findings.add(FindingRecord(ID, "title", "fake.eager", "crash", False, ""))
        store.commit(Status(findings=1))
    return tmp_path / "c"


@pytest.mark.parametrize("linked", [False, True])
def test_a_resume_deletes_only_our_own_unfinished_work(folder, tmp_path, linked):
    findings = folder / "findings"
    if linked:
        findings.symlink_to(findings.rename(tmp_path / "elsewhere"))
    (findings / ".git").mkdir()
    (findings / ".git" / "HEAD").write_text("mine")
    for name in (f"{ID}-filed", "abcdefabcd"):
        shutil.copytree(findings / ID, findings / name)
    before = contents(findings)
    shutil.copytree(findings / ID, findings / ".neuri-staging-x1" / ID)
    with Store(folder, write=True):
        assert contents(findings) == before


@pytest.mark.parametrize("size", [0, 1, 100, 5000])
@pytest.mark.parametrize("write", [False, True])
def test_a_truncated_database_is_refused_and_nothing_changes(folder, size, write):
    database = folder / "campaign.sqlite"
    database.write_bytes(database.read_bytes()[:size])
    before = contents(folder)
    with pytest.raises(UserError, match=r"damaged|malformed"):
        Store(folder, write=write)
    assert contents(folder) == before


def test_a_campaign_that_was_killed_as_it_began_starts(tmp_path):
    for name in ("lock", "campaign.sqlite"):
        (tmp_path / name).touch()
    with Store(tmp_path, write=True) as store:
        assert store.status() == Status()


def test_an_old_suspect_with_notes_keeps_its_folder(folder, monkeypatch):
    monkeypatch.setattr(suspects, "MOST_CLOSED", 0)
    with Store(folder, write=True) as store:
        for name in "ab":
            store.suspects.add(
                SuspectRecord(name, "fake.eager", fake.chain("neg(_)"), {}), "", False
            )
        noted = next(store.folder.suspects.iterdir())
        (noted / "notes.txt").write_text("mine")
        store.suspects.sweep()
        assert list(store.folder.suspects.iterdir()) == [noted] and len(contents(noted)) == 3


def test_a_node_clears_away_only_the_folders_of_dead_nodes(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("mine", "dead"):
        (tmp_path / f"neuri-node-{name}" / "out").mkdir(parents=True)
    (tmp_path / "neuri-node-dead" / "lock").touch()
    agent._remove_abandoned()
    assert [path.name for path in tmp_path.iterdir()] == ["neuri-node-mine"]


@needs_traps
@pytest.mark.slow
def test_a_fault_that_is_found_again_keeps_the_notes_on_it(campaign, seeds, tmp_path):
    (seeds / "good.graph").write_text(fake.chain("pad(_, -1)").text())
    (seeds / "other.graph").write_text(fake.chain("relu(_)").text())
    [finding] = campaign(runs=2)[1].findings
    home = Path(finding.reproducer).parent
    report = (home / "report.md").read_text()
    (home / "notes.txt").write_text("mine")
    (home / "report.md").write_text("my own words")
    shutil.copytree(home, home.with_name(f"{finding.id}-filed"))
    with Store(tmp_path / "out", write=True) as store:
        store.findings.add(replace(finding, state=State.FIXED, fixed_in="2.0"))
        store.suspects.outdate("fake.eager")
        store.commit(store.status())
    (home / "fixed.json").write_text("{}")

    status, _ = campaign(runs=2)
    assert (status.findings, status.fixed) == (1, 0)
    assert (home / "notes.txt").read_text() == "mine"
    assert (home / "earlier-1" / "report.md").read_text() == "my own words"
    assert (home / "report.md").read_text().splitlines()[0] == report.splitlines()[0]
    assert json.loads((home / "known.json").read_text())["id"] == finding.id

    # A kill after a finding's folder is written, and before it is listed, loses no finding.
    with Store(tmp_path / "out", write=True) as store:
        store._database.execute("DELETE FROM findings")
        store._database.execute("UPDATE suspects SET pending = 1")
        store.commit(store.status())
    assert campaign(runs=2)[0].findings == 1 and (home / "notes.txt").exists()
