import sys

import pytest

from neuri.errors import UserError
from neuri.libraries.registry import registered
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
