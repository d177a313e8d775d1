"""The statements that make sources which share their storage, or are one tensor.

A storage of one call is a local, such as `base1`. What the model shares with its inputs, or ties
from within `code`, is in globals, which `share_weights()` makes anew for each model.
"""

import math
from collections.abc import Sequence

from neuri.graph.program import Program, Source
from neuri.libraries.common import recipes, sharing
from neuri.libraries.common.syntax import block
from neuri.libraries.torch.adapter import syntax
from neuri.libraries.torch.adapter.emit_sources import Spell, source_expression

FUNCTION = "share_weights"
GLOBAL_PREFIX = "shared_"


class SharedSources:
    def __init__(self, program: Program, spell: Spell = source_expression) -> None:
        self._spell = spell
        self._program = program
        self._weights = weights = sharing.of_weights(program)
        self._is_global = bool(program.code) or sharing.joins_inputs_to_weights(program)
        # The weights that another source is, in any call.
        calls = sharing.labelled_calls(program)
        firsts = {index for each in calls for index in sharing.same_tensors(each).values()}
        tied = sorted(index for index in firsts if program.sources[index].role == "weight")
        self._globals = {i: f"{GLOBAL_PREFIX}w{i}" for i in tied if self._is_global}
        self._has_function = self._is_global and bool(weights.storages or tied)

    def definitions(self) -> list[str]:
        """What stands before the model. The call lets a script make inputs without a model."""
        if not self._has_function:
            return []
        names = [*map(self._base, self._weights.storages), *self._globals.values()]
        lines = [f"global {', '.join(names)}", *self._filling(self._weights)]
        for index, name in self._globals.items():
            made = self._made(index, self._program.sources[index], self._weights)
            is_parameter = (
                recipes.wants_grad(self._program.sources[index]) and not self._program.code
            )
            lines.append(
                f"{name} = torch.nn.Parameter({made})" if is_parameter else f"{name} = {made}"
            )
        return [block(f"def {FUNCTION}():", lines), f"{FUNCTION}()"]

    def before_weights(self) -> list[str]:
        """The first statements of `Model.__init__`."""
        return [f"{FUNCTION}()"] if self._has_function else self._filling(self._weights)

    def existing_weight(self, index: int) -> str | None:
        """The name of the tensor that a weight is, if that has been made before."""
        first = self._weights.same.get(index, index)
        return self._globals.get(first) or (f"self.w{first}" if first != index else None)

    def weight(self, index: int) -> str:
        source = self._program.sources[index]
        return self.existing_weight(index) or self._made(index, source, self._weights)

    def before_inputs(self, sources: Sequence[Source]) -> list[str]:
        return self._filling(sharing.of_inputs(sources, self._weights))

    def inputs(self, sources: Sequence[Source]) -> dict[int, str]:
        """The expression for each input, by its number."""
        shared, made = sharing.of_inputs(sources, self._weights), {}
        for index, source in enumerate(sources):
            if source.role != "input":
                continue
            if (first := shared.same.get(index)) is not None:
                made[index] = self._globals.get(first, f"x{first}")
            else:
                made[index] = self._made(index, source, shared)
                if recipes.wants_grad(source):  # A view would follow its base's history.
                    made[index] += ".detach()" * (index in shared.views) + ".requires_grad_()"
        return made

    def _made(self, index: int, source: Source, shared: sharing.Shared) -> str:
        if index not in shared.views:
            return self._spell(source)
        return self._view(source, shared.views[index], shared)

    def _filling(self, shared: sharing.Shared) -> list[str]:
        lines = []
        for key, (filling, listed) in shared.storages.items():
            lines.append(f"{self._base(key)} = {self._spell(filling)}")
            for source in listed:
                values = self._spell(source._replace(strides=None, offset=0))
                lines.append(f"put_values({self._view(source, key, shared)}, {values})")
        return lines

    def _base(self, key: sharing.Key) -> str:
        label, dtype = key
        dtypes = {each.type.dtype for each in self._program.sources if each.storage == label}
        prefix = GLOBAL_PREFIX * (self._is_global and key in self._weights.storages)
        return f"{prefix}base{label}" + f"_{dtype}" * (dtypes != {dtype})

    def _view(self, source: Source, key: sharing.Key, shared: sharing.Shared) -> str:
        base, shape, (strides, offset) = self._base(key), source.type.shape, sharing.place(source)
        [length] = (shared.storages.get(key) or self._weights.storages[key]).filling.type.shape
        count = math.prod(shape)
        if not shape:
            return f"{base}[{offset}]"
        step, stop = strides[-1], sharing.span(source)
        stop_text = "" if stop == length else stop
        part = f"{base}[{offset or ''}:{stop_text}{f':{step}' * (step != 1)}]"
        is_slice = count and step and strides == tuple(step * n for n in recipes.row_major(shape))
        if is_slice and len(shape) == 1:
            return part
        if is_slice and (step == 1 or 1 not in shape):  # An axis of one element gets any stride.
            return f"{part.removesuffix('[:]')}.view({syntax.arguments(shape, {})})"
        if len(shape) == 2 and min(shape) > 1 and strides == (1, shape[0]):
            part = f"{base}[{offset or ''}:{stop_text}]".removesuffix("[:]")
            return f"{part}.view({syntax.arguments(shape[::-1], {})}).t()"
        return f"{base}.as_strided({syntax.arguments((shape, strides, offset), {})})"
