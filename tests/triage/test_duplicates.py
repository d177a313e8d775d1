"""From suspects to findings: as many findings as there are planted faults."""

import json
import math
import time
from contextlib import closing
from importlib.metadata import EntryPoint

import pytest

from neuri.cli.findings import findings
from neuri.fuzz.settings import Settings
from neuri.fuzz.suspects import Suspects
from neuri.graph import Graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import registered
from neuri.libraries.torch.library import TorchLibrary
from neuri.libraries.torch.stages.compile import DECOMPOSITIONS, DYNAMO, Compile, added_target
from neuri.oracle import Kind, Verdict
from neuri.rules import load_rules
from neuri.stages.target import Target
from neuri.store import Status, Store
from neuri.triage import Dismissed, Duplicate, Finding, Investigator, Suppressions, Suspect
from tests import fake_library
from tests.fake_library import chain
from tests.triage.planted import ELEMENTWISE, PlantedLibrary

BOTH = pytest.mark.parametrize("target", ["fake.opaque", "fake.switched"])


def start(folder, **options):
    return Investigator(
        PlantedLibrary(), folder / "findings", folder, fake_library.rules(), **options
    )


@pytest.fixture
def triage(tmp_path):
    with start(tmp_path) as investigator:
        yield investigator


def investigate(triage, target, *graphs):
    """Each suspect has the verdict that a campaign would give it."""
    pipeline = triage.known.library.targets[target].pipeline("default")
    results = []
    for graph in graphs:
        triage.executor.warm_up(target)
        graph = triage.executor.typed(graph, 60)
        [verdict] = triage.executor.judge(target, pipeline, [graph], 60)
        assert verdict.fault, verdict
        results.append(triage.investigate(Suspect(graph, target, verdict)))
    return results


@BOTH
def test_one_fault_in_a_helper_of_five_operators_is_one_finding(triage, target):
    first, *rest = investigate(triage, target, *(chain(f"{each}(_)") for each in ELEMENTWISE))
    assert rest == [Duplicate(first.id)] * 4


@BOTH
def test_two_faults_of_one_operator_are_two_related_findings(triage, target):
    negative, whole = chain("roll(_, -2)"), chain("roll(_, 2)", source="int32[5, 7]")
    again = (
        chain("copy(_)", "roll(_, -3)", source="float64[3, 6]"),
        chain("roll(_, 1)", source="int64[2, 9]"),
    )
    first, second, *rest = investigate(triage, target, negative, whole, *again)

    assert rest == [Duplicate(first.id), Duplicate(second.id)]
    assert second.related == (first.id,) != (second.id,)
    assert f"the same cause: `{first.id}`" in second.reproducer.with_name("report.md").read_text()


def test_two_branches_of_one_operator_are_two_findings(triage):
    results = investigate(triage, "fake.opaque", chain("pad(_, 3)"), chain("pad(_, 5)"))
    assert [type(each) for each in results] == [Finding, Finding]


@BOTH
def test_like_faults_in_the_code_of_two_operators_are_two_related_findings(triage, target):
    first, second = investigate(triage, target, chain("transpose(_)"), chain("sum(_, 1)"))
    assert second.related == (first.id,)


def test_a_report_names_the_part_that_mends_the_fault(triage):
    [finding] = investigate(triage, "fake.switched", chain("add(_, _)", "roll(_, -2)"))
    assert "is right without | fake.roll |" in finding.reproducer.with_name("report.md").read_text()


def test_a_known_trigger_hides_no_other_fault_in_its_graph(triage):
    known, alone, both = investigate(
        triage,
        "fake.opaque",
        chain("roll(_, -2)"),
        chain("roll(_, -2)", "add(_, _)"),
        chain("roll(_, -2)", "transpose(_)"),
    )
    assert (alone, both.node) == (Duplicate(known.id), "fake.transpose")


def test_the_search_spends_less_on_a_known_trigger_but_not_nothing(triage):
    investigate(triage, "fake.opaque", chain("roll(_, -2)"))
    graphs = [chain("roll(_, -2)", source=f"float32[{n}, 7]") for n in range(1, 200)]
    assert 10 < sum(not triage.known.avoids(each, "fake.opaque") for each in graphs) < 50


def test_a_campaign_finds_a_second_fault_behind_many_cases_of_the_first(tmp_path, capsys):
    library, verdict = PlantedLibrary(), Verdict(Outcome.FAULT, Kind.VALUE, variant="default")
    graphs = [chain("roll(_, -2)", source=f"float32[{n}, 7]") for n in range(1, 7)]
    graphs.append(chain("roll(_, 2)", source="int32[5, 7]"))
    out = tmp_path / "out"
    with registered(library), Store(out, write=True) as store:
        with closing(
            Suspects(library, store, Settings(out=out, cache=tmp_path), pytest.fail)
        ) as suspects:
            suspects._rules = fake_library.rules()
            for graph in graphs:
                suspects.add(Suspect(graph, "fake.opaque", verdict), "")
                while suspects.busy or suspects.investigate_next(math.inf):
                    suspects.collect()
                    time.sleep(0.02)
        store.commit(Status())

    findings(out, as_json=True)
    first, second = json.loads(capsys.readouterr().out)
    assert (first["hits"], second["hits"]) == (6, 1)
    assert (first["related"], second["related"]) == ([second["id"]], [first["id"]])
    findings(out)
    assert f"may have the same cause as {second['id']}" in capsys.readouterr().out


def test_a_second_fault_is_suppressed_by_its_id_even_if_it_comes_first(tmp_path):
    graphs = chain("roll(_, -2)"), chain("roll(_, 2)", source="int32[5, 7]")
    with start(tmp_path / "one") as triage:
        first, second = investigate(triage, "fake.opaque", *graphs)
    with start(tmp_path / "two", suppressions=Suppressions((second.id,))) as triage:
        hidden, shown = investigate(triage, "fake.opaque", *reversed(graphs))
    assert (hidden, shown.id) == (Dismissed("suppressed"), first.id)


def test_a_finding_as_the_release_wrote_it_keeps_its_id_and_hides_no_other(tmp_path):
    with start(tmp_path) as triage:
        [first] = investigate(triage, "fake.opaque", chain("roll(_, -2)"))
    path = first.reproducer.with_name("known.json")
    record = json.loads(path.read_text())
    released = {
        key: record[key] for key in ("id", "symptom", "stage", "suppressed", "clues", "patterns")
    }
    path.write_text(json.dumps(released | {"signature": "fake opaque wrong-value: a class"}))

    with start(tmp_path) as triage:
        graphs = (
            chain("roll(_, -3)", source="float64[2, 9]"),
            chain("roll(_, 2)", source="int32[5, 7]"),
        )
        same, other = investigate(triage, "fake.opaque", *graphs)
    assert (same, other.related) == (Duplicate(first.id), (first.id,))


class _Planted(Compile):
    def warm_up(self, executor):
        from tests.triage.planted_torch import plant_in_inductor

        plant_in_inductor()
        return DYNAMO.warm_up(executor)

    def script(self, program, variant):
        script = super().script(program, variant)
        imports = ["from tests.triage.planted_torch import plant_in_inductor"]
        return script._replace(imports=imports, main=["plant_in_inductor()", *script.main])


class _PlantedTorch(TorchLibrary):
    def own_targets(self):
        entry = EntryPoint("opaque", "tests.triage.planted_torch:backend", "neuri.targets")
        stage = _Planted(DECOMPOSITIONS.name, DECOMPOSITIONS.backend())
        added = added_target("torch.opaque", entry), Target("torch.planted", (stage,))
        return [*super().own_targets(), *added]

    def environment(self, cache):
        return super().environment(cache) | fake_library.FakeLibrary().environment(cache)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["torch.opaque", "torch.planted"])
def test_faults_planted_in_torch_compile(tmp_path, target):
    def graph(call, source="float32[3, 5]"):
        return Graph.parse(f"neuri-graph 1 torch\ninput x: {source}\ny = torch.{call}")

    sharing = [graph(f"{name}(x)") for name in ("sinh", "cosh", "atan", "erf", "expm1")]
    two = graph("cumsum(x, -1)"), graph("cumsum(x, 1)", "float64[3, 5]")
    again = graph("cumsum(x, -2)", "float32[4, 2, 3]"), graph("cumsum(x, 0)", "float64[9]")
    with Investigator(
        _PlantedTorch(), tmp_path / "findings", tmp_path, load_rules("torch")
    ) as triage:
        helper, *same = investigate(triage, target, *sharing)
        first, second, *rest = investigate(triage, target, *two, *again)

    assert same == [Duplicate(helper.id)] * 4
    assert rest == [Duplicate(first.id), Duplicate(second.id)]
    assert len({helper.id, first.id, second.id}) == len(list(tmp_path.glob("findings/*"))) == 3
    report = first.reproducer.with_name("report.md").read_text()
    assert ("without | the decomposition of cumsum" in report) == (target == "torch.planted")
