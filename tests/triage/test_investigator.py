"""The whole path, from a suspect to a folder, on the fake library's planted bugs."""

import os
import pickle
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from neuri.graph import Graph, read_graph
from neuri.graph.cut import keep
from neuri.graph.outcome import Outcome, Result
from neuri.oracle import Kind, Verdict
from neuri.process import Death, DeathKind
from neuri.triage import (
    Dismissed,
    Duplicate,
    Finding,
    Investigator,
    Stopped,
    Suppressions,
    Suspect,
    death_verdict,
    eager_verdict,
)
from neuri.triage.finding import Fault
from neuri.triage.reduction import Reduction
from tests import fake_library
from tests.fake_library import chain
from tests.pipelines import through

WRONG = Verdict(Outcome.FAULT, Kind.VALUE, variant="default")
SEGFAULT = eager_verdict(Death(DeathKind.CRASH, "SIGSEGV"))
HANG = eager_verdict(Death(DeathKind.HANG))


def start(folder, **options):
    library = fake_library.FakeLibrary()
    return Investigator(library, folder / "findings", folder, fake_library.rules(), **options)


@pytest.fixture
def triage(tmp_path):
    with start(tmp_path) as investigator:
        yield investigator


def reduced(finding):
    return read_graph(finding.reproducer.with_name("reduced.graph"))


def test_a_fault_in_thirty_nodes_reduces_to_its_exact_minimum(triage):
    filler = [
        "add(_, _)",
        "roll(_, 2)",
        "flip(_)",
        "pad(_, 1)",
        "transpose(_)",
        "copy(_)",
        "neg(_)",
    ]
    graph = chain(*filler * 2, "abs(_)", "neg(_)", *filler * 2)
    assert len(graph) == 30

    finding = triage.investigate(Suspect(graph, "fake.compiler", WRONG))

    program = read_graph(finding.reproducer.with_name("minimal.graph")).program()
    assert [node.api for node in program.nodes] == ["fake.abs", "fake.neg"]
    assert [(s.type, s.recipe.name) for s in program.sources] == [(("float32", (3,)), "normal")]
    assert (finding.stage, finding.node, finding.kind) == ("fused", "fake.neg", "wrong-value")
    assert finding.valid


def test_a_finding_is_a_folder_whose_script_fails(triage):
    finding = triage.investigate(Suspect(chain("abs(_)", "neg(_)"), "fake.compiler", WRONG))

    environment = os.environ | fake_library.FakeLibrary().environment(None)
    run = subprocess.run([sys.executable, finding.reproducer], env=environment, capture_output=True)
    assert run.returncode == 1
    assert b"AssertionError" in run.stderr
    report = finding.reproducer.with_name("report.md").read_text()
    assert report.startswith("# [fused] abs + neg: neg(abs(x)) gives wrong values (the sign is")
    assert "| fake | 1.0 |" in report
    assert "| traced | Does not show |" in report
    assert [each.name for each in finding.reproducer.parents[1].iterdir()] == [finding.id]
    assert triage.cpu_seconds() > 0


@pytest.mark.parametrize("shows_it", [True, False])
def test_a_script_uses_the_librarys_checker_if_that_shows_the_fault(triage, monkeypatch, shows_it):
    checker = "raise type('GradcheckError', (Exception,), {})('Jacobian mismatch')\n"
    checker = checker if shows_it else "pass\n"
    monkeypatch.setattr(fake_library.FakeLibrary, "has_short_scripts", True)
    monkeypatch.setattr(triage.executor, "readable", lambda *_: None)
    monkeypatch.setattr(triage.executor, "short_script", lambda *_: checker)

    finding = triage.investigate(Suspect(chain("abs(_)", "neg(_)"), "fake.compiler", WRONG))

    assert (finding.reproducer.read_text() == checker) is shows_it


def test_a_cut_turns_an_intermediate_into_an_input(triage):
    graph = chain("relu(_)", "mul(_, _)", "abs(_)", "neg(_)", source="float32[1, 3] = full(2.0)")
    snapshots = triage.executor.intermediates(graph, 10)

    program = keep(graph.program(), [2, 3], snapshots)
    assert [source.recipe for source in program.sources] == [("full", (4.0,), {})]
    assert Graph(program).apis == ["fake.abs", "fake.neg"]


def test_a_fault_moves_to_the_node_that_first_goes_wrong(triage):
    graph, pipeline = (
        chain("abs(_)", "neg(_)", "floor(_)", "flip(_)"),
        through(fake_library.FakeLibrary(), "fused"),
    )
    fault = Fault(graph, "fake.compiler", pipeline, SEGFAULT)
    reduction = Reduction(triage.executor, fake_library.rules(), fault, 10)

    assert reduction.move_upstream()
    assert (reduction.fault.graph.apis, reduction.fault.kind) == (
        ["fake.abs", "fake.neg"],
        Kind.VALUE,
    )
    assert not reduction.move_upstream()


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_literals_that_the_fault_does_not_need_go_even_when_time_is_up(triage, dtype):
    graph = chain("abs(_)", "neg(_)", source=f"{dtype}[3] = literal(2, -1, 3)")
    fault = Fault(graph, "fake.compiler", through(fake_library.FakeLibrary(), "fused"), WRONG)
    reduction = Reduction(triage.executor, fake_library.rules(), fault, 10)

    reduction.simplify(lambda: False)
    assert [each.recipe.name for each in reduction.fault.graph.program().sources] == ["normal"]


def test_a_crash_in_a_mode_keeps_its_calls_valid():
    class AlwaysCrashes:
        library = fake_library.FakeLibrary()

        def plain(self, graph, seconds):
            return SEGFAULT if graph.program().modes else Verdict(Outcome.VALID)

    graph = Graph.parse(chain("add(_, _)").text() + "under deadly()")
    fault = Fault(graph, "fake.eager", None, SEGFAULT)
    reduction = Reduction(AlwaysCrashes(), fake_library.rules(), fault, 10)

    reduction.simplify(lambda: True)
    assert reduction.fault.graph != graph
    assert [len(node.args) for node in reduction.fault.graph.program().nodes] == [2]


def test_other_cases_of_one_cause_are_duplicates(triage, tmp_path):
    first = triage.investigate(Suspect(chain("abs(_)", "neg(_)"), "fake.compiler", WRONG))
    by_pattern = chain("flip(_)", "abs(_)", "neg(_)", "relu(_)", source="int32[4, 4]")

    known = pickle.loads(pickle.dumps(triage.known))
    assert known.likely(Suspect(by_pattern, "fake.compiler", WRONG))[0].id == first.id
    assert triage.investigate(Suspect(by_pattern, "fake.compiler", WRONG)) == Duplicate(first.id)
    assert known.contains(by_pattern, "fake.compiler")
    assert not known.contains(by_pattern, "fake.eager")
    assert not known.contains(chain("neg(_)", "abs(_)"), "fake.compiler")
    with start(tmp_path) as resumed:
        assert resumed.known.faults == triage.known.faults


def test_an_id_is_the_same_in_every_campaign(tmp_path):
    graphs = [chain("abs(_)", "neg(_)"), chain("flip(_)", "abs(_)", "neg(_)", source="int32[9]")]
    ids = []
    for number, graph in enumerate(graphs):
        with start(tmp_path / str(number)) as triage:
            ids.append(triage.investigate(Suspect(graph, "fake.compiler", WRONG)).id)
    assert ids[0] == ids[1]


def test_an_exception_is_blamed_on_the_first_stage_that_raises(triage):
    graph = chain("relu(_)", "transpose(_)", "transpose(_)", "neg(_)")
    verdict = Verdict(Outcome.FAULT, Kind.EXCEPTION, "IndexError: no axis 2", "default")
    finding = triage.investigate(Suspect(graph, "fake.compiler", verdict))
    assert (finding.kind, finding.stage, finding.nodes) == ("exception", "traced", 2)

    said = "IndexError: no axis 5 in a permutation"
    again = Verdict(Outcome.FAULT, Kind.EXCEPTION, said, "default", origin="fake")
    assert triage.known.duplicate(Suspect(chain("neg(_)"), "fake.compiler", again)) == finding.id


def test_a_crash_of_the_compiler(triage):
    verdict = death_verdict(Death(DeathKind.CRASH, "SIGABRT"))
    graph = chain("neg(_)", "floor(_)", "flip(_)", "relu(_)")
    finding = triage.investigate(Suspect(graph, "fake.compiler", verdict))
    assert (finding.kind, finding.stage, finding.valid) == ("crash", "fused", True)
    assert reduced(finding).apis == ["fake.floor", "fake.flip"]


def test_a_crash_outside_the_rules_says_that_its_graph_is_not_valid(triage):
    graph = chain("neg(_)", "pad(_, -40)", "relu(_)")
    finding = triage.investigate(Suspect(graph, "fake.eager", SEGFAULT))
    assert (finding.title, finding.valid) == ("[eager] pad: crash (SIGSEGV)", False)
    assert reduced(finding).program().nodes[0].args[1] == -1
    assert triage.known.contains(chain("pad(_, -3)"), "fake.eager")
    assert not triage.known.contains(chain("pad(_, 3)"), "fake.eager")


def test_an_internal_assertion_on_a_valid_graph(triage):
    verdict = eager_verdict(Result(Outcome.FAULT, "InternalError: at reduce.cpp:12"))
    graph = chain("sum(_, 1)", source="float32[0, 5]")
    finding = triage.investigate(Suspect(graph, "fake.eager", verdict))
    assert (finding.signature, finding.valid) == ("fake internal-assertion at reduce.cpp:12", True)

    def duplicate(line):
        other = eager_verdict(Result(Outcome.FAULT, f"InternalError: at reduce.cpp:{line}"))
        return triage.known.duplicate(Suspect(graph, "fake.eager", other))

    assert (duplicate(13), duplicate(120)) == (finding.id, None)


def test_a_hang_is_a_fault_unless_a_huge_argument_asked_for_it(triage):
    huge = chain("roll(_, -7)", "roll(_, 1000000000)")
    dismissal = triage.investigate(Suspect(huge, "fake.eager", HANG))
    assert dismissal == Dismissed("follows from a huge argument")

    unreduced = Suspect(chain("neg(_)", "roll(_, -7)"), "fake.eager", HANG)
    assert triage.investigate(unreduced, seconds=0) == dismissal

    small = chain("roll(_, -7)", source="float32[1, 1]")
    assert triage.investigate(Suspect(small, "fake.eager", HANG), seconds=1).kind == "hang"


@pytest.mark.parametrize(
    ("call", "target", "verdict", "reason"),
    [
        ("neg(_)", "fake.eager", SEGFAULT, "not repeated in a fresh process"),
        ("neg(_)", "fake.compiler", WRONG, "not repeated in a fresh process"),
        ("jitter(_)", "fake.compiler", WRONG, "randomness"),
    ],
)
def test_dismissals(triage, call, target, verdict, reason):
    assert triage.investigate(Suspect(chain(call), target, verdict)) == Dismissed(reason)


def test_a_suppressed_fault_leaves_no_folder_and_is_still_avoided(tmp_path):
    file = tmp_path / "filed.txt"
    file.write_text("# Filed last week.\n\n[fused] * neg: wrong  # With a comment.\n")
    suspect = Suspect(chain("abs(_)", "neg(_)"), "fake.compiler", WRONG)
    with start(tmp_path, suppressions=Suppressions.read(file)) as triage:
        assert [triage.investigate(suspect) for _ in range(2)] == [Dismissed("suppressed")] * 2
        assert triage.known.contains(suspect.graph, "fake.compiler")
        other = triage.investigate(Suspect(chain("pad(_, -1)"), "fake.eager", SEGFAULT))
    assert isinstance(other, Finding)
    assert [each.name for each in (tmp_path / "findings").iterdir()] == [other.id]
    assert Suppressions((other.id,)).cover(other.id, other.title)


def test_another_thread_can_stop_an_investigation(triage, tmp_path):
    def stop_once_it_works():
        while not triage.cpu_seconds():
            time.sleep(0.05)
        triage.stop()

    stopper = threading.Thread(target=stop_once_it_works)
    stopper.start()
    with pytest.raises(Stopped):
        triage.investigate(Suspect(chain("roll(_, -7)"), "fake.eager", HANG))
    stopper.join()
    assert not list(tmp_path.glob("findings/*"))


def test_a_literal_that_is_needed_for_one_value_shrinks_to_that_value():
    def plain(graph, _):
        recipe = graph.program().sources[0].recipe
        fails = recipe.name in ("literal", "full") and -99 in recipe.args
        return SEGFAULT if fails else Verdict(Outcome.VALID)

    executor = SimpleNamespace(library=fake_library.FakeLibrary(), plain=plain)
    graph = chain("abs(_)", source="int32[4] = literal(3, -99, 0, 7)")
    reduction = Reduction(
        executor, fake_library.rules(), Fault(graph, "fake.eager", None, SEGFAULT), 10
    )

    reduction.simplify(lambda: True)
    [source] = reduction.fault.graph.program().sources
    assert (source.recipe[:2], source.type.shape) == (("full", (-99,)), (1,))


@pytest.mark.parametrize(("kind", "is_short"), [(Kind.VALUE, True), (Kind.HANG, False)])
def test_a_try_gets_less_time_once_one_has_finished_unless_the_fault_is_a_hang(kind, is_short):
    limits, verdict = [], Verdict(Outcome.FAULT, kind, variant="default")

    def judge(target, pipeline, graphs, seconds, is_try):
        limits.append(seconds)
        return [Verdict(Outcome.VALID)] * len(graphs)

    library = fake_library.FakeLibrary()
    executor = SimpleNamespace(library=library, judge=judge, cpu_seconds=float)
    pipeline = library.targets["fake.compiler"].pipeline("default")
    fault = Fault(chain("abs(_)", "neg(_)"), "fake.compiler", pipeline, verdict)
    reduction = Reduction(executor, fake_library.rules(), fault, 60)
    for graph in chain("abs(_)"), chain("neg(_)"):
        reduction._judged([graph], fault.pipeline)
    assert limits[0] == 60 and (limits[1] < 60) is is_short
