import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from neuri.coverage import Numbering
from neuri.errors import UserError
from neuri.libraries.registry import registered
from neuri.measure.compare.folder import Folder, Terms
from neuri.measure.compare.meter import Meter, Trial
from neuri.measure.compare.run import run_comparison
from neuri.measure.compare.sides import sides_of
from neuri.measure.compare.summary import summarise
from neuri.report.comparison import render_comparison
from tests.coverage.sample import needs_traps
from tests.measure.cover.toy import install_toy

pytestmark = needs_traps

TERMS = Terms("toy.eager", 10, "native sites", "toy 1", "build", "", [], [], 4, {"a": "", "b": ""})


@pytest.fixture
def meter(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    toy = install_toy(tmp_path)
    return Meter("toy.eager", toy, Numbering.of(toy.native_files()))


def python(name, code):
    return f'{name}={sys.executable} -c "import toy; {code}"'


def test_commands_are_scored_stopped_or_reported_and_only_failures_run_again(meter, tmp_path):
    mended = tmp_path / "mended"
    commands = [
        python("wide", "[toy.native.call_sign(x) for x in (-1, 0, {seed})]"),
        python("endless", "toy.native.call_sign(1); any(iter(int, 1))"),
        python("broken", f"toy.native.call_sign(1); open('{mended}')"),
    ]
    folder, told = Folder(tmp_path / "out"), []
    run_comparison(folder, meter, sides_of([], commands), 1.5, 1, jobs=2)
    wide, endless, broken = summarise(folder).sides
    assert wide.median - endless.median == wide.only == endless.only_first == 2
    assert endless.trials[0].cpu_seconds >= 1.5 and not endless.failures
    assert (broken.median, broken.ratio, broken.trials) == (None, None, [])
    assert "ended with status 1" in broken.failures[0].reason
    assert "FileNotFoundError" in folder.file("broken", 1, ".log").read_text()

    mended.touch()
    run_comparison(folder, meter, sides_of(["broken"], commands), 1.5, 1, tell=told.append)
    assert told[0].startswith("1 of 3 trials")
    first = summarise(folder).sides[0]
    assert (first.name, first.failures, first.median) == ("broken", [], endless.median)


def test_a_campaign_is_scored_by_replay(campaign, library, seeds, tmp_path):
    folder = Folder(tmp_path / "comparison")
    with registered(library):
        meter = Meter.of("fake.eager")
        sides = sides_of(["guided", "opinfo"], [])
        run_comparison(folder, meter, sides, 3, 1, 2, [seeds], [campaign.rules])
    guided, opinfo = summarise(folder).sides
    assert guided.trials[0].cpu_seconds >= 3 and guided.trials[0].tests > 0
    counts = [point.median for point in guided.curve]
    assert counts == sorted(counts) and counts[0] == 0 < 3 < counts[-1] == guided.median
    assert opinfo.failures[0].reason == "the OpInfo baseline is for torch.eager"


def test_the_figures_and_the_page(meter, tmp_path):
    folder = Folder(tmp_path / "out")
    with folder.claimed(replace(TERMS, sides={"a": "<b>", "b": "", "c": ""})):
        folder.file("c", 1, ".failed").parent.mkdir()
        folder.file("c", 1, ".failed").write_text("<img>")
        for seed, count in enumerate([8, 10, 12, 20], 1):
            folder.save("a", seed, meter, Trial(np.arange(count), [(5, count // 2)], 10, 1))
            folder.save("b", seed, meter, Trial(np.arange(18, 22), [(1, 4)], 2, None))
    a, b, c = summarise(folder).sides
    assert (a.median, a.least, a.most, a.only, a.ratio) == (11, 8, 20, 18, None)
    assert (b.ratio, b.only, b.only_here, b.only_first) == (11 / 4, 2, 2, 18)
    assert b.p_value == pytest.approx(2 / 70)  # Two of the ways to split eight trials in half.
    assert [a.curve[place].median for place in (29, 30, 60)] == [0, 5.5, 11]
    assert (c.median, c.failures[0].seed) == (None, 1)
    page = render_comparison(folder)
    assert page.count("<polyline") == 2 and "2.75" in page
    assert "&lt;img&gt;" in page and "<img>" not in page


def test_a_folder_keeps_its_terms(tmp_path):
    folder = Folder(tmp_path / "out")

    def claim(**changes):
        with folder.claimed(replace(TERMS, **changes)):
            return folder.terms()

    with folder.claimed(TERMS), pytest.raises(UserError, match="another comparison is running"):
        claim()
    merged = claim(seeds=1, sides={"c": "", "b": ""})
    assert (merged.seeds, list(merged.sides)) == (4, ["c", "b", "a"])
    with pytest.raises(UserError, match="has another time"):
        claim(budget=20)
    with pytest.raises(UserError, match="not a comparison"), Folder(tmp_path).claimed(TERMS):
        pass
    (folder.root / "comparison.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="needs a newer neuri"):
        claim()


@pytest.mark.parametrize(
    ("names", "commands", "message"),
    [
        (["guidde"], [], "Did you mean guided"),
        ([], ["python fuzz.py --x=1"], "NAME=COMMAND"),
        ([], ["../up=true"], "NAME=COMMAND"),
        ([], ["blind=true"], "one of our sides"),
        ([], ["a=true", "a=false"], "one name"),
        ([], ["a=echo 'open"], "cannot be read"),
    ],
)
def test_bad_sides(names, commands, message):
    with pytest.raises(UserError, match=message):
        sides_of(names, commands)
