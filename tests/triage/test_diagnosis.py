"""What triage says of a new fault: its ordinary form, its needs, its place and its title."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from neuri.fuzz.settings import compile_cache
from neuri.graph import Graph, read_graph
from neuri.graph.outcome import Outcome
from neuri.libraries.registry import known_library
from neuri.libraries.torch.inductor.settings import settings_of
from neuri.libraries.torch.stages.compile import INDUCTOR
from neuri.oracle import Kind, Verdict
from neuri.oracle.compare import differences
from neuri.rules import load_rules
from neuri.stages.observation import Observation, Place, Role, Value
from neuri.stages.stage import Pipeline
from neuri.triage import Duplicate, Investigator, Suppressions, Suspect
from neuri.triage.examination import manner
from neuri.triage.expression import expression
from neuri.triage.finding import Fault
from neuri.triage.location import Location, locate, with_fewest_settings
from tests import fake_library
from tests.fake_library import chain
from tests.regressions.index import FINDINGS
from tests.triage.planted import PlantedLibrary

WRONG = Verdict(Outcome.FAULT, Kind.VALUE, variant="default")
RIGHT = Verdict(Outcome.VALID)
TRANSPOSE = Suspect(chain("transpose(_)"), "fake.switched", WRONG)


def start(folder, **options):
    return Investigator(PlantedLibrary(), folder, folder, fake_library.rules(), **options)


def beside(finding, name):
    return finding.reproducer.with_name(name)


def test_a_finding_shows_the_ordinary_form_and_is_known_by_the_minimal_one(tmp_path):
    with start(tmp_path) as triage:
        finding = triage.investigate(TRANSPOSE)

    [minimal] = read_graph(beside(finding, "minimal.graph")).program().sources
    [ordinary] = read_graph(beside(finding, "reduced.graph")).program().sources
    assert minimal.type == ("float32", (2, 2))
    assert (ordinary.type.shape, ordinary.recipe.args) == ((2, 3), (1, 2, 3, 4, 5, 6))
    assert finding.title == "[switched] transpose: wrong values (off by 1)"
    report = beside(finding, "report.md").read_text()
    assert "| It also shows with | float64; float16 |" in report
    with start(tmp_path) as resumed:
        assert resumed.known[finding.id].graph == beside(finding, "minimal.graph").read_text()
        assert resumed.investigate(TRANSPOSE) == Duplicate(finding.id)


def test_what_a_fault_needs_is_kept_and_named(tmp_path):
    graph = chain("roll(_, 2)", source="int32[5, 7]")
    with start(tmp_path) as triage:
        finding = triage.investigate(Suspect(graph, "fake.switched", WRONG))

    assert finding.title.endswith("; needs int32")
    assert read_graph(beside(finding, "reduced.graph")).program().sources[0].type.dtype == "int32"


@pytest.mark.parametrize("line", ["[switched] transpose: wrong values", "transpose*(off by 1)"])
def test_a_suppression_matches_the_plain_title_or_the_full_one(tmp_path, line):
    (file := tmp_path / "filed.txt").write_text(line)
    with start(tmp_path, suppressions=Suppressions.read(file)) as triage:
        result = triage.investigate(TRANSPOSE)
        assert (result.reason, triage.known[result.withheld.id].suppressed) == ("suppressed", True)


@pytest.mark.parametrize(
    ("calls", "needs", "line"),
    [
        ("a = torch.ones_like(x)\nb = torch.mul(y, a)", (), "y * ones_like(x)"),
        ("a = torch.add(x, y)\nb = torch.mul(a, x)", (), "(x + y) * x"),
        ("a = torch.add(x, y, alpha=2)", (), "add(x, y, alpha=2)"),
        ("a = torch.sum(x, dim=[0])", ("dim=[0]",), "sum(x, dim=[0])"),
        ("a, b = torch.split(x, 1)\nc = torch.cat([b, a])", (), "a, b = split(x, 1); cat([b, a])"),
        (
            "a = torch.Tensor.__getitem__(x, slice(1, None, None))\nb = torch.Tensor.add_(a, y)",
            (),
            "a = x[1:]; a.add_(y)",
        ),
        ("a = torch.sub(y, x)", (), "y - x"),
        ("torch.Tensor.__setitem__(x, slice(None, None, 2), 3)", (), "x[::2] = 3"),
        ("a = torch.Tensor.__iadd__(x, y)", (), "x += y"),
        ("a = torch.t(x)\nb = torch.Tensor.add_(x, y)\nreturn a", (), "a = t(x); x.add_(y); a"),
        ("a = torch.add(input=x, alpha=2, other=y)", (), "add(x, alpha=2, other=y)"),
        ("a = torch.Tensor.__neg__(y)\nb = torch.Tensor.__mul__(x, a)", (), "x * -y"),
        ("a = torch.atan2(x, y)", (), ""),
    ],
)
def test_a_short_program_is_quoted_in_one_line(calls, needs, line):
    graph = Graph.parse(f"neuri-graph 1 torch\ninput x: float32[2]\ninput y: float32[2]\n{calls}")
    assert expression(graph.program(), needs) == line


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ([np.nan, 1], [0, 1], "NaN is lost"),
        ([1, 2], [0, 0], "zeros"),
        ([1, 2], [-1, -2], "the sign is flipped"),
        ([1, 2], [2, 4], "off by a factor of 2"),
        ([1, 2], [2, 1], "the right ones, out of order"),
        ([1, 2], [7, 9], "those of an input as it was given"),
        ([1, 2], [5, 3], "stale, from an earlier call"),
        ([4], [8], "8 in place of 4"),
        ([1, 2], [1, 8], ""),
    ],
)
def test_the_manner_of_a_wrong_result_is_put_in_words(right, wrong, words):
    def run(second):
        results = enumerate([[5, 3], second])
        return Observation(
            {Place(n, Role.OUTPUT, 0): Value("float32", np.float32(x)) for n, x in results}
        )

    [difference] = differences(run(right), run(wrong), True)
    assert manner(difference, run(right), run(wrong), [np.float32([7, 9])]) == words


def test_a_variant_keeps_only_the_settings_that_the_fault_needs():
    needed = {"normalization_pass": {}, "unbind_stack_pass": {}}

    def judge(target, pipeline, graphs, seconds):
        passes = settings_of(pipeline.variant).get("pre_grad_fusion_options", {})
        return [WRONG if passes.keys() >= needed.keys() else RIGHT]

    fault = Fault(chain("neg(_)"), "torch.inductor", Pipeline(INDUCTOR, "split-cat"), WRONG)
    fault = with_fewest_settings(SimpleNamespace(judge=judge), fault, 1, lambda: True)

    assert settings_of(fault.pipeline.variant) == {"pre_grad_fusion_options": needed}
    assert fault.variant == "split-cat"


SIMDLEN = "torch._inductor.config.cpp.simdlen = 1"


@pytest.mark.parametrize(
    ("mending", "in_time", "location"),
    [
        ([SIMDLEN], True, Location(("the vectorisation of C++ loops",), "", (SIMDLEN,))),
        (["the lowering of neg"], True, Location(("the lowering of neg",))),
        ([], True, Location(remainder="code generation")),
        ([], False, Location()),
    ],
)
def test_code_generation_is_blamed_only_when_all_parts_are_ruled_out(mending, in_time, location):
    executor = SimpleNamespace(
        parts=lambda *_: [["the pass cse"], ["the lowering of neg"]],
        judge_without=lambda *case: [RIGHT if each in mending else WRONG for each in case[3]],
    )
    fault = Fault(chain("neg(_)"), "torch.inductor", Pipeline(INDUCTOR, "default"), WRONG)
    assert locate(executor, fault, 1, lambda: in_time) == location


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Runs a published graph through triage again."""
    folder, started = tmp_path_factory.mktemp("published"), {}

    def reduce(name):
        [entry] = (each for each in FINDINGS if each.name == name)
        graph = read_graph(entry.file)
        if known_library(graph.library).version() is None:
            pytest.skip(f"{graph.library} is not installed")
        if graph.library not in started:
            library, rules = known_library(graph.library), load_rules(graph.library)
            started[graph.library] = Investigator(library, folder, compile_cache(), rules)
        verdict = Verdict(Outcome.FAULT, Kind(entry.kind), variant=entry.variant)
        finding = started[graph.library].reduce(Suspect(graph, entry.target, verdict), 10)
        assert finding.id == name
        return finding

    yield reduce
    for each in started.values():
        each.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("2eee541d48", "[tflite] Transpose + Sub: 1 - transpose(x) gives wrong values (the sign"),
        ("378a924286", "in eager mode, not in xla"),
        ("cd7a987502", "in eager mode, not in xla"),
    ],
)
def test_a_published_fault_gets_a_title_that_states_it(published, name, title):
    assert title in published(name).title


@pytest.mark.slow
def test_a_script_turns_on_only_the_pass_that_is_to_blame(published):
    finding = published("8d2b3f2f71")
    assert re.findall(r"\w+_pass", finding.reproducer.read_text()) == ["split_cat_to_slices_pass"]
    assert "pattern_matcher = False" in beside(finding, "report.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["5eaf304be2", "c573fe66f4"])
def test_arguments_that_only_the_rules_accept_are_not_called_valid(published, name):
    finding = published(name)
    assert not finding.valid
    assert "Perhaps invalid: it needs" in beside(finding, "report.md").read_text()
