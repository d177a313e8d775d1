"""What a fault of views and writes needs. Its operators are common ones, so they do not name it."""

from neuri.graph.program import Program
from neuri.graph.uses import inputs_of, producers, tensors_in
from neuri.libraries.common.library import Library

WRITE = "write"  # The family of the common operators that write in place.
_VIEWS = {
    "getitem": ("chunk", "narrow", "select", "split", "unbind"),
    "view": ("flatten", "ravel", "reshape", "reshapeas", "unflatten", "viewas"),
    "expand": ("broadcastto", "expandas"),
}


def is_of_writes(program: Program, library: Library) -> bool:
    families = {library.family(node.api) for node in program.nodes}
    return WRITE in families and None not in families


def has_write(program: Program, library: Library) -> bool:
    out = library.idioms.out_keyword
    return any(library.family(node.api) == WRITE or out in node.kwargs for node in program.nodes)


def written_inputs(program: Program, library: Library) -> set[int]:
    """Those that a call writes to directly, in place or as its `out`."""
    written = [node.kwargs.get(library.idioms.out_keyword or "") for node in program.nodes]
    written += [node.args[:1] for node in program.nodes if library.writes_in_place(node.api)]
    return {at for at in tensors_in(*written) if at < len(program.sources)}


def _kind(api: str, library: Library) -> str:
    """Compilers turn all ways to take a part into slices, and all new shapes into one view."""
    operator = library.operator(api)
    return next((kind for kind, names in _VIEWS.items() if operator in names), operator)


def write_needs(program: Program, library: Library) -> frozenset[str]:
    """Such as `a write to an input` and `permute`. It is empty for any other kind of graph.

    Reduction has tried the plainest view and write in each node's place, and those have no name.
    """
    if not is_of_writes(program, library):
        return frozenset()
    makers = producers(program)
    bases = list(range(len(makers)))  # For each tensor, the one that owns its storage.
    views, written, found = set[int](), list[int](), set[str]()
    for index, node in enumerate(program.nodes):
        if (plainest := library.plainest_alike(node)) is None:
            continue
        first, *others = inputs_of(node)
        writes, is_view = library.family(node.api) == WRITE, library.is_view(node.api)
        found |= {_kind(node.api, library)} - {_kind(plainest.api, library)}
        for tensor in (at for at, maker in enumerate(makers) if maker == index):
            bases[tensor] = bases[first]
            views.update([tensor] if is_view or first in views else [])
        if writes:
            base = bases[first]
            role = program.sources[base].role if base < len(program.sources) else "result"
            found.add(f"a write to {'an' if role == 'input' else 'a'} {role}")
            found.update(["through a view"] * (first in views))
            found.update(["from its own storage"] * any(bases[each] == base for each in others))
            found.update(["a second write"] * bool(written))
            written.append(base)
    if any(each in views and bases[each] in written for each in program.returns):
        found.add("a returned view")
    return frozenset(found)


def are_unlike(first: frozenset[str], second: frozenset[str], proven: tuple[bool, bool]) -> bool:
    """Whether one is shown to need what the other does without. `proven` is as for `Needs`."""
    return (proven[0] and bool(first - second)) or (proven[1] and bool(second - first))
