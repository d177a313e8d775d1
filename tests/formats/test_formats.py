"""Every format version has a sample here. They stand for users' files, so they never change."""

import tarfile
from pathlib import Path

import pytest

from neuri._core import Rules
from neuri.errors import UserError
from neuri.graph import Graph, read_graph
from neuri.report import render
from neuri.rules import add_file
from neuri.store import State, Store, database
from tests.coverage.sample import needs_traps

HERE = Path(__file__).parent


def test_a_graph_of_version_1():
    graph = read_graph(HERE / "graph-1.graph")
    program = graph.program()
    assert graph.digest == 0x1A849C201B7EA299 == Graph.parse(graph.text()).digest
    assert (len(program.sources), len(program.nodes), len(program.returns)) == (6, 6, 3)
    assert (program.sources[0].strides, program.sources[0].offset) == ((192, 1, 24, 3), 2)
    assert program.nodes[2].layer.args == (6, 2)
    assert [step.name for step in program.plan] == ["forward", "backward", "train"]
    assert [mode.name for mode in program.modes] == ["autocast"]
    assert program.plan[2].kwargs["optimizer"] == "Adam"


def test_a_graph_of_version_2():
    graph = read_graph(HERE / "graph-2.graph")
    program = graph.program()
    assert (
        graph.digest
        == 0x405CF41BABA17EC2
        == Graph.parse(graph.text()).digest
        == Graph(program).digest
    )
    assert [(each.storage, each.tensor) for each in program.sources[:3]] == [(1, 0), (1, 2), (1, 2)]
    assert program.sources[3].changes.kwargs == {"value": [0.25, 2.0]}
    assert [step.kwargs for step in program.plan] == [{}, {"change": 1}, {"change": 2, "seed": 1}]
    assert program.code.startswith("class Model(")


def test_a_graph_is_written_in_the_oldest_version_that_holds_it():
    for version in 1, 2:
        text = read_graph(HERE / f"graph-{version}.graph").text()
        assert text.startswith(f"neuri-graph {version} torch")


def test_rules_of_version_1():
    rules = Rules("torch")
    assert add_file(rules, HERE / "rules-1.rules") == "2.13.0"
    assert [rules[index].grade for index in range(len(rules))] == ["rule", "family", "record"]
    assert "random" in rules.traits("torch.nn.functional.dropout_")
    call = "neuri-graph 1 torch\ninput x: int8[3, 4]\ninput i: int64[{}] = integers(0, 3)\n"
    call += "y = torch.gather(x, 0, i, sparse_grad=False)"
    [fits], [too_wide] = (rules.predict(Graph.parse(call.format(s))) for s in ("5, 4", "5, 5"))
    assert (fits.outputs, too_wide.verdict) == ([("int8", (5, 4))], "refused")


@needs_traps
def test_a_campaign_of_version_1_opens_whole_and_resumes(campaign, tmp_path):
    with tarfile.open(HERE / "campaign-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with Store(tmp_path / "campaign") as store:
        status, [finding] = store.status(), store.findings.all()
        kept = list(store.entries.of("fake.eager", pytest.fail))
        assert (status.tally.runs, status.corpus, status.sites) == (12, 11, 34)
        assert (len(kept), sum(len(each.sites) for each in kept)) == (11, 34)
        assert (finding.id, finding.kind, finding.state) == ("87f6631289", "crash", State.OPEN)
        assert len(list(store.suspects.pending(pytest.fail))) == 1 and len(store.history()) == 6
    assert "[eager] pad: crash" in render(tmp_path / "campaign", lambda *_: None)
    resumed, listener = campaign("campaign", runs=20)
    assert (resumed.tally.runs, resumed.pending) == (32, 0) and resumed.sites >= 34
    assert finding.id not in {each.id for each in listener.findings}


def test_the_newest_version_of_each_format_has_a_sample_and_a_newer_one_is_refused():
    assert (HERE / f"campaign-{database.FORMAT_VERSION}.tar.xz").is_file()
    for kind, read in (("graph", Graph.parse), ("rules", Rules("torch").add)):
        newer = len(list(HERE.glob(f"{kind}-*"))) + 1
        with pytest.raises(UserError, match=f"this is neuri-{kind} version {newer}"):
            read(f"neuri-{kind} {newer} torch")
