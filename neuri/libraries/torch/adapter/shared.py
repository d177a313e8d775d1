"""Makes the tensors of sources that share their storage, or are one tensor."""

from collections.abc import Sequence

from torch import Tensor

from neuri.graph.program import Program, Source
from neuri.libraries.common import recipes, sharing
from neuri.libraries.torch.adapter import helpers, tensors


class SharedTensors:
    """For one model. Its weights, and the storages that they lie in, last for all its calls."""

    def __init__(self, program: Program, cache: tensors.TensorCache) -> None:
        self._cache = cache
        self._of_weights = sharing.of_weights(program)
        self._bases = self._filled(self._of_weights)
        self._weights: dict[int, Tensor] = {}

    def labelled(self, sources: Sequence[Source]) -> dict[int, Tensor]:
        """The tensors for one call, of the sources that have a label."""
        return self._made(sources, [i for i, x in enumerate(sources) if x.storage or x.tensor])

    def all_of(self, sources: Sequence[Source]) -> list[Tensor]:
        """The tensors for one call, if all sources are dense."""
        made = self._made(sources, range(len(sources)))
        return [made[index] for index in range(len(sources))]

    def _made(self, sources: Sequence[Source], numbers: Sequence[int]) -> dict[int, Tensor]:
        of_inputs = sharing.of_inputs(sources, self._of_weights)
        bases = self._bases | self._filled(of_inputs)
        same, views = (
            self._of_weights.same | of_inputs.same,
            self._of_weights.views | of_inputs.views,
        )
        made = dict(self._weights)
        for index in numbers:
            if index in made or index in same:
                continue
            source = sources[index]
            is_weight, grad = recipes.role(source) == "weight", recipes.wants_grad(source)
            if index in views:
                tensor = _view(bases[views[index]], source)
                tensor = tensor.detach() if grad else tensor
            else:
                tensor = self._cache.dense(source)
            made[index] = tensor.requires_grad_() if grad else tensor
            if is_weight:
                self._weights[index] = tensor
        return made | {index: made[first] for index, first in same.items()}

    def _filled(self, shared: sharing.Shared) -> dict[sharing.Key, Tensor]:
        bases = {key: self._cache.dense(each.filling) for key, each in shared.storages.items()}
        for key, storage in shared.storages.items():
            for source in storage.listed:
                values = self._cache.dense(source._replace(strides=None, offset=0))
                helpers.put_values(_view(bases[key], source), values)
        return bases


def _view(base: Tensor, source: Source) -> Tensor:
    return base.as_strided(source.type.shape, *sharing.place(source))
