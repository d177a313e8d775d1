"""Which simpler graphs are worth a compile."""

from neuri.graph import Graph
from neuri.triage.savings import Savings


def graph(source, arguments="1"):
    return Graph.parse(f"neuri-graph 1 torch\ninput x: {source}\na = torch.roll(x, {arguments})")


def kept(parent, *candidates):
    return list(Savings(lambda _: candidates).candidates(set(), parent))


def test_what_is_small_already_is_not_made_smaller():
    assert not kept(graph("int32[3, 4]", "3"), graph("int32[3, 1]", "3"), graph("int32[3, 4]", "1"))


def test_whatever_may_tell_what_the_fault_needs_is_tried():
    plainer = graph("float32[3, 4]", "-3"), graph("int32[3, 4]", "1")
    assert kept(graph("int32[3, 4]", "-3"), *plainer) == list(plainer)
    for before, after in ("9, 9", "9, 4"), ("2, 2, 2", "2, 2"), ("0, 2", "1, 2"), ("9", "4"):
        assert kept(graph(f"int32[{before}]"), graph(f"int32[{after}]"))


def test_an_edit_that_lost_the_fault_is_not_tried_again():
    proposals = {graph("int32[3]", "-3"): [graph("float32[3]", "-3")]}
    proposals[graph("int32[3]")] = [graph("float32[3]"), graph("int32[3]", "1, 0")]
    savings, (first, second) = Savings(proposals.get), proposals
    [failed] = savings.candidates(set(), first)
    assert list(savings.candidates({failed.digest}, second)) == proposals[second][1:]
