import re

import pytest

from neuri.errors import UserError
from neuri.triage import Suppressions

ID, OTHER = "3f2a9c81d0", "87f6631289"
TITLE = "[inductor] mm + argmax: index 2147483647 is out of range"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "filed.txt").write_bytes(text.encode())
        return Suppressions.read(tmp_path / "filed.txt")

    return read


@pytest.mark.parametrize(
    "line",
    [
        ID.upper(),
        f"{ID},",
        f"{ID} filed in March",
        f"{ID} filed in March, unlike {OTHER}",
        f"{ID}  [eager] an earlier title: crash",
        f"{ID}  (fixed in 2.14)  {TITLE}",
        f"Finding {ID}: {TITLE}",
        f"  /runs/{OTHER}/findings/{ID}/repro.py",
        f"* `{ID}`",
        f"aaaaaaaaaa, {ID}",
        f"\ufeff{ID}\xa0\r\n",
    ],
)
def test_a_line_with_an_id_means_that_id(read, line):
    suppressions = read(line)
    assert suppressions.cover(ID, TITLE) and not suppressions.cover(OTHER, TITLE)


@pytest.mark.parametrize("line", ["[inductor] *argmax", "] mm", "2147483647 is out", "mm  +  arg"])
def test_a_part_of_a_title_covers_the_titles_that_have_it(read, line):
    suppressions = read(line)
    assert suppressions.cover(ID, TITLE) and not suppressions.cover(ID, "[eager] lcm: crash")


@pytest.mark.parametrize("line", ["*****", "*", "e", "* * *", "*e*r*", "[*] *:"])
def test_a_line_that_could_cover_anything_is_an_error(read, line):
    with pytest.raises(UserError, match=rf"filed.txt:3: '{re.escape(line)}' is too broad"):
        read(f"{ID}\n\n{line}  # A comment.\n")


def test_lines_that_cover_nothing_are_named(read):
    suppressions = read(f"# *****\n{ID}\n{ID}0\nargmax\n-----\n")
    assert list(suppressions.unmatched([(ID, TITLE)])) == [(3, f"{ID}0"), (5, "-----")]
