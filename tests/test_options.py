from pathlib import Path

import pytest

from neuri.errors import UserError
from neuri.options import checked, parse_duration, read_options, settings_of


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *(("90", 90), ("10m", 600), ("1h30m", 5400), ("0.5D", 43200), (".5h", 1800), ("1.h", 3600)),
        *(("10min", 600), ("2hours", 7200), (" 2 Hours ", 7200), ("1hr 30mins", 5400)),
        *(("1 day, 2 hours and 5 sec", 93605), ("1w", 604800), ("0:01:30", 90)),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-5s", "10x", "m", "1..2", "500ms", "2 months", "1 30m"])
def test_bad_durations(text):
    with pytest.raises(UserError, match="Write it as"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("1h30", "1h30m"),
        ("8:00", "8h"),
        ("1,5h", "1.5h"),
    ],
)
def test_a_misspelt_duration_gets_the_nearest(text, nearest):
    with pytest.raises(UserError, match=rf"Did you mean {nearest}\?"):
        parse_duration(text)


def test_a_file_has_paths_relative_to_it_and_flags_override_it(tmp_path):
    path = tmp_path / "nightly.toml"
    text = 'corpus = "seeds"\nout = "/o"\ntarget = ["torch.eager"]\ntime = "8h"\njobs = 3\n'
    path.write_text(f"{text}fail_on_finding = true".replace("\n", "\r\n"), encoding="utf-8-sig")
    options = read_options(path) | checked({"jobs": 1, "time": None, "target": ()})
    settings = settings_of(options)
    assert (settings.corpus, settings.out) == ((tmp_path / "seeds",), Path("/o"))
    assert (settings.targets, settings.seconds, settings.jobs) == (("torch.eager",), 8 * 3600, 1)
    assert options["fail-on-finding"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('targets = ["torch"]', r"unknown key 'targets'. Did you mean target\?"),
        ('strategy = "guied"', r"Did you mean guided\?"),
        ('jobs = "4"', "jobs must be a whole number"),
        ("jobs = true", "jobs must be a whole number"),
        ("runs = 0", "at least 1"),
        ('out = ["a", "b"]', "out must be a path"),
        ("corpus = []", "corpus is empty"),
        ("target = []", "target is empty"),
        ('corpus = ""', "is not a path"),
        ('out = "a\\u0000b"', "is not a path"),
        ('out = "~nouser/x"', "no home folder ~nouser"),
        ("time = 8h", "line 1"),
        ('[neuri]\ntime = "8h"', "unknown key 'neuri'"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "wrong.toml").write_text(text)
    with pytest.raises(UserError, match=rf"wrong\.toml: .*{message}"):
        read_options(tmp_path / "wrong.toml")


def test_no_extra_rules_or_watched_files_may_be_an_empty_list():
    assert checked({"rules": [], "watch": []}) == {}


def test_a_tilde_is_the_home_folder_unless_it_starts_the_name_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Path("~old.graph").touch()
    options = checked({"out": "~/c", "corpus": "~old.graph"})
    assert options == {"out": tmp_path / "home" / "c", "corpus": [Path("~old.graph")]}
