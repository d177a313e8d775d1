"""Paths as users type them, and text that a terminal must not obey."""

import io
import sys

import pytest
from rich.panel import Panel
from rich.text import Text

from neuri.cli import main, output


@pytest.fixture
def neuri(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["neuri", *arguments])
        with pytest.raises(SystemExit) as ended:
            main.main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "command",
    [
        "mutate --runs 1 --out ~nouser/x",
        "mutate ~nouser/x",
        "mutate --config ~nouser/x",
        "status ~nouser/x",
        "report c -o ~nouser/x",
        "check ~nouser/x --target torch.eager",
        "cmin c ~nouser/x -o small",
        "export c -o scripts --watch ~nouser/x",
        "generate keras -o ~nouser/x",
    ],
)
def test_a_home_folder_that_does_not_exist_is_bad_usage(neuri, command, tmp_path):
    status, printed = neuri(*command.split())
    assert status == 2 and "there is no home folder ~nouser" in printed
    assert not list(tmp_path.iterdir())


def test_a_tilde_that_the_shell_left_is_the_home_folder(neuri, tmp_path):
    assert neuri("generate", "keras", "--count", "1", "--out=~/graphs")[0] == 0
    assert len(list(tmp_path.glob("home/graphs/*.graph"))) == 1


def test_the_name_of_a_seed_cannot_drive_the_terminal(neuri, tmp_path):
    (tmp_path / "seeds").mkdir()
    (tmp_path / "seeds" / "\x1b]0;title\x9b2J.graph").write_text("nonsense")
    status, printed = neuri("mutate", "seeds")
    assert status == 2 and r"skipped seeds/\x1b]0;title\x9b2J.graph" in printed


def test_nor_can_an_exception(neuri, monkeypatch):
    def fail(*_, **__):
        raise ValueError("\x1b[2J")

    monkeypatch.setattr("neuri.store.Store", fail)
    status, printed = neuri("status", "c")
    assert status == 3 and r"ValueError: \x1b[2J" in printed


def test_our_own_colours_stay_in_a_panel_whose_text_loses_its_escapes(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    terminal = type(output.out)()
    terminal.file = io.StringIO()
    terminal.print(Panel(Text("a\x1b[2Jb", "red")))
    assert "\x1b[31ma\\x1b[2Jb\x1b[0m" in terminal.file.getvalue()
