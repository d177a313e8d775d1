"""A finding is fixed only if the new build was seen to run its graph rightly."""

from dataclasses import replace

import pytest

from neuri.errors import UserError
from neuri.fuzz.recheck import is_fixed
from neuri.store import FindingRecord
from neuri.triage.executor import RemoteExecutor
from tests import fake_library as fake


@pytest.fixture(scope="module")
def executor(tmp_path_factory):
    with RemoteExecutor(fake.FakeLibrary(), tmp_path_factory.mktemp("cache"), []) as executor:
        yield executor


@pytest.fixture
def recheck(executor, tmp_path):
    def recheck(graph, script="", target="fake.compiler", kind="wrong-value"):
        (tmp_path / "reduced.graph").write_text(graph.text())
        (tmp_path / "repro.py").write_text(script)
        finding = FindingRecord("0123456789", "", target, kind, True, str(tmp_path / "repro.py"))
        return is_fixed(executor, finding, fake.rules)

    return recheck


def test_a_graph_and_a_script_that_both_pass_are_fixed(recheck):
    assert recheck(fake.chain("relu(_)"))
    assert not recheck(fake.chain("relu(_)"), "assert False")


def test_an_emptied_script_is_no_fix(recheck):
    assert not recheck(fake.chain("abs(_)", "neg(_)"))
    assert not recheck(fake.chain("pad(_, -1)"), target="fake.eager", kind="crash")


def test_an_ordinary_error_fixes_a_crash_in_eager_mode(recheck):
    assert recheck(fake.chain("sum(_, 9)"), "raise ValueError", "fake.eager", "crash")


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (fake.chain("copy(_)"), "compiled nothing"),
        (fake.chain("relu(_)", source="float16[3]"), "float16 is not supported"),
        (fake.chain("sum(_, 9)"), "eager mode now refuses"),
    ],
)
def test_a_case_that_the_target_did_not_test_is_undecided(recheck, graph, reason):
    with pytest.raises(UserError, match=f"whether 0123456789 is fixed: .*{reason}"):
        recheck(graph)


def test_one_variant_that_compiles_nothing_leaves_it_undecided(recheck, executor, monkeypatch):
    judge = executor.judge

    def judge_without_dynamic(target, pipeline, *rest):
        return [
            replace(v, fell_back=pipeline.variant == "dynamic")
            for v in judge(target, pipeline, *rest)
        ]

    monkeypatch.setattr(executor, "variants", lambda *_: ["default", "dynamic"])
    monkeypatch.setattr(executor, "judge", judge_without_dynamic)
    with pytest.raises(UserError, match=r"\(dynamic\) compiled nothing"):
        recheck(fake.chain("relu(_)"))
