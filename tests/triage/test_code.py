"""A suspect with code becomes one short finding for each cause."""

import ast
import textwrap

import pytest

from neuri.code.simpler.draft import Draft
from neuri.code.simpler.passes import simpler_expressions
from neuri.code.simpler.probes import Seen, probed, span
from neuri.graph import Graph, read_graph
from neuri.rules import load_rules
from neuri.triage import Duplicate, Investigator, Known, Suspect
from neuri.triage.identity import suspect_signature
from neuri.triage.investigator import KEEPS_STATE
from neuri.triage.report import read_known
from tests.triage.planted_code import TARGET, Library

LIBRARY = Library()
SETDEFAULT = """
table7 = {"a": v3, "b": y}
table7.setdefault("a", y * 2)
v9 = table7["a"] + table7["b"]
"""
FINALLY = """
v9 = v3
try:
    self.count += 1
finally:
    v9 = v9 + helper4(y, n)
"""


def graph(*parts, top=""):
    body = textwrap.indent("".join(parts).strip(), " " * 8)
    return Graph.parse(f"""neuri-graph 2 torch
input x: float64[4, 5] = normal()
input y: float64[4, 5] strides(1, 4) = normal(seed=2)
input n: int = 3
weight w: float64[5] = normal(seed=1)
run forward()
run forward(training=False)
code
{top}
def helper4(value, steps):
    while steps > 0:
        steps -= 1
        value = value * 0.5
    return value

class Model(torch.nn.Module):
    def __init__(self):
        global log2
        super().__init__()
        log2 = collections.deque(maxlen=4)
        self.scale = torch.nn.Parameter(weight(0))
        self.count = 0

    def forward(self, x, y, n):
        v1 = list(itertools.islice(itertools.count(), n))
        v2 = [x * i for i in v1]
        for i, each in enumerate(v2):
            log2.append((i, each.sum()))
        with torch.no_grad():
            v3 = helper4(v2[-1], n) * self.scale
{body}
        v5 = sorted(v1, key=lambda i: -i)
        return v5, torch.cumsum(v9, 0) + v5[0], len(log2)
""")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    with Investigator(LIBRARY, folder / "findings", folder, load_rules("torch")) as triage:
        yield triage


@pytest.fixture
def triage(started):
    started.known = Known(LIBRARY)
    return started


def suspect(triage, case):
    pipeline = LIBRARY.targets[TARGET].pipeline("default")
    [verdict] = triage.executor.judge(TARGET, pipeline, [case], 60)
    assert verdict.fault, verdict
    return Suspect(case, TARGET, verdict)


def reduced(finding):
    return read_graph(finding.reproducer.with_name("reduced.graph")).program()


def test_each_cause_gives_one_short_finding(triage):
    first = triage.investigate(suspect(triage, graph(SETDEFAULT)))
    assert first.signature == "torch rewriter wrong-result: code with dict.setdefault"
    program = reduced(first)
    assert len(program.code.splitlines()) <= 5 and "table0" in program.code
    assert len(program.plan) == 1 and not any(each.strides for each in program.sources)
    assert "`dict.setdefault`" in first.reproducer.with_name("report.md").read_text()

    again = graph("for _ in range(2):", textwrap.indent(SETDEFAULT, "    "))
    assert triage.investigate(suspect(triage, again)) == Duplicate(first.id)

    # The known fault does not hide another in the same program.
    both = suspect(triage, graph(SETDEFAULT, FINALLY.replace("v9 = v3", "")))
    assert suspect_signature(both, LIBRARY) != suspect_signature(suspect(triage, again), LIBRARY)
    second = triage.investigate(both)
    assert second.signature == "torch rewriter wrong-result: code with try/finally"
    assert triage.investigate(suspect(triage, graph(FINALLY))) == Duplicate(second.id)

    resumed = Known(LIBRARY, read_known(first.reproducer.parents[1], "torch"))
    programs = [graph(SETDEFAULT, f"v8 = {number}") for number in range(40)]
    assert 25 < sum(resumed.avoids(each, TARGET) for each in programs) < 40
    assert not resumed.contains(graph("v9 = v3"), TARGET)


def test_the_fault_of_an_operator_gets_its_usual_identity(triage):
    finding = triage.investigate(suspect(triage, graph("v9 = torch.sinh(v3)")))
    assert (finding.signature, finding.nodes) == ("torch rewriter wrong-value: sinh", 1)


@pytest.mark.slow
def test_a_wrong_global_is_named_in_the_title(triage):
    case = graph("v9 = v3\ntry:\n    pass\nfinally:\n    log2.append(n)")
    finding = triage.investigate(suspect(triage, case))
    assert finding.title == "[rewriter] global + try/finally: wrong Python value in a global"


@pytest.mark.slow
def test_no_finding_rests_on_state_that_a_second_model_inherits(triage):
    """Its script would fail on a correct library."""
    statements = (
        "v9 = v3\ntry:\n    pass\nfinally:\n    Counter.calls += 1\nv9 = v9 + Counter.calls"
    )
    finding = triage.investigate(
        suspect(triage, graph(statements, top="class Counter:\n calls = 0"))
    )
    assert finding is KEEPS_STATE


def test_a_format_is_left_as_it_is_when_expressions_are_probed():
    names = {}
    exec(probed("def f1(i1, i2):\n    return f'{i1:03d} {i1:>{i2}}'"), names)
    assert names["f1"](7, 2) == "007  7"


def test_what_is_raised_stays_an_exception_though_its_arguments_may_go():
    code = "class Model:\n    def forward(self, t0):\n        raise KeyError(t0 + 1)\n"
    program = Graph.parse(f"neuri-graph 2 torch\ninput x: float32[3]\ncode\n{code}").program()
    calls = (x for x in ast.walk(ast.parse(program.code)) if isinstance(x, ast.Call | ast.BinOp))
    draft = Draft(program, {span(each): Seen("int", "1") for each in calls})
    replaced = [node for edit in simpler_expressions(draft) for node in edit]
    assert replaced and not any(isinstance(draft.parents[each], ast.Raise) for each in replaced)
