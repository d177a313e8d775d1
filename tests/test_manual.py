"""The manual's links resolve, its examples are valid, its commands parse, and quick ones run."""

import ast
import re
import shlex
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from neuri import options
from neuri.cli import watching
from neuri.cli.app import PROGRAMS
from neuri.graph import Graph
from neuri.libraries import registry
from neuri.store import FindingRecord, Status, Store, TargetStatus

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# What may come before a command: a workflow's `run:`, and variables for its environment.
_COMMAND = re.compile(r"^[ -]*(?:run: )?(?:\w+=\S+ )*(neuri(?:-mutate)? .*)", re.MULTILINE)
_QUICK = {"status", "findings", "mark", "report", "export", "generate", "rules"}
_FINDING = "3f2a9c81d0"  # The id that the examples use.


def blocks(page: Path, *languages: str) -> list[str]:
    return [text for language, text in _BLOCK.findall(page.read_text()) if language in languages]


def commands(page: Path) -> Iterator[list[str]]:
    for block in blocks(page, "", "sh", "yaml"):
        for line in _COMMAND.findall(block):
            yield shlex.split(line, comments=True)


def prose(page: Path) -> str:
    return _BLOCK.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def run(command: list[str]) -> None:
    result = CliRunner().invoke(PROGRAMS[command[0]], command[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{shlex.join(command)}\n{result.output}"


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append(link)
    assert not broken


def test_the_readme_links_to_every_page():
    assert [x.name for x in PAGES[1:] if f"({x.relative_to(ROOT)})" not in prose(PAGES[0])] == []


def test_every_command_is_shown_and_parses(monkeypatch):
    monkeypatch.setattr(watching, "watching", nullcontext)  # The examples' files do not exist.
    parsers = typer.main.get_command(PROGRAMS["neuri"]).commands
    shown = set()
    for program, *arguments in (command for page in PAGES for command in commands(page)):
        name = "mutate" if program == "neuri-mutate" else arguments.pop(0)
        shown.add(name)
        given = parsers[name].make_context(name, arguments).params
        if duration := given.get("time"):
            options.parse_duration(duration)
        targets = given.get("target") or ()
        targets = [targets] if isinstance(targets, str) else targets
        registry.expand_targets(each for each in targets if each != "torch.mine")
    assert shown == set(parsers)


@each_page
def test_examples_are_valid(page, tmp_path):
    for text in blocks(page, "python"):
        ast.parse(text)
    for text in blocks(page, "graph"):
        graph = Graph.parse(text)
        assert not registry.known_library(graph.library).refusal(graph)
    for text in blocks(page, "toml"):
        if "project" not in tomllib.loads(text):
            (tmp_path / "settings.toml").write_text(text)
            options.read_options(tmp_path / "settings.toml")


def test_quick_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store(Path("neuri-out"), write=True) as store:
        folder = store.folder.findings / _FINDING
        folder.mkdir(parents=True)
        (folder / "repro.py").write_text(blocks(ROOT / "README.md", "python")[0])
        (folder / "report.md").write_text("# A title\n")
        (folder / "reduced.graph").write_text(blocks(ROOT / "docs/graph-format.md", "graph")[0])
        store.findings.add(
            FindingRecord(_FINDING, "A title", "torch.inductor", "wrong-value", True, "")
        )
        store.commit(Status(findings=1, targets={"torch.inductor": TargetStatus()}))
    Path("mine").mkdir()  # As `neuri infer` would leave it.
    Path("mine/inferred.rules").write_text(blocks(ROOT / "docs/rules.md", "rules")[0])
    tasks = [page for page in PAGES if page.name != "benchmarks.md"]
    quick = [each for page in tasks for each in commands(page) if each[1] in _QUICK]
    assert {each[1] for each in quick} == _QUICK
    for command in quick:
        run(command)


@pytest.mark.slow
def test_the_example_model_is_checked_and_imported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/models.md"
    Path("model.py").write_text(blocks(page, "python")[0])
    for command in commands(page):
        if command[1:3] in (["check", "model.py"], ["import", "model.py"]):
            run(command)
    assert Path("seeds/model.graph").is_file()


@pytest.mark.slow
def test_the_readme_s_fault_shows_as_printed(tmp_path):
    [script], [output] = blocks(PAGES[0], "python"), blocks(PAGES[0], "text")
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    *printed, error = output.splitlines()
    assert ended.stdout.splitlines() == printed and error in ended.stderr.splitlines()
