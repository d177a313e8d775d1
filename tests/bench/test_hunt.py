"""The list of faults, its scripts and the labels that they come from agree."""

from pathlib import Path

from bench import hunt

ROOT = Path(__file__).parents[2]
ROWS = hunt.rows()
WORTH_FIXING = hunt.distinct(ROWS, "fix")


def test_the_manual_lists_the_faults_that_are_worth_fixing():
    assert "\n".join(hunt.lists(ROWS)) in (ROOT / "docs" / "faults.md").read_text()


def test_the_published_scripts_are_those_of_the_list():
    scripts = [each.stem for each in (ROOT / "bench" / "reproducers").glob("*.py")]
    assert sorted(scripts) == sorted(each.id for each in WORTH_FIXING)


def test_each_listed_fault_was_searched_for_and_each_duplicate_names_its_first():
    assert [each.id for each in WORTH_FIXING if not each.searched] == []
    ids = {each.id for each in ROWS}
    assert [x.id for x in ROWS if (x.same or x.label == "duplicate") and x.same not in ids] == []
