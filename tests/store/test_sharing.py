"""A campaign folder on a network file system, and readers beside its writer."""

import errno
import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from neuri.errors import UserError
from neuri.store import FindingRecord, Status, Store


@pytest.fixture(params=[None, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def any_locks(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    if request.param:
        monkeypatch.setattr(fcntl, "flock", refuse)


def add_finding(store):
    count = len(store.findings.all())
    store.findings.add(FindingRecord(f"{count}", "x" * 5000, "fake.eager", "crash", False, ""))
    store.commit(Status(findings=count + 1))


def counts(folder):
    with Store(folder) as store:
        return store.status().findings, len(store.findings.all())


def journal_mode(folder):
    with closing(sqlite3.connect(folder / "campaign.sqlite")) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


def test_one_writer_and_any_readers_need_no_shared_memory_or_locks(tmp_path, any_locks):
    with Store(tmp_path, write=True) as store:
        add_finding(store)
        store.put("uncommitted", 1)
        with Store(tmp_path) as reader:
            assert reader.folder.is_claimed() and reader.get("uncommitted") is None
            add_finding(store)  # The reader does not hold it up.
            assert len(reader.findings.all()) == 1
        assert not list(tmp_path.glob("*-shm"))
        with pytest.raises(UserError, match="another campaign is running"):
            Store(tmp_path, write=True)
    assert not store.folder.is_claimed() and counts(tmp_path) == (2, 2)


@pytest.mark.parametrize("any_locks", [None, errno.ENOLCK], indirect=True)
def test_a_reader_sees_whole_commits(tmp_path, any_locks):
    def write():
        with Store(tmp_path, write=True) as store:
            for _ in range(40):
                add_finding(store)

    with Store(tmp_path, write=True) as store:
        add_finding(store)
    writer, seen = threading.Thread(target=write), []
    writer.start()
    while writer.is_alive():
        seen.append(counts(tmp_path))
    assert all(shown == listed for shown, listed in seen) and counts(tmp_path) == (41, 41)


@pytest.mark.parametrize("any_locks", [None, errno.ENOLCK], indirect=True)
def test_a_folder_whose_commits_are_in_a_wal_opens_whole(tmp_path, any_locks):
    with Store(tmp_path / "a", write=True) as store:
        add_finding(store)
    with closing(sqlite3.connect(store.folder.database)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("UPDATE findings SET title = 'late'").connection.commit()
        killed = shutil.copytree(tmp_path / "a", tmp_path / "killed")
    for write in (False, True):
        with Store(killed, write=write) as store:
            assert [each.title for each in store.findings.all()] == ["late"]
    assert journal_mode(killed) == "delete"


@pytest.mark.parametrize("any_locks", [errno.ENOLCK], indirect=True)
def test_without_locks_a_killed_writer_is_succeeded_only_on_its_own_machine(tmp_path, any_locks):
    owner = tmp_path / "lock.owner"
    with Store(tmp_path, write=True):
        machine = owner.read_text().partition(" ")[2]
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    owner.write_text(f"{ended.pid} on another-node")
    with pytest.raises(UserError, match=r"on another-node.*delete .*lock\.owner"):
        Store(tmp_path, write=True)
    owner.write_text(f"{ended.pid} {machine}")
    with Store(tmp_path, write=True):
        assert owner.read_text() == f"{os.getpid()} {machine}"
