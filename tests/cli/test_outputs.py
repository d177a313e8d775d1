"""A command replaces only its own earlier output of the same kind."""

import lzma
import tarfile
from pathlib import Path

import pytest
from coverage import CoverageData
from typer.testing import CliRunner

from neuri.cli.app import app
from neuri.errors import UserError
from neuri.infer.folder import Folder
from neuri.libraries.registry import registered
from neuri.rules.spec import RuleFile
from tests import fake_library as fake
from tests.fuzz.test_patterns import WithTable, harvest


class _Importing(fake.FakeBackend):
    def import_model(self, file, staging):
        return fake.chain(file.read_text()), []


class Library(fake.FakeLibrary):
    def load(self):
        return _Importing()

    def python_folders(self):
        return [Path("/site/fake/compiler")]


@pytest.fixture
def neuri(tmp_path, monkeypatch):
    """Runs a command in a folder that has the campaign `campaign`."""
    with tarfile.open(Path(__file__).parents[1] / "formats" / "campaign-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        with registered(Library()):
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run


def assert_refused(neuri, path, *arguments):
    before = Path(path).read_bytes()
    with pytest.raises(UserError, match="is left alone"):
        neuri(*arguments)
    assert Path(path).read_bytes() == before


def test_report(neuri):
    Path("index.html").write_text("<!doctype html><title>Mine</title>")
    for path in ("campaign/campaign.sqlite", "index.html"):
        assert_refused(neuri, path, "report", "campaign", "-o", path)
    Path("page.html").touch()
    Path("link.html").symlink_to("page.html")
    for _ in range(2):
        neuri("report", "campaign", "-o", "link.html")
    assert Path("link.html").is_symlink() and "pad: crash" in Path("page.html").read_text()


@pytest.mark.slow
def test_import(neuri):
    command, seed = ("import", "net.py", "--library", "fake", "-o", "."), Path("net.graph")
    for call in ("abs(_)", "neg(_)"):
        Path("net.py").write_text(call)
        neuri(*command)
    assert "fake.neg" in seed.read_text()
    for text in (seed.read_text().replace("fake.neg", "fake.relu"), fake.chain("abs(_)").text()):
        seed.write_text(text)
        assert_refused(neuri, seed, *command)


@pytest.mark.parametrize("command", [("export", "campaign"), ("generate", "keras", "--count", 2)])
def test_an_edited_file_among_many_stays(neuri, command):
    neuri(*command, "-o", "files")
    edited, deleted, *_ = Path("files").iterdir()
    edited.write_text("mine")
    deleted.unlink()
    said = neuri(*command, "-o", "files")
    assert edited.read_text() == "mine" and deleted.exists()
    assert said.count(" alone") == 1 and edited.name in said


@pytest.mark.slow
def test_patterns(tmp_path):
    mine, ours = tmp_path / "fuse_relu.graph", tmp_path / "fuse_relu-2.graph"
    mine.write_text("mine")
    ours.write_text("neuri-graph 1 fake\n# Made by `neuri patterns` from a pattern of fake 0.9.\n")
    assert harvest(WithTable(), tmp_path).seeds == 1
    assert mine.read_text() == "mine" and "1.0" in ours.read_text()


@pytest.mark.slow
def test_reduce(neuri):
    Path("case.graph").write_text(fake.chain("pad(_, -1)").text())
    command = "reduce", "case.graph", "--target", "fake.eager", "-o", "reduced"
    neuri(*command)
    [home] = Path("reduced").iterdir()
    script = (home / "repro.py").read_text()
    for name in ("notes.txt", "repro.py"):
        (home / name).write_text("mine")
    neuri(*command)
    assert (home / "notes.txt").read_text() == (home / "earlier-1/repro.py").read_text() == "mine"
    assert (home / "repro.py").read_text() == script


@pytest.mark.parametrize("option", ["--out", "--lcov", "--coverage-file"])
def test_cover(neuri, option):
    data = CoverageData("tests.coverage")
    data.add_arcs({"/project/mine.py": [(1, 2)]})
    for path in ("campaign/campaign.sqlite", "tests.coverage"):
        assert_refused(neuri, path, "cover", "campaign", "--target", "fake.compiler", option, path)


def test_cover_knows_its_earlier_arcs(neuri):
    from neuri.cli.cover_files import require_writable

    CoverageData("arcs").add_arcs({"/old/site/fake/compiler/passes.py": [(1, 2)]})
    with registered(Library()):
        require_writable(None, None, Path("arcs"), "fake.compiler")
        with pytest.raises(UserError, match="is left alone"):
            require_writable(Path("arcs"), None, None, None)


def test_compare(neuri):
    Path("report.html").write_text("mine")
    assert_refused(neuri, "report.html", "compare", "guided", "--target", "fake.eager", "-o", ".")


def test_infer_leaves_the_rules_of_another_library(tmp_path):
    for version in ("1.0", "2.0"):
        Folder(tmp_path, "toy", version).write_rules("inferred", RuleFile())
    with pytest.raises(UserError, match="not a file from `neuri infer fake`"):
        Folder(tmp_path, "fake", "1.0").write_rules("inferred", RuleFile())
    assert lzma.decompress((tmp_path / "inferred.rules.xz").read_bytes()).endswith(b'toy "2.0"\n')


def test_cover_tells_its_lcov_file_from_that_of_another_tool(tmp_path):
    from neuri.cli.cover_files import LCOV, LCOV_HEADING

    records, path = "SF:/project/mine.cpp\nend_of_record\n", tmp_path / "lcov.info"
    path.write_text(LCOV_HEADING + records)
    assert LCOV.may_replace(path)
    path.write_text(records)
    assert not LCOV.may_replace(path)
