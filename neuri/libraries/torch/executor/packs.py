"""Which member of a pack a tensor of its run, or an error of its compile, belongs to."""

import linecache
import re

from neuri.graph.packing import Pack
from neuri.graph.program import SCALAR, Program
from neuri.graph.uses import inputs_of
from neuri.libraries.torch.executor.loading import LoadedCase
from neuri.stages.observation import Role

# The emitter names a weight after its source, and a layer after its node.
_STATE = re.compile(r"w(?P<source>\d+)$|\w+_(?P<node>\d+)\.")
_TENSOR = re.compile(r"\b[xwct](\d+)\b")
_MODEL_LINE = re.compile(r'File "(neuri_model_\d+\.py)", line (\d+), in forward')
_NOBODY = -1


def owners(case: LoadedCase, pack: Pack) -> dict[Role, list[int]]:
    def owner(name: str) -> int:
        if (found := _STATE.match(name)) is None:
            return _NOBODY  # Its member then differs from its own run, and leaves the pack.
        if found["source"]:
            return pack.source_owners[int(found["source"])]
        return pack.node_owners[int(found["node"])]

    model, sources = case.model(), zip(pack.program.sources, pack.source_owners, strict=True)
    inputs = [at for each, at in sources if each.role == "input" and each.layout != SCALAR]
    parameters = [owner(name) for name, _ in model.named_parameters()]
    return {
        Role.OUTPUT: pack.result_owners,
        Role.INPUT: inputs,
        Role.STATE: [*parameters, *(owner(name) for name, _ in model.named_buffers())],
        Role.GRADIENT: [*inputs, *parameters],
    }


def nodes_named_by(error: BaseException, program: Program) -> frozenset[int]:
    """The node on the line of the model that the error's message quotes, if it quotes one."""
    quoted = _MODEL_LINE.search(str(error))
    line = linecache.getline(quoted[1], int(quoted[2])) if quoted else ""
    named, first = set(map(int, _TENSOR.findall(line))), len(program.sources)
    for number, node in enumerate(program.nodes if named else ()):
        if named <= {*inputs_of(node), *range(first, first := first + len(node.outputs))}:
            return frozenset({number})
    return frozenset()
