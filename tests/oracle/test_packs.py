"""Graphs that share a compile get the verdicts that they get alone."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

from neuri.oracle import Judge, packs
from neuri.stages.observation import Failure, Place, Role, Value
from tests import fake_library
from tests.fake_library import chain

TARGET = "fake.compiler"
RIGHT = [chain("relu(_)", "neg(_)", source=f"float32[{size}, 3]") for size in range(1, 6)]
CANCELLING = chain("sum(_, 1)", source="float32[1, 3] = literal(1e8, -1e8, 1.0)")
WRONG = chain("abs(_)", "neg(_)")
RAISING = chain("transpose(_)", "transpose(_)")
ODD = {
    "wrong": WRONG,
    "raises": RAISING,
    "excused": CANCELLING,
    "unsupported": chain("neg(_)", source="float16[2]"),
    "falls back": chain("copy(_)"),
    "invalid": chain("sum(_, 9)"),
}


class PackingLibrary(fake_library.FakeLibrary):
    def own_targets(self):
        eager, compiler = super().own_targets()
        return [eager, replace(compiler, tuning=replace(compiler.tuning, pack_nodes=20))]


class Observer:
    def __init__(self):
        self.compiles, self.faults = [], []

    def around(self, positions, graph=None, variant=None):
        self.compiles.append(positions)
        return nullcontext()

    def report(self, positions, graph, verdict):
        self.faults.append((positions, graph, verdict))


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "_ALONE_EVERY", 1 << 40)
    return Judge(PackingLibrary(), tmp_path, fake_library.rules())


def packed(judge, graphs):
    observer = Observer()
    verdicts = judge.judge(TARGET, graphs, lambda at: observer.around((at,)), packs=observer)
    return verdicts, observer


def plant(monkeypatch, spoil):
    """`spoil` changes the compiler's run of a graph with more than three results."""
    run = fake_library.Compiler.run

    def spoiled(stage, executor, job):
        result = run(stage, executor, job)
        return spoil(result) if len(job.case.returns) > 3 else result

    monkeypatch.setattr(fake_library.Compiler, "run", spoiled)


def test_graphs_that_pass_or_are_excused_share_one_compile(judge):
    verdicts, observer = packed(judge, [*RIGHT, CANCELLING])
    assert observer.compiles == [(0, 1, 2, 3, 4, 5)]
    assert [(each.tested, each.dismissed) for each in verdicts[-2:]] == [
        (True, None),
        (True, "rounding"),
    ]


def test_a_pack_is_limited_in_nodes(judge):
    _, observer = packed(judge, RIGHT * 3)
    assert sorted(map(len, observer.compiles)) == [5, 10]


@pytest.mark.parametrize("odd", ODD)
def test_only_the_odd_member_is_blamed_wherever_it_is(judge, odd):
    for position in range(len(RIGHT) + 1):
        graphs = [*RIGHT[:position], ODD[odd], *RIGHT[position:]]
        verdicts, observer = packed(judge, graphs)
        assert verdicts == judge.judge(TARGET, graphs)
        assert observer.faults == []


def test_odd_members_do_not_hide_each_other(judge):
    graphs = [*ODD.values(), *RIGHT, WRONG]
    verdicts, observer = packed(judge, graphs)
    assert verdicts == judge.judge(TARGET, graphs)
    assert observer.faults == []


def test_a_failure_that_names_its_node_costs_two_more_compiles(judge, monkeypatch):
    plant(monkeypatch, lambda run: replace(run, nodes_to_blame=frozenset({5})))
    _, observer = packed(judge, [*RIGHT[:2], RAISING, *RIGHT[2:]])
    assert observer.compiles == [(0, 1, 2, 3, 4, 5), (0, 1, 3, 4, 5), (2,)]


def negate_second(run):
    place = Place(0, Role.OUTPUT, 1)
    run.values[place] = Value("float32", 1 - run.values[place].data)
    return run


def alias_two_members(run):
    run.aliases.add((Place(0, Role.OUTPUT, 1), Place(0, Role.OUTPUT, 0)))
    return run


@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (negate_second, "wrong-value"),
        (alias_two_members, "aliasing"),
        (lambda _: Failure("IndexError: too many buffers"), "exception"),
    ],
)
def test_a_fault_that_needs_the_pack_is_reported_on_the_pack(judge, monkeypatch, spoil, kind):
    plant(monkeypatch, spoil)
    verdicts, observer = packed(judge, RIGHT)
    assert all(each.compared and not each.fault for each in verdicts)
    [(positions, graph, verdict)] = observer.faults
    assert (positions, len(graph), verdict.kind) == ((0, 1, 2, 3, 4), 10, kind)
    assert judge.judge(TARGET, [graph]) == [verdict]


def test_a_members_own_fault_does_not_hide_the_packs(judge, monkeypatch):
    plant(monkeypatch, negate_second)
    verdicts, observer = packed(judge, [WRONG, *RIGHT])
    assert [each.fault for each in verdicts] == [True] + [False] * 5
    assert [positions for positions, _, _ in observer.faults] == [(1, 2, 3, 4, 5)]
