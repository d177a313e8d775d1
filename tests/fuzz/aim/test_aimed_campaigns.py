"""Aimed campaigns on the fake library."""

import zlib
from dataclasses import replace

import pytest

from neuri.fuzz.suspects import Suspects
from neuri.libraries.common.overrides import Setting
from neuri.store import Store
from neuri.triage.report import read_overrides
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import GuidedFake, Listener

pytestmark = needs_traps


def entries(folder):
    with Store(folder) as store:
        targets = store.entries.targets()
        return {x.entry.graph for name in targets for x in store.entries.of(name, print)}


def test_it_keeps_to_its_operator_and_dtype_whatever_the_corpus_has(campaign, tmp_path):
    campaign()
    before = entries(tmp_path / "out")
    status, _ = campaign(ops=("TRANSPOSE",), dtypes=("half",))
    found = [graph.program() for graph in entries(tmp_path / "out") - before]
    assert status.targets["fake.eager"].origins["aimed"].valid > 100
    assert found
    for program in found:
        calls = [node for node in program.nodes if node.api == "fake.transpose"]
        assert "float16" in {node.outputs[0].dtype for node in calls}
    assert len({node.api for program in found for node in program.nodes}) > 2


class _Executor(fake.FakeExecutor):
    """It compiles nothing unless `fuse` is set, so the planted faults need that."""

    fuses = False

    def run_jobs(self, jobs):
        eager = fake.Eager("eager")
        return super().run_jobs([(stage if self.fuses else eager, job) for stage, job in jobs])


class WithSetting(GuidedFake):
    def settings(self):
        return [Setting("fake.fuse", ("fuse",), bool)]

    def executor(self, cache):
        executor = _Executor()
        executor.fuses = self.overrides.get("fake.fuse", False)
        return executor


@pytest.mark.slow
def test_a_suspect_keeps_its_setting_in_a_run_without(
    campaign, library, seeds, tmp_path, monkeypatch
):
    (seeds / "near.graph").write_text(fake.chain("abs(_)", "neg(_)").text())
    options = {"library": WithSetting(library.file), "targets": ("fake.compiler",), "ops": ("neg",)}
    with monkeypatch.context() as patch:
        patch.setattr(Suspects, "investigate_next", lambda *_: 0)
        status, _ = campaign(overrides=("fuse=True",), runs=500, **options)
    assert status.pending > status.deferred

    _, listener = campaign(runs=1, listener=Listener(until=lambda now: now.findings), **options)
    folders = [tmp_path / "out/findings" / each.id for each in listener.findings]
    assert {read_overrides(each) for each in folders} == {("fake.fuse=True",)}
    assert "fake.fuse=True" in (folders[0] / "report.md").read_text()


class _Noting(fake.FakeExecutor):
    def run_jobs(self, jobs):
        with self.file.open("a") as file:
            file.writelines(f"{job.variant}\n" for _, job in jobs)
        return super().run_jobs(jobs)


class WithVariants(GuidedFake):
    def own_targets(self):
        eager, target = super().own_targets()
        return [eager, replace(target, variants=("default", "odd"))]

    def executor(self, cache):
        executor = _Noting()
        executor.file = cache / "variants"
        return executor


def test_a_variant_chooses_the_targets_and_is_the_only_one_run(
    campaign, library, tmp_path, monkeypatch
):
    monkeypatch.setattr(Suspects, "investigate_next", lambda *_: 0)
    status, _ = campaign(library=WithVariants(library.file), targets=(), variants=("odd",), runs=40)
    assert status.targets["fake.compiler"].tally.runs == 40
    assert set((tmp_path / "variants").read_text().split()) == {"odd"}


def test_a_patch_of_native_code_says_which_functions_were_reached(campaign, library):
    ours = f"f{zlib.crc32(repr(('fake.relu', 'float32', [3, 3])).encode()) % 600}"  # The seed's.
    hunk = "@@ -{0},1 +{0},1 @@ static void {1}() {{\n-  a;\n+  b;\n"
    hunks = (hunk.format(*each) for each in enumerate((ours, "absent"), 1))
    patch = "--- a/branches.cpp\n+++ b/branches.cpp\n" + "".join(hunks)
    status, _ = campaign(
        patch=patch,
        runs=3000,
        listener=Listener(until=lambda now: "directed" in now.targets["fake.eager"].origins),
    )
    assert status.change["reached"] == [f"branches.cpp: {ours}"]
    assert list(status.change["skipped"]) == ["branches.cpp: absent"]
    assert status.targets["fake.eager"].origins["directed"].valid
