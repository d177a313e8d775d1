import pytest

from neuri.errors import UserError
from neuri.graph import Graph
from neuri.measure.cover.replay import read_corpus, replay
from tests.coverage.sample import needs_traps
from tests.measure.cover.toy import marked, toy_graph

pytestmark = needs_traps


def test_only_valid_graphs_count_and_no_other_hides_a_site_from_them(toy, numbering):
    cases = [("crash", -1), *[("reject", 0)] * 9, ("bug", -1), ("forbidden", -1), ("fine", 1)]
    result = replay(toy, numbering, [Graph.parse(toy_graph(*case)) for case in cases])
    assert marked(numbering, result.sites) == {"sign", "not_negative", "positive"}
    assert result.outcomes == {"fault": 1, "invalid": 10, "bug": 1, "valid": 1}
    assert result.bugs == ["KeyError: 'ours'"]


def test_a_campaigns_corpus_leaves_out_its_findings(tmp_path):
    for folder, x in [("corpus/ab", 1), ("findings", 2)]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.graph").write_text(toy_graph("fine", x))
    (tmp_path / "corpus" / "bad.graph").write_text("nonsense")
    skipped = []
    corpus = read_corpus(tmp_path, skipped.append)
    assert corpus.graphs == [Graph.parse(toy_graph("fine", 1))]
    assert tmp_path / "arrays" in corpus.array_folders
    assert len(skipped) == 1 and "bad.graph:1" in skipped[0]
    assert len(read_corpus(tmp_path / "findings", skipped.append).graphs) == 1


def test_a_folder_without_graphs_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no usable"):
        read_corpus(tmp_path, print)
    with pytest.raises(UserError, match="not a folder"):
        read_corpus(tmp_path / "absent", print)
