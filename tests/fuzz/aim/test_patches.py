"""From the text of a patch to marks in the installed files."""

import difflib
import importlib
import sys

import pytest

from neuri.cli.change_view import ranges
from neuri.coverage import Collector, Numbering, SiteSet
from neuri.coverage.tracer import Tracer
from neuri.errors import UserError
from neuri.fuzz.aim.change import CHANGED, IN_CALLER, IN_FUNCTION
from neuri.fuzz.aim.marking import changes_of
from neuri.fuzz.aim.patch import read_patch
from tests import fake_library as fake

OLD = '''LIMIT = 3


def lower_relu(x):
    """Its prose."""
    if x > LIMIT:
        x += 1
        x *= 2
    return x


def caller(x):
    return lower_relu(x) if x else 0
'''
NEW = OLD.replace("x += 1", "x -= 1")


def diff(old, new, source="a/toy/low.py", target="b/toy/low.py"):
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), source, target))


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURI_CACHE", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (root := tmp_path / "toy").mkdir()
    (root / "__init__.py").touch()
    (root / "low.py").write_text(NEW)
    yield root
    for name in "toy", "toy.low":
        sys.modules.pop(name, None)


class Toy(fake.FakeLibrary):
    model_imports = ("toy",)


def change_of(text):
    return changes_of(text, [Toy()], lambda _: Numbering(()))["fake"]


@pytest.mark.parametrize(
    "text",
    [
        diff(OLD, NEW),
        diff(OLD, NEW).replace("\n", "\r\n"),
        diff(OLD, NEW).replace(".py\n", ".py  \n"),
        diff(OLD, NEW, "/usr/lib/toy/low.py.orig", "/usr/lib/toy/low.py"),
        diff(OLD, NEW, "low.py.orig", "low.py"),
        diff("\n" * 9 + OLD, "\n" * 9 + NEW),
        diff(OLD, NEW) + diff("a\n", "b\n", "a/test/low.py", "b/test/low.py"),
        "Subject: x\n---\n low.py | 2 +-\n\n" + diff(OLD, NEW) + "-- \n2.43.0\n\n",
    ],
)
def test_any_usual_form_gives_the_changed_line(root, text):
    [file] = read_patch(text, [root]).files
    assert (file.name, file.lines, file.original) == ("toy/low.py", {7}, OLD.encode())


def test_commits_add_up_across_a_rename(root):
    first = OLD.replace("LIMIT = 3\n", "").replace("x *= 2", "x *= 9")
    second = OLD.replace("LIMIT = 3\n", "")
    text = diff(first, second, "a/toy/was.py", "b/toy/was.py") + diff(second, NEW, "a/toy/was.py")
    [file] = read_patch(text, [root]).files
    assert (file.lines, file.original) == ({1, 7, 8}, first.encode())


def test_a_removed_line_is_marked_in_its_own_block(root):
    old = NEW.replace("x *= 2\n", "x *= 2\n        x //= 5\n")
    assert read_patch(diff(old, NEW), [root]).files[0].lines == {8}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (diff(NEW, OLD), "is not applied"),
        (diff(NEW, OLD, "low.py.orig", "low.py"), "is not applied"),
        (diff("", "x = 1\n", "/dev/null", "b/toy/more.py"), "is not applied"),
        (diff(OLD.replace("*=", "/="), NEW.replace("*=", "/=")), "another version"),
        (diff("a\n", "b\n", "a/docs/x.md", "b/docs/x.md"), "changes no installed code"),
        (diff(NEW.replace("prose", "poem"), NEW), "changes no installed code"),
        (diff(OLD, NEW)[:-30], "damaged"),
        ("hello\n", "has no changes"),
    ],
)
def test_a_patch_that_does_not_match_is_refused(root, text, reason):
    with pytest.raises(UserError, match=reason):
        change_of(text)


def test_native_functions_are_named_by_headers_and_definitions(root):
    text = (
        "--- a/aten/Pool.cpp\n+++ b/aten/Pool.cpp\n@@ -1,5 +1,5 @@ static Tensor first(int x) {\n"
        "-  a();\n+  b();\n }\n TORCH_IMPL_FUNC(second_out)(int x) {\n-  c();\n+  d();\n }\n"
    )
    assert set(read_patch(text, [root]).functions) == {"first", "second_out"}


def test_marks_report_in_every_run_and_say_how_close_it_came(root, tmp_path):
    change = change_of(diff(OLD, NEW))
    assert change.apis == {"fake.relu"}
    tracer = Tracer([], Collector(SiteSet.create(tmp_path / "sites", 0)), change.marked_lines())
    try:
        low = importlib.import_module("toy.low")
    finally:
        tracer.close()

    def closeness(x):
        with tracer.marking(marks := set()):
            low.caller(x)
        return change.closeness(marks)

    assert closeness(0) == IN_CALLER
    assert IN_FUNCTION < closeness(1) < CHANGED
    assert closeness(5) == closeness(5) == 2 * CHANGED
    assert (low.caller(5), low.lower_relu.__doc__) == (8, "Its prose.")


def test_a_changed_constant_is_marked_where_it_is_used(root):
    change = change_of(diff(NEW.replace("= 3", "= 4"), NEW))
    assert change.on_import == ("toy/low.py:1",)
    assert [mark.line for mark in change.marks if mark.closeness == CHANGED] == [6]


def test_lines_are_shown_as_ranges():
    places = ["a.py:3", "a.py:4", "a.py:5", "a.py:9", "b.cpp: f", "b.cpp: g"]
    assert ranges(places) == ["a.py: 3-5, 9", "b.cpp: f, g"]
