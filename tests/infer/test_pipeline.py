import shutil

import pytest

from neuri.errors import UserError
from neuri.graph import Graph, read_graph
from neuri.infer.pipeline import infer
from neuri.rules import load_stamped
from neuri.rules.survey import coverage
from tests.infer.toy import Toy


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, reports = tmp_path_factory.mktemp("toy"), []
    summary = infer(Toy(), Toy(), folder, jobs=2, progress=lambda *report: reports.append(report))
    return folder, summary, reports


@pytest.fixture
def rules(run):
    return load_stamped("toy", [run[0]])[0]


def predict(rules, tensor, call):
    graph = Graph.parse(f"neuri-graph 1 toy\ninput x: {tensor}\ny = toy.{call}")
    [prediction] = rules.predict(graph)
    return prediction.outputs[0].shape if prediction.verdict == "accepted" else prediction.verdict


def test_learns_shapes_constraints_and_dtypes_from_one_trace(rules):
    assert predict(rules, "float64[40]", "halve(x)") == (20,)
    assert predict(rules, "float32[41]", "halve(x)") == "refused"
    assert predict(rules, "int64[40]", "halve(x)") == "refused"
    assert rules.traits("toy.halve") == ["view"]


def test_files_carry_the_version_of_the_library(run):
    assert set(load_stamped("toy", [run[0]])[1].values()) == {"1.0"}


def test_a_crash_or_hang_costs_one_call_and_the_crash_is_kept_once(run, rules):
    assert predict(rules, "float32[7]", "tile(x, 9)") == (63,)
    assert predict(rules, "float32[7]", "tile(x, 0)") == "refused"
    [finding] = (run[0] / "findings").iterdir()
    assert run[1].findings == [finding.name] and run[1].problems == {}
    assert read_graph(finding / "case.graph").program().nodes[0].args[1] == 0
    stack = (finding / "stack.txt").read_text()
    assert "SIGSEGV" in stack and "in tile" in stack


def test_a_template_that_the_library_contradicts_is_dropped(rules):
    families = [rules[i].text for i in rules.of_api("toy.negate") if rules[i].grade == "family"]
    assert len(families) == 1 and "x[x0, x1]" in families[0]


def test_other_spellings_reuse_the_rule_and_get_their_own_traits(rules):
    assert predict(rules, "int64[9, 4]", "negate_(x)") == (9, 4)
    assert sorted(rules.traits("toy.negate_")) == ["view", "writes"]
    assert rules.traits("toy.negate") == []
    assert coverage(rules).usable == ["toy.halve", "toy.negate", "toy.negate_", "toy.tile"]


def test_reports_each_phase_to_its_end(run):
    ends = [report for report in run[2] if report[1] == report[2]]
    assert ends == [("records", 3, 3), ("families", 1, 1), ("inferred", 3, 3)]


def test_resumes_and_redoes_only_a_damaged_task(run, tmp_path):
    folder = shutil.copytree(run[0], tmp_path / "copy")
    [saved] = folder.glob("work/*/inferred/toy.halve*")
    saved.write_text(saved.read_text()[:50])
    assert infer(Toy(), Toy(), folder).resumed == 6
    assert (folder / "inferred.rules.xz").read_bytes() == (
        run[0] / "inferred.rules.xz"
    ).read_bytes()


def test_can_be_limited_to_some_apis(tmp_path):
    infer(Toy(), Toy(), tmp_path, apis=["halve"])
    assert coverage(load_stamped("toy", [tmp_path])[0]).apis == ["toy.halve"]
    with pytest.raises(UserError, match="no call of halves"):
        infer(Toy(), Toy(), tmp_path, apis=["halves"])
    assert len(load_stamped("toy", [tmp_path])[0]) > 0
