"""Options: keywords of a layer's constructor that change neither validity nor types."""

from collections.abc import Collection, Mapping, Sequence
from random import Random

from neuri.graph.program import Argument, Node
from neuri.infer.draws import Draw, draw
from neuri.infer.executor import QueryExecutor
from neuri.infer.forms import abstract, argument_text
from neuri.rules.spec import RuleSpec

_DRAWS = 4  # Calls drawn from a rule, of which the richest is used.


def without(node: Node, keywords: Collection[str]) -> Node:
    if node.layer is None:
        return node
    kept = {key: value for key, value in node.layer.kwargs.items() if key not in keywords}
    return node._replace(layer=node.layer._replace(kwargs=kept))


def measure(executor: QueryExecutor, rules: Sequence[RuleSpec], random: Random) -> list[str]:
    """The `options` statement of the rules' API, if it has one.

    A value is kept if it changes nothing in a call of the first rule, nor in one of the last.
    """
    if not rules or not (candidates := executor.catalogue.options(rules[0].api)):
        return []
    for rule in (rules[0], rules[-1]):
        if drawn := draw(executor.library.name, rule, _DRAWS, [], random):
            candidates = _harmless(executor, max(drawn, key=lambda each: each.richness), candidates)
    lists = [f"{key}={argument_text([*values])}" for key, values in candidates.items() if values]
    return [f"options {rules[0].api}({', '.join(lists)})\n"] if lists else []


def _harmless(
    executor: QueryExecutor, drawn: Draw, candidates: Mapping[str, Sequence[Argument]]
) -> dict[str, list[Argument]]:
    node, types = drawn.form.fill(drawn.query), drawn.form.types(drawn.query)
    assert node.layer is not None
    trials = [(key, value) for key, values in candidates.items() for value in values]
    cases = []
    for key, value in trials:
        layer = node.layer._replace(kwargs=node.layer.kwargs | {key: value})
        form, query = abstract(node._replace(layer=layer), types)
        cases.append((form, query._replace(recipes=drawn.query.recipes)))
    plain, *seen = executor.run([(drawn.form, drawn.query), *cases])
    kept: dict[str, list[Argument]] = {key: [] for key in candidates}
    for (key, value), answer in zip(trials, seen, strict=True):
        if answer.outputs == plain.outputs:
            kept[key].append(value)
    return kept
