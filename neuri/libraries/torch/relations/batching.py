"""`torch.vmap` must give what a loop gives."""

import math
from collections.abc import Sequence
from typing import Any

from neuri.graph.program import SCALAR, Program, Source
from neuri.graph.uses import tensor_types, tensors_in
from neuri.libraries.torch.relations.base import WAYS, TorchRelation
from neuri.libraries.torch.relations.derivatives import DENSE, may_have_derivative, uses_out
from neuri.libraries.torch.short import script as short
from neuri.libraries.torch.short.modes import of_variables
from neuri.libraries.torch.stages.base import Features
from neuri.stages.relation import Way
from neuri.stages.stage import Claim

# Strides decide whether these give a view, and the batch axis changes the strides.
_MAY_COPY = r"^(reshape|reshape_as|[fF]latten|ravel|contiguous)$"


class Batching(TorchRelation):
    """`options` are those of `over_batch`. It takes `least` tensors to differ from the others."""

    helpers = (f"{WAYS}.functions", f"{WAYS}.batching")
    outputs_only = True
    brings_in = ("under vmap",)

    def __init__(self, name: str, least: int = 1, inner: bool = False, **options: Any) -> None:
        """With `inner`, the results' batch axis is their second, if they all have axes."""
        self.name, self._options, self._least, self._inner = name, options, least, inner

    def _options_for(self, program: Program | None) -> dict[str, Any]:
        is_inner = self._inner and program and _returns_axes(program)
        return self._options | ({"out_dims": 1} if is_inner else {})

    def suits(self, features: Features) -> bool:
        program = features.case.program
        if program and (program.modes or any(each.layout not in DENSE for each in program.sources)):
            return False
        if program and (uses_out(program) or resizes(program)):
            return False
        if features.sees_strides or not (program or features.is_plain):
            return False
        if features.writes and features.calls(_MAY_COPY):
            return False
        given = [each for each in program.sources if each.role != "const"] if program else None
        return len(features.tensors if given is None else given) >= self._least

    def ways(self, program: Program | None) -> Sequence[Way]:
        mappers = {
            "a loop": "loop",
            "vmap": "torch.vmap",
            "a loop over contiguous members": "contiguous_loop",
        }
        options = ", ".join(f"{key}={each}" for key, each in self._options_for(program).items())
        return [
            Way(name, f"over_batch({{}}, {mapper}, {options})") for name, mapper in mappers.items()
        ]

    def runs(self, program: Program, claim: Claim, inputs: dict[str, Source]) -> short.Runs | None:
        """Only a wrong value needs members that differ."""
        options, names = self._options_for(program), [*inputs]
        chosen = range(len(names))[options.get("chosen", slice(None))]
        if "transform" in options or not chosen or any(x.layout == SCALAR for x in inputs.values()):
            return None
        dims, size, out = (
            options.get("dims", (0,)),
            options.get("size", 2),
            options.get("out_dims", 0),
        )
        axes = {
            names[n]: min(dims[n % len(dims)], len(inputs[names[n]].type.shape)) for n in chosen
        }
        members = (
            "[member({0}, n) for n in range({1})]" if claim.kind == "wrong-value" else "[{0}] * {1}"
        )
        setup = [f"{x} = torch.stack({members.format(x, size)}, {axes[x]})" for x in axes]
        function = of_variables("Model()", names, [x + ".clone()" * claim.writes for x in names])
        selected = [f"{x}.select({axes[x]}, n)" if x in axes else x for x in names]
        one = f"Model()({', '.join(x + '.clone()' * claim.writes for x in selected)})"
        looped = f"torch.stack([{one} for n in range({size})], {out})"
        if len(program.returns) > 1:
            looped = f"[torch.stack(ys, {out}) for ys in zip(*({one} for n in range({size})))]"
        mapped = f"torch.vmap({function}, {tuple(map(axes.get, names))}, {out})({', '.join(names)})"
        return short.Runs(short.Side(looped), short.Side(mapped), after_inputs=setup)


class OfFiles(Batching):
    """It seldom finds what the others miss, so a campaign does not pay for it."""

    def suits(self, features: Features) -> bool:
        return features.case.program is None and super().suits(features)


class BatchedGradients(Batching):
    """Backward operators have batching rules of their own."""

    def suits(self, features: Features) -> bool:
        program = features.case.program
        has_gradients = features.case.backward and (not program or may_have_derivative(program))
        return has_gradients and super().suits(features)


def resizes(program: Program) -> bool:
    """Whether an in-place call has a target of the wrong size, which some kernels tolerate."""
    types = tensor_types(program)
    for node in program.nodes:
        if node.api.endswith("_") and not node.api.endswith("__"):
            kinds = [*node.outputs[:1], *(types[n] for n in tensors_in(node.args)[:1])]
            if len({math.prod(kind.shape) for kind in kinds if kind}) > 1:
                return True
    return False


def _returns_axes(program: Program) -> bool:
    types = tensor_types(program)
    return all((kind := types[number]) and kind.shape for number in program.returns)


RELATIONS = (
    Batching("vmap", inner=True, dims=(1, -1, 2)),
    Batching("vmap-first", chosen=slice(1), dims=(-1,), size=3, least=2),
    Batching("vmap-rest", chosen=slice(1, None), dims=(0, 1), least=2),
    # With a negative `out_dims`, a result that is the same for all members corrupts memory. That
    # would make a campaign blame every operator that gives one.
    OfFiles("vmap-leading", out_dims=-1, size=3),
    OfFiles("vmap-last", chosen=slice(-1, None), least=3),
    BatchedGradients("vmap-gradients", dims=(1, 0), transform="with_gradients"),
)
