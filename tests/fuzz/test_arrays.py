"""Only an array that is what its name says is read, and only one that is needed is copied."""

import hashlib
import io
import os
import shutil

import numpy as np
import pytest

from neuri import graph as graph_files
from neuri.cli.cases import read_case
from neuri.cli.results import export
from neuri.errors import UserError
from neuri.fuzz.distil import write_corpus
from neuri.fuzz.seeds import read_seeds
from neuri.libraries.registry import registered
from tests import fake_library as fake
from tests.cluster.test_hub import Cluster, Machine, on
from tests.coverage.sample import needs_traps


@pytest.fixture(autouse=True)
def _new_process(monkeypatch):
    monkeypatch.setattr(graph_files, "_array_folders", {})


def seed(folder, value, call="relu(_)", library="fake"):
    """Writes a graph and its array, and gives the array's path."""
    buffer = io.BytesIO()
    np.save(buffer, np.full((5, 7), value, np.float32))
    array = folder / f"{hashlib.sha256(buffer.getvalue()).hexdigest()[:16]}.npy"
    folder.mkdir(exist_ok=True)
    array.write_bytes(buffer.getvalue())
    text = fake.chain(call, source=f'float32[5, 7] = file("{array.name}")').text()
    (folder / f"{value}.graph").write_text(text.replace("fake", library))
    return array


def link(array):
    array.symlink_to(array.rename(array.parents[1] / "private"))


def pipe(array):
    array.unlink()
    os.mkfifo(array)


def other_data(array):
    np.save(array, np.zeros((5, 7), np.float32))


def copied(folder):
    return {path.name for path in folder.rglob("*.npy")}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(link, "symbolic link"), (pipe, "not a regular file"), (other_data, "damaged or misnamed")],
)
def test_a_false_array_is_refused_though_another_folder_has_the_true_one(spoil, cause, tmp_path):
    seed(tmp_path / "a", 1)
    spoil(seed(tmp_path / "b", 1, "neg(_)"))
    warnings = []
    with registered(fake.FakeLibrary()):
        [kept] = read_seeds([tmp_path / "a", tmp_path / "b"], warnings.append)
    assert kept.path == tmp_path / "a" / "1.graph"
    assert len(warnings) == 1 and cause in warnings[0]
    with pytest.raises(UserError, match=cause):  # As `check` and `reduce` read it.
        read_case(tmp_path / "b" / "1.graph", fake.FakeLibrary(), False)


@needs_traps
@pytest.mark.parametrize("in_cluster", [False, True])
def test_a_seed_that_is_skipped_copies_nothing(campaign, seeds, tmp_path, in_cluster):
    runs, crashes = seed(seeds, 1), seed(seeds, 2, "pad(_, -1)")
    link(seed(seeds, 3))
    seed(seeds, 4, "pad(_, 5000)")
    seed(seeds, 5, library="torch")
    runner = {"runner": on(Cluster(Machine("only")))} if in_cluster else {}
    campaign(runs=6, **runner)
    assert copied(tmp_path / "out" / "arrays") == {runs.name, crashes.name}


@needs_traps
def test_a_false_array_in_a_campaign_goes_nowhere_and_is_mended(campaign, library, seeds, tmp_path):
    array = seed(seeds, 1)
    campaign(runs=2)
    stored = tmp_path / "out" / "arrays" / array.name
    link(stored)
    (tmp_path / "out" / "private").write_text("a secret")
    graph = graph_files.parse_file(str(seeds / "1.graph"))
    graph_files._array_folders.clear()
    with registered(library), pytest.raises(UserError, match="symbolic link"):
        export(tmp_path / "out", tmp_path / "scripts")
    with pytest.raises(UserError, match="symbolic link"):
        write_corpus({"fake.eager": [graph]}, tmp_path / "small")
    assert not copied(tmp_path / "scripts") | copied(tmp_path / "small")

    campaign(runs=2)
    assert not stored.is_symlink() and stored.read_bytes() == array.read_bytes()
    assert (tmp_path / "out" / "private").read_text() == "a secret"


def test_a_copy_replaces_no_file_of_the_users(tmp_path):
    array = seed(tmp_path / "a", 1)
    graph = graph_files.read_graph(tmp_path / "a" / "1.graph")
    (tmp_path / "b" / "fake.eager").mkdir(parents=True)
    theirs = shutil.copyfile(__file__, tmp_path / "b" / "fake.eager" / array.name)
    before = theirs.read_bytes()
    with pytest.raises(UserError, match="is in the way"):
        write_corpus({"fake.eager": [graph]}, tmp_path / "b")
    assert theirs.read_bytes() == before
