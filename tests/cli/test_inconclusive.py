"""A campaign passes only if it has tested what it was asked to, and `neuri triage` finishes one."""

import json
import shutil
from contextlib import closing

import pytest
from typer.testing import CliRunner

from neuri import api
from neuri.cli.app import app
from neuri.errors import UserError
from neuri.fuzz import coordinator, suspects
from neuri.fuzz.settings import Settings
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import registered
from neuri.oracle import Kind, Verdict
from neuri.stages.observation import Failure
from neuri.store import Store
from neuri.triage import Investigator, Suspect
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.fixtures import campaign, library, seeds
from tests.fuzz.guided_fake import GuidedFake, Listener

__all__ = ["campaign", "library", "seeds"]
pytestmark = needs_traps


@pytest.fixture
def neuri(campaign, library, tmp_path, monkeypatch):
    """Gives a command's exit status and JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with registered(library):
            result = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    return run


@pytest.fixture
def mutate(neuri):
    usual = ["--out", "out", "--jobs", "1", "--rules", "fake.rules", "--target", "fake.eager"]
    return lambda *options: neuri("mutate", "seeds", *usual, *options)


@pytest.fixture
def crashing(seeds):
    (seeds / "crash.graph").write_text(fake.chain("pad(_, -1)").text())


@pytest.fixture
def leave_waiting(mutate, crashing):
    def run(*options):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(suspects.Suspects, "investigate_next", lambda *_: 0)
            return mutate("--runs", "2", *options)

    return run


def test_a_waiting_suspect_is_inconclusive_until_triage(neuri, leave_waiting, tmp_path):
    code, before = leave_waiting("--fail-on-finding")
    assert (code, before["pending"], before["inconclusive"]) == (4, 1, True)
    summary = api.status("out")
    assert (summary.pending, summary.untested, summary.inconclusive) == (1, (), True)

    code, after = neuri("triage", "out", "--fail-on-finding")
    assert (code, after["pending"], after["findings"], after["inconclusive"]) == (1, 0, 1, False)
    assert after["targets"] == before["targets"] and after["triage_cpu_seconds"] > 0
    assert neuri("status", "out") == (0, after)
    assert neuri("triage", "out")[0] == 0
    with pytest.raises(UserError, match="not a campaign"):
        neuri("triage", "typo")
    assert not (tmp_path / "typo").exists()


def test_a_campaign_on_a_compiler_leaves_eager_crashes_for_later(neuri, crashing):
    options = "--out out --jobs 1 --rules fake.rules --target fake.compiler --runs 2 --seed 1"
    code, before = neuri("mutate", "seeds", *options.split(), "--fail-on-finding")
    assert (code, before["findings"], before["triage_cpu_seconds"]) == (0, 0, 0)
    assert before["pending"] == before["deferred"] == api.status("out").deferred >= 1

    _, after = neuri("triage", "out")
    assert (after["pending"], after["deferred"]) == (0, 0) and after["findings"] >= 1


class _Unauditable(fake.FakeExecutor):
    def audit(self, program):
        return Failure("RuntimeError: it does not run under an audit")


class _UnauditableLibrary(GuidedFake):
    def executor(self, cache):
        return _Unauditable()


@pytest.mark.slow
def test_an_unexamined_difference_is_no_pass_and_no_dismissal(campaign, library, seeds, tmp_path):
    wrong = seeds / "good.graph"
    wrong.write_text(fake.chain("abs(_)", "neg(_)").text())
    unauditable = _UnauditableLibrary(library.file)
    status, listener = campaign(library=unauditable, targets=("fake.compiler",), runs=50)
    assert status.tally.unexamined and "could not be examined" not in status.dismissed
    assert Kind.VALUE not in [each.kind for each in listener.findings]
    with registered(unauditable):
        checked = CliRunner().invoke(
            app, ["check", str(wrong), "--target", "fake.compiler", "--json"]
        )
        shown = CliRunner().invoke(app, ["status", str(tmp_path / "out")])
    assert (checked.exit_code, json.loads(checked.stdout)["verdict"]) == (4, "not-examined")
    assert "Unexamined" in shown.stdout


@pytest.mark.slow
def test_a_named_target_must_test_something_in_this_run(neuri, mutate):
    assert mutate("--runs", "1", "--fail-on-finding")[0] == 0
    code, status = mutate("--runs", "1", "--target", "fake.compiler", "--fail-on-finding")
    assert (code, status["untested"]) == (4, ["fake.compiler"])
    assert neuri("triage", "out", "--fail-on-finding")[0] == 4
    code, status = mutate("--time", "0.000001s")
    assert (code, status["untested"], status["valid"]) == (0, ["fake.eager"], 2)


@pytest.mark.slow
def test_a_suspect_whose_triage_fails_still_waits(mutate, crashing, monkeypatch, tmp_path):
    monkeypatch.setattr(Investigator, "investigate", lambda *_: 1 / 0)
    code, status = mutate("--runs", "2", "--fail-on-finding")
    assert (code, status["pending"], status["dismissed"]) == (4, 1, {})
    assert len(list(tmp_path.glob("out/bugs/*"))) == status["own_errors"] == 1
    shutil.rmtree(tmp_path / "out" / "suspects")
    assert api.triage("out").pending == 0


@pytest.mark.slow
def test_triage_uses_the_options_of_the_campaign(
    neuri, leave_waiting, library, tmp_path, monkeypatch
):
    (tmp_path / "filed.txt").write_text("pad: crash")
    leave_waiting("--suppress", "filed.txt", "--watch", str(library.file))
    monkeypatch.chdir(tmp_path / "seeds")
    code, status = neuri("triage", "../out", "--fail-on-finding")
    assert (code, status["dismissed"]) == (0, {"suppressed": 1})
    (tmp_path / "filed.txt").unlink()
    with pytest.raises(UserError, match=r"run with --suppress .*filed\.txt, which is gone"):
        neuri("triage", "../out")
    with pytest.raises(UserError, match="cannot be tested on cuda"):
        neuri("triage", "../out", "--suppress", "/dev/null", "--device", "cuda")


@pytest.mark.slow
def test_triage_asks_for_the_options_that_a_campaign_did_not_record(
    neuri, leave_waiting, library, tmp_path
):
    operators = shutil.copy(library.file, "libops.so")
    leave_waiting("--watch", operators)
    with Store(tmp_path / "out", write=True) as store:
        store.put("options", None)
        store.commit(store.status())
    with pytest.raises(UserError, match=r"covered .*libops\.so"):
        neuri("triage", "out")
    assert neuri("triage", "out", "--watch", operators)[1]["findings"] == 1


def test_a_fault_is_open_once_its_line_is_taken_out(campaign, crashing, tmp_path):
    filed = tmp_path / "filed.txt"
    filed.write_text("pad: crash\n0123456789 filed in March\n")
    status, listener = campaign(runs=2, suppressions=filed)
    assert (status.findings, status.dismissed) == (0, {"suppressed": 1})
    unmatched = [each for each in listener.warnings if "filed.txt" in each]

    filed.write_text("")
    status, listener = campaign(runs=1, suppressions=filed)
    assert (status.findings, status.pending) == (1, 0)
    assert unmatched == [
        f"{filed}:2: '0123456789 filed in March' matched no finding of this campaign"
    ]
    filed.write_text(listener.findings[0].id)
    assert campaign(runs=1, suppressions=filed)[0].suppressed == 1
    assert campaign(runs=1)[0].findings == 1


@pytest.mark.slow
def test_no_suspect_is_dropped_and_a_large_backlog_goes_before_the_search(
    campaign, library, tmp_path, monkeypatch
):
    graph = fake.chain("relu(_)")
    with Store(tmp_path / "out", write=True) as store:
        settings = Settings(tmp_path / "out", tmp_path)
        with closing(suspects.Suspects(library, store, settings, pytest.fail)) as queue:
            monkeypatch.setattr(suspects, "suspect_signature", lambda each, _: each.verdict.message)
            for number in range(503):
                verdict = Verdict(Outcome.FAULT, Kind.CRASH, f"crash {number}")
                queue.add(Suspect(graph, "fake.eager", verdict), "")
            assert (store.suspects.count_pending(), queue.dismissed) == (503, {})
        store.commit(store.status())
    monkeypatch.setattr(coordinator, "_BACKLOG_SHARE", 0.0)
    status, _ = campaign(runs=None, listener=Listener(until=lambda now: now.tally.runs > 0))
    assert status.dismissed["not repeated in a fresh process"] >= 3


@pytest.mark.parametrize(("seconds", "is_triaged"), [(None, False), (120, True)])
def test_a_time_limit_that_is_near_puts_triage_before_the_search(
    campaign, library, tmp_path, monkeypatch, seconds, is_triaged
):
    with Store(tmp_path / "out", write=True) as store:
        settings = Settings(tmp_path / "out", tmp_path)
        with closing(suspects.Suspects(library, store, settings, pytest.fail)) as queue:
            for number in range(20):
                verdict = Verdict(Outcome.FAULT, Kind.CRASH, "crash", origin=f"f{number}")
                queue.add(Suspect(fake.chain("relu(_)"), "fake.eager", verdict), "")
        store.commit(store.status())
    for name, share in ("_TRIAGE_SHARE", 0.0), ("_BACKLOG_SHARE", 0.0), ("_CLOSING_SHARE", 1.0):
        monkeypatch.setattr(coordinator, name, share)
    listener = Listener(until=lambda now: now.tally.runs > 0)
    status, _ = campaign(runs=None, seconds=seconds, listener=listener)
    assert bool(status.dismissed.get("not repeated in a fresh process")) is is_triaged


def test_a_dismissed_sample_is_listed_with_a_graph_that_check_takes(neuri, campaign, monkeypatch):
    status, _ = campaign(
        targets=("fake.compiler",),
        runs=None,
        listener=Listener(until=lambda now: bool(now.dismissed)),
    )
    code, samples = neuri("findings", "out", "--dismissed")
    assert code == 0 and {each["reason"]: each["cases"] for each in samples} == status.dismissed
    sample = samples[0]
    monkeypatch.setattr("neuri.rules.load_rules", lambda _: fake.rules())
    code, verdict = neuri("check", sample["graph"], "--target", sample["target"])
    assert (code, verdict["reason"], verdict["kind"]) == (0, sample["reason"], sample["kind"])
    listing = CliRunner().invoke(app, ["findings", "out", "--dismissed"]).stdout
    assert sample["reason"] in listing and "check out/dismissed/" in listing
