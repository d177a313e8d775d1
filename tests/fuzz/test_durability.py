"""Campaigns that are killed, run out of room, grow large, or meet another build."""

import errno
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from neuri.errors import UserError
from neuri.fuzz import corpus, disk
from neuri.fuzz.distil import distil, write_corpus
from neuri.fuzz.opening import numbering_of
from neuri.fuzz.settings import Settings
from neuri.libraries.registry import registered
from neuri.measure.cover.replay import read_corpus, replay
from neuri.process import RemoteError, procfs
from neuri.store import State, Store, entries
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import Listener, Stumbling

pytestmark = needs_traps

_COORDINATOR = """import pickle, sys
from neuri.fuzz.coordinator import run_campaign
from neuri.libraries.registry import registered
from tests.fuzz.guided_fake import Listener
library, settings = pickle.load(sys.stdin.buffer)
with registered(library):
    run_campaign(settings, Listener())"""


def eventually(condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def shown(folder):
    try:
        with Store(folder) as store:
            return store.status()
    except UserError:
        return None


def assert_whole(folder):
    """All that the status counts is in the folder."""
    with Store(folder) as store:
        status, kept = store.status(), list(store.entries.of("fake.eager", pytest.fail))
        assert len(kept) == status.targets["fake.eager"].corpus
        assert len({site for each in kept for site in each.sites}) == status.sites
        assert len(list(store.suspects.pending(pytest.fail))) == status.pending
        found = [each for each in store.findings.all() if Path(each.reproducer).is_file()]
        assert len(found) == status.findings + status.fixed + status.suppressed
    return status


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_kills_lose_nothing_and_leave_nothing(campaign, library, seeds, tmp_path):
    out, temporary = tmp_path / "out", tmp_path / "temporary"
    temporary.mkdir()
    settings = Settings(out, tmp_path, (seeds,), ("fake.eager",), jobs=2, rules=(campaign.rules,))
    environment = {**os.environ, "TMPDIR": str(temporary)}
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", _COORDINATOR]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=root, env=environment) as process:

        def goes_on():
            before = eventually(lambda: shown(out)).tally.runs
            for _ in range(2):  # The first commit may hold what was done before a kill.
                eventually(lambda n=before: process.poll() or shown(out).tally.runs > n)
                before = shown(out).tally.runs
            assert process.poll() is None

        try:
            process.stdin.write(pickle.dumps((library, settings)))
            process.stdin.close()
            goes_on()
            with pytest.raises(UserError, match="another campaign is running"):
                campaign()
            for victims in (slice(-1, None), slice(None)):  # The youngest, then every one.
                for pid in sorted(procfs.descendants(process.pid))[victims]:
                    if is_alive(pid):
                        os.kill(pid, signal.SIGKILL)
                goes_on()
            last, children = shown(out), list(procfs.descendants(process.pid))
        finally:
            process.kill()
    eventually(lambda: not any(map(is_alive, children)))
    eventually(lambda: not list(temporary.iterdir()))
    stored = assert_whole(out)
    assert stored.tally.runs >= last.tally.runs and stored.corpus >= last.corpus > 0
    assert not list(out.glob("bugs/*"))
    assert campaign(runs=50)[0].tally.runs == stored.tally.runs + 50


def test_a_write_that_fails_for_want_of_room_stops_it_and_it_resumes(campaign, tmp_path):
    first, _ = campaign(runs=20)

    def full(path, content):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(UserError, match="is full"):
        patch.setattr(entries, "write_whole", full)
        campaign()
    assert assert_whole(tmp_path / "out").corpus == first.corpus
    assert campaign()[0].corpus > first.corpus


def test_it_stops_before_a_compiler_runs_out_of_room(campaign, tmp_path, monkeypatch):
    def fill(status):
        if status.corpus:
            monkeypatch.setattr(disk, "_COMPILER_ROOM", shutil.disk_usage(tmp_path).total)

    with pytest.raises(UserError, match="is full"):
        campaign(runs=None, listener=Listener(until=fill))
    assert assert_whole(tmp_path / "out").corpus > 0


def test_a_new_build_tells_which_findings_are_fixed(campaign, library, seeds, tmp_path):
    (seeds / "crash.graph").write_text(fake.chain("pad(_, -1)").text())
    (seeds / "assert.graph").write_text(fake.chain("sum(_, 0)", source="float32[0, 2]").text())
    _, listener = campaign(runs=3)
    found = {each.kind == "crash": each for each in listener.findings}
    crash, other = found[True], found[False]
    script = Path(crash.reproducer).read_text()
    (seeds / "crash.graph").unlink()

    # As good as a fix: its script and its graph pass.
    Path(crash.reproducer).write_text("")
    Path(crash.reproducer).with_name("reduced.graph").write_text(fake.chain("pad(_, 1)").text())
    status, listener = campaign(library=replace(library, release="2.0"), runs=2)
    assert [(each.id, each.fixed_in) for each in listener.findings] == [(crash.id, "2.0")]
    assert (status.findings, status.fixed) == (1, 1)

    Path(crash.reproducer).write_text(script)
    (tmp_path / "filed").write_text(other.id)
    third = replace(library, release="3.0")
    status, listener = campaign(library=third, runs=2, suppressions=tmp_path / "filed")
    assert [(each.id, each.state) for each in listener.findings] == [(crash.id, State.OPEN)]
    assert (status.findings, status.fixed, status.suppressed) == (1, 0, 1)


def test_a_new_build_has_a_compilers_corpus_judged_again(campaign, library, tmp_path):
    campaign(runs=5)
    with Store(tmp_path / "out", write=True) as store:
        [first, *_] = store.entries.of("fake.eager", pytest.fail)
        graph = fake.chain("relu(_)", "copy(_)", "relu(_)")
        store.entries.add(first.entry._replace(target="fake.compiler", graph=graph), first.sites)
        store.commit(store.status())
    newer = replace(library, release="2.0")
    status, _ = campaign(library=newer, targets=("fake.compiler",), runs=1)
    assert status.targets["fake.compiler"].tally.nodes == len(graph)
    with Store(tmp_path / "out") as store:
        assert not any(kept.stale for kept in store.entries.of("fake.compiler", pytest.fail))


def test_culling_drops_graphs_and_no_site(campaign, library, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "FIRST_CULL", 60)
    runs_at_cull = []

    def has_gone_on(status):
        if status.targets["fake.eager"].culled:
            runs_at_cull.append(status.tally.runs)
        return bool(runs_at_cull) and status.tally.runs > runs_at_cull[0] + 100

    status, _ = campaign(runs=None, jobs=2, listener=Listener(until=has_gone_on))
    assert_whole(tmp_path / "out")
    graphs = read_corpus(tmp_path / "out", pytest.fail).graphs
    assert len(graphs) == status.corpus
    assert len(replay(library, numbering_of(library), graphs).sites) >= status.sites


@pytest.mark.slow
def test_cmin_merges_corpora_and_keeps_their_sites(campaign, library, seeds, tmp_path):
    for seed, out in enumerate("ab"):
        campaign(out, seed=seed, runs=300)
    (seeds / "refused.graph").write_text(fake.chain("sum(_, 5)").text())
    places = [tmp_path / "a", tmp_path / "b", seeds]
    with registered(library):
        result = distil(places, numbering_of, lambda: None, pytest.fail)
    write_corpus(result.kept, tmp_path / "small")
    before = [graph for place in places for graph in read_corpus(place, pytest.fail).graphs]
    after = read_corpus(tmp_path / "small", pytest.fail).graphs
    reached = [replay(library, numbering_of(library), each).sites for each in (before, after)]
    assert list(reached[0]) == list(reached[1]) and len(reached[1]) == result.sites
    assert result.failed == 1 and len(after) < 0.7 * len(before)


def test_our_error_in_a_worker_costs_a_time_slice_unless_it_persists(campaign, library, tmp_path):
    stumbling = Stumbling(library.file, marker=tmp_path / "marker")
    stumbling.marker.write_bytes(b".")
    status, listener = campaign(library=stumbling, runs=50)
    [bug] = (tmp_path / "out" / "bugs").iterdir()
    assert status.tally.runs >= 50 and "between two cases" in bug.read_text()
    assert (status.own_errors, status.tally.bugs) == (1, 0)
    assert any("stopped a worker" in each for each in listener.warnings)
    stumbling.marker.write_bytes(b"." * 100)
    with pytest.raises(RemoteError, match="between two cases"):
        campaign("other", stumbling, runs=50)
