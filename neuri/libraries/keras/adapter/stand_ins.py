"""Plainer layers to try in the place of one that a fault seems to need."""

from collections.abc import Iterator

from neuri.graph.program import Layer, Node
from neuri.libraries.keras.adapter.signatures import (
    PREFIX,
    WRAPPERS,
    Keywords,
    constructors,
    split_wrapped,
)

_ACTIVATION = f"{PREFIX}Activation"


def stand_ins(node: Node) -> Iterator[Node]:
    """Boldest first. Their types are left to the next run."""
    if node.layer is None:
        return
    keywords, state = node.layer.kwargs, node.layer.state
    unknown = (None,) * len(node.outputs)

    def layer(api: str, chosen: Keywords) -> Node:
        return node._replace(api=api, outputs=unknown, layer=Layer((), chosen, state))

    if node.api != _ACTIVATION:
        # The first shows a fault of the loss, and the others one that any layer would share.
        named = [value for key, value in keywords.items() if key.endswith("activation") and value]
        yield from (layer(_ACTIVATION, {"activation": each}) for each in ["linear", *named])
    if node.api in WRAPPERS:
        yield layer(*split_wrapped(node.api, keywords)[1:])
        return
    required = {k: v for k, v in keywords.items() if constructors()[node.api].get(k) is ...}
    optional = [key for key in keywords if key not in required]
    if optional:
        yield layer(node.api, required)
    if len(optional) > 1:
        yield from (layer(node.api, required | {key: keywords[key]}) for key in optional)
