"""Plainer layers to try in the place of one that a fault seems to need."""

from collections.abc import Iterator

from neuri.graph.program import Layer, Node
from neuri.libraries.keras.adapter.emit import returns_several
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
        plainer = node._replace(api=api, outputs=unknown, layer=Layer((), chosen, state))
        return plainer if returns_several(plainer) else plainer._replace(outputs=(None,))

    if node.api != _ACTIVATION:
        # The first shows a fault of the loss, and the others one that any layer would share.
        named = [value for key, value in keywords.items() if key.endswith("activation") and value]
        yield from (layer(_ACTIVATION, {"activation": each}) for each in ["linear", *named])
    if node.api in WRAPPERS:
        yield layer(*split_wrapped(node.api, keywords)[1:])
        return
    optional = [key for key in keywords if constructors()[node.api].get(key) is not ...]
    for dropped in _chunks(optional):
        yield layer(node.api, {k: v for k, v in keywords.items() if k not in dropped})


def _chunks(keys: list[str]) -> Iterator[list[str]]:
    """All, then each half, each quarter and so on. A fault needs few of a layer's many keywords."""
    size = len(keys)
    while size:
        yield from (keys[start : start + size] for start in range(0, len(keys), size))
        size = (size + 1) // 2 if size > 1 else 0
