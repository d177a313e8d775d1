"""Options: keywords of a layer's constructor that change neither validity nor types."""

from collections.abc import Collection, Mapping, Sequence
from random import Random

from neuri.graph.program import Argument, Node
from neuri.infer.draws import Draw, draw
from neuri.infer.forms import abstract, argument_text
from neuri.infer.lab import Lab
from neuri.rules.entry import Entry

_DRAWS = 4  # Of an entry, from which the most telling is taken.


def without(node: Node, keywords: Collection[str]) -> Node:
    if node.layer is None:
        return node
    kept = {key: value for key, value in node.layer.kwargs.items() if key not in keywords}
    return node._replace(layer=node.layer._replace(kwargs=kept))


def measure(lab: Lab, entries: Sequence[Entry], random: Random) -> list[str]:
    """The `options` statement of the entries' API, if it has one.

    A value is kept if it changes nothing in a call of the first entry, nor in one of the last.
    """
    if not entries or not (candidates := lab.catalogue.options(entries[0].api)):
        return []
    for entry in (entries[0], entries[-1]):
        if drawn := draw(lab.library.name, entry, _DRAWS, [], random):
            candidates = _harmless(lab, max(drawn, key=lambda each: each.richness), candidates)
    lists = [f"{key}={argument_text([*values])}" for key, values in candidates.items() if values]
    return [f"options {entries[0].api}({', '.join(lists)})\n"] if lists else []


def _harmless(
    lab: Lab, drawn: Draw, candidates: Mapping[str, Sequence[Argument]]
) -> dict[str, list[Argument]]:
    node, types = drawn.form.fill(drawn.probe), drawn.form.types(drawn.probe)
    assert node.layer is not None
    trials = [(key, value) for key, values in candidates.items() for value in values]
    cases = []
    for key, value in trials:
        layer = node.layer._replace(kwargs=node.layer.kwargs | {key: value})
        form, probe = abstract(node._replace(layer=layer), types)
        cases.append((form, probe._replace(recipes=drawn.probe.recipes)))
    plain, *seen = lab.run([(drawn.form, drawn.probe), *cases])
    kept: dict[str, list[Argument]] = {key: [] for key in candidates}
    for (key, value), observation in zip(trials, seen, strict=True):
        if observation.outputs == plain.outputs:
            kept[key].append(value)
    return kept
