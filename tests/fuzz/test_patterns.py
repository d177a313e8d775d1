"""Seeds from the pattern tables of compilers."""

import os

import pytest

from neuri.errors import UserError
from neuri.fuzz import patterns
from neuri.fuzz.seeds import bundled
from neuri.graph import read_graph
from neuri.graph.outcome import VALID
from neuri.libraries import registry
from neuri.libraries.common.library import Draft
from neuri.process import Server
from neuri.rules import load_rules
from tests.fake_library import FakeLibrary, chain

DRAFTS = [
    ("fuse<relu>", Draft(chain("relu(_)", "neg(_)"), True)),
    ("fuse<relu>", Draft(chain("relu(_)", "abs(_)"), False)),
    ("again", Draft(chain("relu(_)", "neg(_)"), True)),
    ("miscompiled", Draft(chain("abs(_)", "neg(_)"), True)),
    ("inexpressible", None),
    ("deadly", None),
]


class Table:
    target = "fake.compiler"

    def names(self):
        return [name for name, _ in DRAFTS]

    def draft(self, number):
        name, draft = DRAFTS[number]
        return os.abort() if name == "deadly" else draft


class WithTable(FakeLibrary):
    def pattern_table(self, rules):
        return Table()


def harvest(library, folder):
    with registry.registered(library):
        return patterns.write_seeds(library, folder, folder / "cache", lambda _: None)


def test_each_graph_that_passes_becomes_one_seed(tmp_path):
    result = harvest(WithTable(), tmp_path)
    assert (result.patterns, result.drafted, result.fired, result.seeds) == (6, 4, 3, 2)
    assert result.faults.keys() == {"miscompiled", "deadly"}
    seeds = {path.stem: read_graph(path) for path in tmp_path.glob("*.graph")}
    assert seeds == {"fuse_relu": DRAFTS[0][1].graph, "fuse_relu-2": DRAFTS[1][1].graph}


def test_a_library_without_a_table_says_so(tmp_path):
    with pytest.raises(UserError, match="no table of patterns"):
        harvest(FakeLibrary(), tmp_path)


def _real_table(name):
    return registry.library(name).set_up_for([], "cpu").pattern_table(load_rules(name))


def _drafted(table, _, part):
    number = next(number for number, name in enumerate(table.names()) if part in name)
    return len(table.names()), table.draft(number)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pattern", "operator", "fires"),
    [
        ("torch", "sfdp_pattern_1_", "softmax", True),
        ("torch", "pointless_permute_pair", "permute", True),
        ("torch", "mm_plus_mm", "mm", False),  # It fires only with max-autotune.
        ("tf", "LogOfSoftmax", "Softmax", None),
    ],
)
def test_a_real_table_gives_a_graph_of_the_pattern(name, pattern, operator, fires):
    with Server(_real_table, name) as server:
        size, draft = server.run(_drafted, pattern, seconds=300)
    assert size > 100
    assert operator in " ".join(draft.graph.apis) and draft.fires is fires


def _failing(backend, _, paths):
    return [path.name for path in paths if backend.run(read_graph(path)) != VALID]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["torch", "tf"])
def test_the_shipped_seeds_are_allowed_and_run(name):
    library, paths = registry.library(name), [*(bundled() / name / "patterns").glob("*.graph")]
    assert len(paths) > 100
    assert not any(library.refusal(read_graph(path)) for path in paths)
    with Server(library.load) as server:
        assert server.run(_failing, paths, seconds=120) == []
