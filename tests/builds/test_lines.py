import sys

import pytest

from neuri.errors import UserError
from neuri.libraries.registry import registered
from neuri.measure.cover.lcov import branches_by_folder, count_lines
from tests.builds import patches
from tests.coverage.sample import needs_traps
from tests.measure.cover.toy import install_toy, toy_graph

pytestmark = needs_traps

SOURCE = (patches.HERE / "kernels.cpp").read_text().splitlines()
COMMAND = """import ctypes, toy
from tests.builds import meters
meters.unfold(ctypes.CDLL({!r}), meters.Window(1, width=8))
"""


def hits(lcov, text):
    """How often the line of kernels.cpp with this text ran, and each of its branches was taken."""
    [number] = [number for number, line in enumerate(SOURCE, 1) if text in line]
    [record] = [each for each in lcov.read_text().split("end_of_record") if "kernels.cpp\n" in each]
    rows = [row for row in record.splitlines() if row.partition(":")[2].startswith(f"{number},")]
    counts = [row.rpartition(",")[2] for row in rows if row.startswith(("DA:", "BRDA:"))]
    return sorted(counts)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{patches.HERE.parents[1]}")
    with registered(install_toy(tmp_path)):
        yield


@pytest.mark.parametrize("kind", ["gcov", "llvm"])
def test_a_command_gives_lines_and_branches(kind, toy, neuri, tmp_path):
    file, lcov = patches.built(kind, "-O0", operators=False), tmp_path / "lcov.info"
    options = ["--library", "toy", "--watch", file, "--lcov", lcov]
    for _ in range(2):  # The counts of one command are not added to the next one's.
        report = neuri("cover", *options, "--", sys.executable, "-c", COMMAND.format(str(file)))
    assert hits(lcov, "window.height == 1") == ["0", "1", "1"]
    assert hits(lcov, "window.stride == 2") == ["-", "-", "0"]
    assert "vol2col.h" in lcov.read_text()
    for counts in (report["lines"], report["branches"]):
        assert 10 < counts["sites"] < counts["total"]
    assert not list(file.parent.glob("*.gcda"))


def test_a_kill_loses_no_relocated_counter(toy, neuri, tmp_path):
    flags = ("-O0", "-mllvm", "-runtime-counter-relocation")
    file, lcov = patches.built("llvm", *flags, operators=False), tmp_path / "lcov.info"
    code = f"{COMMAND.format(str(file))}import os; os.kill(os.getpid(), 9)"
    options = ["--library", "toy", "--watch", file, "--lcov", lcov, "--by", "folder"]
    report = neuri("cover", *options, "--", sys.executable, "-c", code)
    assert hits(lcov, "window.height == 1") == ["0", "1", "1"]
    for field in ("sites", "total"):
        assert sum(part[field] for part in report["parts"]) == report["branches"][field]


def test_each_instance_of_a_branch_counts_and_the_least_reached_folder_is_first():
    text = """SF:/src/a/one.cpp\nDA:1,10\nDA:2,0\nBRDA:1,0,0,10\nBRDA:1,0,1,0\nBRDA:1,1,2,3
BRDA:1,1,3,7\nBRF:2\nBRH:2\nend_of_record
SF:/src/b/c/two.h\nDA:5,0\nBRDA:5,0,0,-\nBRDA:5,0,1,-\nend_of_record
SF:/usr/include/plain.h\nDA:5,1\nend_of_record\n"""
    assert count_lines(text) == ("Lines", 2, 4)
    assert branches_by_folder(text) == [("b/c", 0, 2), ("a", 3, 4)]


@pytest.mark.slow
def test_a_replay_gives_the_lines_of_valid_graphs_alone(neuri, tmp_path):
    (tmp_path / "valid.graph").write_text(patches.graph("1, 4, 8"))
    refused = patches.graph("1, 1, 8").replace("return y", "z = torch.mm(y, y)\nreturn z")
    (tmp_path / "invalid.graph").write_text(refused)
    lcov = tmp_path / "lcov.info"
    report = neuri("cover", tmp_path, "--watch", patches.built("gcov"), "--lcov", lcov)
    assert (report["graphs"]["valid"], report["graphs"]["invalid"]) == (1, 1)
    assert hits(lcov, "window.height == 1") == ["0", "1", "1"]
    assert {part["name"]: part["sites"] for part in report["parts"]}["libpatches.so"] > 20


def test_a_build_without_counters_has_no_lines(toy, neuri, tmp_path):
    (tmp_path / "a.graph").write_text(toy_graph("fine", 0))
    with pytest.raises(UserError, match="--lcov needs a build"):
        neuri("cover", tmp_path, "--lcov", tmp_path / "lcov.info")
    with pytest.raises(UserError, match="--by folder needs a build"):
        neuri("cover", tmp_path, "--by", "folder")
