"""Plainer calls to try in a node's place. If the fault stays, that operator was not its cause."""

from collections.abc import Iterator

from neuri.graph.program import Node, Ref
from neuri.libraries.torch.adapter import allowed
from neuri.libraries.torch.adapter.operators import AUGMENTED, family, is_view, writes_in_place

_NAMED = {
    "and": "bitwise_and",
    "floordiv": "floor_divide",
    "lshift": "bitwise_left_shift",
    "mod": "remainder",
    "or": "bitwise_or",
    "rshift": "bitwise_right_shift",
    "truediv": "div",
    "xor": "bitwise_xor",
}


def plainest_alike(node: Node) -> Node | None:
    """`x[:]` for a view, and `x.add_(1)` for a write."""
    if not node.args or not isinstance(node.args[0], Ref):
        return None
    outputs = (None,) * len(node.outputs)
    if family(node.api) == "write":
        return Node("torch.Tensor.add_", (node.args[0], 1), {}, outputs)
    whole = Node("torch.Tensor.__getitem__", (node.args[0], slice(None)), {}, outputs)
    return whole if is_view(node.api) else None


def stand_ins(node: Node) -> Iterator[Node]:
    if len(node.outputs) != 1 or not node.args or not isinstance(node.args[0], Ref):
        return
    doubling = Node("torch.mul", (node.args[0], 2), {}, (None,))
    in_place = writes_in_place(node.api)
    if family(node.api) is None:
        yield doubling
        if in_place:
            yield doubling._replace(api="torch.Tensor.mul_")
    if (out := node.kwargs.get("out")) is not None:
        if family(node.api) is None:
            yield doubling._replace(kwargs={"out": out})
        yield node._replace(kwargs={k: v for k, v in node.kwargs.items() if k != "out"})
    if in_place:
        name = node.api.rpartition(".")[2].strip("_")
        name = _NAMED.get(name[1:], name[1:]) if AUGMENTED.search(node.api) else name
        for api in (f"torch.Tensor.{name}", f"torch.Tensor.{name}_"):
            if api != node.api and api in allowed.apis():
                yield node._replace(api=api, outputs=(None,))
