"""A kill from outside, such as the out-of-memory killer's, is no fault of the graph in flight."""

import pytest

from neuri.graph.outcome import Outcome
from neuri.oracle.trial import _failure_verdict
from neuri.process import Pool, Server
from neuri.stages.observation import Failure
from neuri.triage import check, death_verdict
from neuri.triage.executor import RemoteExecutor
from tests import fake_library as fake
from tests.coverage.sample import needs_traps
from tests.fuzz.guided_fake import ShortOfMemory
from tests.process import jobs


@needs_traps
def test_a_campaign_counts_kills_and_suspects_nobody(campaign, library, seeds, tmp_path):
    (seeds / "innocent.graph").write_text(fake.chain("floor(_)").text())
    status, listener = campaign(library=ShortOfMemory(library.file), runs=5)
    assert (status.findings, status.pending, status.tally.faults) == (0, 0, 0)
    assert not list((tmp_path / "out").glob("suspects/*"))
    [reason] = status.dismissed
    assert reason.startswith("killed from outside")
    assert any("lower --jobs" in warning for warning in listener.warnings)


def test_check_finds_neither_a_fault_nor_a_pass(library, tmp_path):
    with (
        RemoteExecutor(ShortOfMemory(library.file), tmp_path, []) as executor,
        pytest.raises(check.Refused, match="killed from outside"),
    ):
        check.check(executor, fake.chain("floor(_)"), "fake.compiler", fake.rules)


def test_a_task_that_is_killed_gets_one_more_try(tmp_path):
    marker = tmp_path / "kills"
    with Server(list) as server, Pool(server, 1) as pool:
        for run in (
            lambda: server.run(jobs.killed_while, marker, seconds=jobs.AMPLE),
            lambda: dict(pool.map(jobs.killed_while, [marker], jobs.AMPLE))[marker],
        ):
            marker.write_text("1")
            assert run() == "lived"
            marker.write_text("123")
            assert death_verdict(run()).outcome is Outcome.INVALID
            assert marker.read_text() == "3"


@pytest.mark.parametrize(
    "complaint", ["Killed signal terminated program cc1plus", "unable to execute command: Killed"]
)
def test_a_compiler_that_is_killed_is_no_fault(complaint):
    failure = Failure(f"CppCompileError: {complaint}", "the C++ compiler", compiling=True)
    assert _failure_verdict(failure, None).outcome is Outcome.INVALID
