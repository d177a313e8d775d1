import shutil
import sqlite3

import numpy as np
import pytest

from neuri.errors import UserError
from neuri.store import Entry, FindingRecord, Status, Store, Tally, TargetStatus
from tests.fake_library import chain

ENTRY = Entry("fake.eager", chain("neg(_)"), "seed a/b.graph > insert", 0.5)
SITES = np.array([3, 2**32 - 1], np.uint32)


def test_a_moved_folder_holds_what_was_committed_and_nothing_later(tmp_path):
    status = Status(
        findings=1, targets={"fake.eager": TargetStatus(origins={"seed": Tally(valid=1)})}
    )
    with Store(tmp_path / "a", write=True) as store:
        store.entries.add(ENTRY, SITES)
        path = store.folder.findings / "f" / "repro.py"
        store.findings.add(FindingRecord("f", "title", "fake.eager", "crash", False, str(path)))
        store.findings.count_duplicate("f")
        store.commit(status)
        store.entries.add(ENTRY._replace(graph=chain("abs(_)")), SITES)
    shutil.move(tmp_path / "a", tmp_path / "b")
    with Store(tmp_path / "b") as store:
        [(entry, sites, _)], [finding] = (
            store.entries.of("fake.eager", pytest.fail),
            store.findings.all(),
        )
        assert (entry, list(sites), store.status()) == (ENTRY, list(SITES), status)
        assert (finding.reproducer, finding.hits) == (f"{tmp_path}/b/findings/f/repro.py", 2)


def test_a_lost_graph_file_costs_only_its_entry(tmp_path):
    problems = []
    with Store(tmp_path, write=True) as store:
        store.entries.add(ENTRY, SITES)
        store.entries.add(ENTRY._replace(graph=chain("abs(_)")), SITES)
        store.folder.entry(ENTRY.target, ENTRY.graph.digest).unlink()
        assert len(list(store.entries.of(ENTRY.target, problems.append))) == len(problems) == 1


def test_one_campaign_at_a_time(tmp_path):
    with Store(tmp_path, write=True) as store:
        assert store.folder.is_claimed()
        with pytest.raises(UserError, match="another campaign is running"):
            Store(tmp_path, write=True)
    assert not store.folder.is_claimed()


@pytest.mark.parametrize("name", ["notes.txt", "campaign.sqlite"])
@pytest.mark.parametrize("write", [False, True])
def test_another_folder_is_left_alone(tmp_path, name, write):
    (tmp_path / name).write_text("mine" * 100)
    with pytest.raises(UserError, match=r"not a campaign|not a database"):
        Store(tmp_path, write=write)
    assert (tmp_path / name).read_text() == "mine" * 100


def test_a_newer_format_is_refused_by_name(tmp_path):
    with Store(tmp_path, write=True) as store:
        pass
    sqlite3.connect(store.folder.database).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(UserError, match="campaign format 99"):
        Store(tmp_path)
