import lzma
from dataclasses import replace

import pytest

from neuri.errors import UserError
from neuri.rules import load_rules, load_stamped
from neuri.rules.spec import DtypeRow, RuleFile
from neuri.rules.survey import coverage
from neuri.rules.templates import template

RECORD = "record toy.f(x)\n  tensor x[2]\n  yields [2]\n  row float32 -> float32\n"
TEXT = f'neuri-rules 1 toy "0.3"\n{RECORD}'


def test_reads_plain_and_compressed_files_of_a_folder_with_their_stamps(tmp_path):
    (tmp_path / "a.rules").write_text(TEXT)
    (tmp_path / "b.rules.xz").write_bytes(lzma.compress(TEXT.replace("0.3", "0.4").encode()))
    (tmp_path / "notes.txt").write_text("not rules")
    rules, stamps = load_stamped("toy", [tmp_path])
    assert len(rules) == 2 and list(stamps.values()) == ["0.3", "0.4"]
    assert len(load_rules("toy", [tmp_path / "a.rules"])) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.rules.xz", lzma.compress(TEXT.encode())[:-20]),
        ("plain.rules.xz", TEXT.encode()),
        ("empty.rules.xz", b""),
        ("wrong.rules", TEXT.replace("yields", "yeilds").encode()),
        ("other.rules", TEXT.replace("1 toy", "1 torch").encode()),
        ("binary.rules", bytes(range(256))),
        ("missing.rules", None),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        load_rules("toy", [tmp_path / name])


def test_a_folder_without_rules_is_an_error(tmp_path):
    with pytest.raises(UserError, match="holds no rule files"):
        load_rules("toy", [tmp_path])


def test_only_a_rule_with_new_and_known_shapes_counts_as_usable(tmp_path):
    def rule(api, extent, yields):
        return f"rule {api}(x)\n  tensor x[{extent}]\n  yields {yields}\n  row float32 -> float32\n"

    text = TEXT + rule("toy.f", "2", "[2]") + rule("toy.g", "a", "[a]") + rule("toy.h", "a", "?")
    (tmp_path / "a.rules").write_text(text)
    found = coverage(load_rules("toy", [tmp_path]))
    assert (found.usable, found.unpredicted, found.on_records_alone) == (
        ["toy.g"],
        ["toy.h"],
        ["toy.f"],
    )


def test_specs_share_a_table_of_equal_rows(tmp_path):
    rows = (DtypeRow(("float32",), ("float32",), True), DtypeRow(("int8",), ("float32",)))
    specs = [template(f"toy.{name}(x)", {"x": "a"}, ["a"]) for name in "fg"]
    file = RuleFile.of(replace(spec, rows=rows) for spec in specs)
    (tmp_path / "a.rules").write_text(file.text("toy", "1"))
    rules = load_rules("toy", [tmp_path])
    assert len(file.tables) == 1 and [rules[i].dtype_rows for i in (0, 1)] == [2, 2]
