"""Whole campaigns on the fake library."""

from dataclasses import replace
from pathlib import Path

import pytest

from neuri.coverage import Numbering
from neuri.errors import UserError
from neuri.fuzz import coordinator
from neuri.fuzz.settings import Strategy
from neuri.fuzz.strategies import ORIGINS
from neuri.graph import lineage
from neuri.measure.cover.replay import read_corpus, replay
from neuri.store import Store
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import WithoutCompiler, WithoutCompilerAtFirstUse

pytestmark = needs_traps


def corpus(folder):
    with Store(folder) as store:
        kept = store.entries.of("fake.eager", pytest.fail)
        return [(entry.graph, entry.origin, list(sites)) for entry, sites, _ in kept]


@pytest.mark.slow
def test_one_seed_gives_one_campaign(campaign, tmp_path):
    first, second, other = (
        campaign(out, seed=s, runs=2500)[0] for out, s in zip("abc", (1, 1, 2), strict=True)
    )
    assert first.tally.runs == 2500 and first.corpus > 50
    assert corpus(tmp_path / "a") == corpus(tmp_path / "b") != corpus(tmp_path / "c")
    assert first.targets["fake.eager"].origins == second.targets["fake.eager"].origins
    assert first.tally != other.tally
    assert first.tally.bugs == 0
    # Generated graphs have two nodes or more, and five on average, until they are shrunk.
    sizes = [len(graph) for graph, origin, _ in corpus(tmp_path / "a") if origin == "generate"]
    assert min(sizes) == 1 and sum(sizes) < 3 * len(sizes)


def test_the_corpus_of_two_workers_replays_to_what_was_counted(campaign, library, tmp_path):
    status, _ = campaign(jobs=2, runs=1500)
    assert status.tally.runs == 1500
    graphs = read_corpus(tmp_path / "out", pytest.fail).graphs
    sites = replay(library, Numbering.of(library.native_files()), graphs).sites
    claimed = {site for *_, reached in corpus(tmp_path / "out") for site in reached}
    # The replay also counts the site of the lazy initialisation, which admitted nothing.
    assert len(claimed) == status.sites and claimed < set(sites)
    assert all(reached for _, origin, reached in corpus(tmp_path / "out") if origin != "seed")


def test_a_campaign_resumes(campaign, tmp_path):
    first, _ = campaign()
    kept = corpus(tmp_path / "out")
    second, _ = campaign()
    assert second.tally.runs == 800 and second.sites > first.sites
    assert corpus(tmp_path / "out")[: len(kept)] == kept
    claimed = [site for *_, sites in corpus(tmp_path / "out") for site in sites]
    assert len(claimed) == len(set(claimed)) == second.sites


def test_a_new_version_of_the_library_replays_the_corpus(campaign, library):
    first, _ = campaign()
    second, listener = campaign(library=replace(library, release="2.0"), runs=first.corpus + 1)
    assert "fake has changed" in listener.warnings[0]
    assert second.sites >= first.sites and second.libraries == {"fake": "2.0"}


@pytest.mark.parametrize("strategy", [Strategy.BLIND, Strategy.NEURI])
def test_other_strategies_do_not_build_on_what_they_find(campaign, tmp_path, strategy):
    status, _ = campaign(strategy=strategy)
    with Store(tmp_path / "out") as store:
        entries = [entry for entry, *_ in store.entries.of("fake.eager", pytest.fail)]
    assert status.sites > 30
    assert max(len(lineage.steps(entry.lineage)) for entry in entries) <= 2
    if strategy is Strategy.NEURI:
        assert {(each.origin, len(each.graph)) for each in entries[1:]} == {("generate", 5)}


def test_a_crash_or_hang_costs_one_case_and_is_saved(campaign, seeds, tmp_path):
    (seeds / "crash.graph").write_text(fake.chain("neg(_)", "pad(_, -1)").text())
    campaign.rules.write_text(
        fake._RULES.replace("-8 <= shift and shift <= 8", "shift == 0")
        + "record fake.roll(x, -7)\n tensor x[2, 2]\n yields [2, 2]\n row float32 -> float32"
    )
    status, listener = campaign(runs=60)
    assert status.tally.runs == 60 and status.tally.faults >= 2 and status.pending == 0
    evidence = [path.read_text() for path in tmp_path.glob("out/suspects/*/evidence.txt")]
    assert any("SIGSEGV" in text and "Native stack" in text and "_pad" in text for text in evidence)
    assert any("hang" in text and "_roll" in text for text in evidence)
    assert {"crash", "hang"} <= {finding.kind for finding in listener.findings}
    assert "seed seeds/crash.graph" in {finding.lineage for finding in listener.findings}


def test_planted_compiler_faults_become_findings(campaign, tmp_path):
    status, listener = campaign(targets=("fake.compiler",), runs=3000)
    compiler = [each for each in listener.findings if each.target == "fake.compiler"]
    assert sorted(each.kind for each in compiler) == ["crash", "exception", "wrong-value"]
    assert status.dismissed and status.tally.bugs == 0
    assert status.targets["fake.compiler"].tally.unsupported > 0
    with Store(tmp_path / "out") as store:
        stored, samples = store.findings.all(), store.dismissals.all()
    assert {each.reason for each in samples} == set(status.dismissed)
    assert {each.id for each in stored} == {each.id for each in listener.findings}
    for finding in stored:
        first, *later = map(lineage.origin, lineage.steps(finding.lineage))
        assert first in ("seed", "record", "rule", "generate", "gap", "muffin")
        assert not set(later) - set(ORIGINS)
        assert finding.lineage in Path(finding.reproducer).with_name("report.md").read_text()
    origins = status.targets["fake.compiler"].origins
    assert origins["near_miss"].runs and origins["hazard"].runs


@pytest.mark.parametrize(
    "kind", [WithoutCompiler, pytest.param(WithoutCompilerAtFirstUse, marks=pytest.mark.slow)]
)
def test_an_unusable_target_stops_only_a_campaign_that_named_it(
    campaign, library, monkeypatch, kind
):
    monkeypatch.setattr(coordinator, "_START_UP_SECONDS", 0)
    monkeypatch.setattr(coordinator, "_HEAD_START_SECONDS", 0)
    broken = kind(library.file)
    status, listener = campaign(library=broken, targets=(), runs=2000, strategy=Strategy.NEURI)
    assert "going on without fake.compiler: it needs a C++ compiler" in listener.warnings
    assert status.targets["fake.eager"].origins["self_check"].runs > 0
    assert not status.tally.bugs
    with pytest.raises(UserError, match="needs a C"):
        campaign(library=broken, targets=("fake.compiler",))


def test_our_own_errors_are_counted_and_saved(campaign, seeds, tmp_path):
    (seeds / "ours.graph").write_text(fake.chain("jitter(_, oops=1)").text())
    status, listener = campaign(runs=20)
    [saved] = tmp_path.glob("out/bugs/*.txt")
    assert status.tally.bugs == 1 and "a bug of ours" in saved.read_text()
    assert any(str(saved) in warning for warning in listener.warnings)


def test_a_rule_is_set_aside_if_it_keeps_failing_or_its_api_is_absent(campaign):
    wrong = "rule fake.transpose(x, 1)\n tensor x[a]\n yields [a]\n dtypes one\n example a=2\n"
    newer = wrong.replace("transpose", "newer")
    campaign.rules.write_text(campaign.rules.read_text() + wrong + newer)
    status, listener = campaign(runs=1500)
    assert "going on without what this fake lacks: fake.newer" in listener.warnings
    assert status.set_aside == ["rule fake.transpose(x, 1)"]


def test_bad_seeds_are_skipped_with_their_cause(campaign, seeds):
    (seeds / "broken.graph").write_text("neuri-graph 1 fake\n\nx = fake.neg(y)\n")
    (seeds / "forbidden.graph").write_text(fake.chain("system(_)").text())
    (seeds / "refused.graph").write_text(fake.chain("sum(_, 5)").text())
    before = {path: path.read_bytes() for path in seeds.iterdir()}
    status, listener = campaign(runs=20)
    broken, forbidden, refused = listener.warnings
    assert "broken.graph:3: 'y' is not defined" in broken
    assert "forbidden.graph: fake.system is not an operator" in forbidden
    assert "refused.graph: it does not run" in refused
    assert status.tally.runs == 20
    assert before == {path: path.read_bytes() for path in seeds.iterdir()}


@pytest.mark.parametrize(
    ("text", "message"),
    [("nonsense", "no usable .graph file"), (fake.chain("sum(_, 5)").text(), "none of the seeds")],
)
def test_no_seed_left_is_an_error(campaign, seeds, text, message):
    (seeds / "good.graph").write_text(text)
    with pytest.raises(UserError, match=message):
        campaign()


def test_the_campaign_may_not_be_inside_the_corpus(campaign):
    with pytest.raises(UserError, match="inside the corpus"):
        campaign("seeds/out")


def test_a_library_whose_shared_objects_are_not_found_is_not_fuzzed_silently(campaign):
    _, listener = campaign(library=fake.FakeLibrary(), runs=5)
    assert any("the shared objects of fake" in warning for warning in listener.warnings)
