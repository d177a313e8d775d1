"""Facts about a case, from which `tf.eager` tells the relations that suit it."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops.parallel_for import pfor

from neuri.libraries.common.executor import Setup
from neuri.libraries.tf.adapter.operators import op_name
from neuri.libraries.tf.audit.intercept import Op, intercepting
from neuri.libraries.tf.executor import loading
from neuri.libraries.tf.executor.loading import LoadedCase
from neuri.libraries.tf.executor.observe import observe
from neuri.libraries.tf.relations.ways import batching, shapes, spellings
from neuri.stages.observation import Observation, Role, Run

# Rounding leaves a row-wise model's results nearer than this, even in 16 bits.
_ROUGHLY = 0.02


def has_onednn_kernel(op: str) -> bool:
    return any(op_def_registry.get(prefix + op) for prefix in ("_Mkl", "_MklNative"))


class Features:
    """Each is worked out when it is first asked for, since some take a run of the model."""

    def __init__(self, case: LoadedCase) -> None:
        self.case = case

    @cached_property
    def is_function(self) -> bool:
        """Whether it has inputs, and its results depend on them alone, however often it runs."""
        if program := self.case.program:
            return bool(program.sources) and not program.modes
        run = observe(self.case, Setup())
        if not (isinstance(run, Observation) and self.case.calls[0].inputs):
            return False
        outputs = {at: each.data for at, each in run.values.items() if at.role is Role.OUTPUT}
        return all(
            np.array_equal(data, outputs.get(at._replace(call=0), ()), equal_nan=True)
            for at, data in outputs.items()
        )

    @cached_property
    def ops(self) -> set[str]:
        if program := self.case.program:
            return {op_name(node.api) for node in program.nodes}
        seen = set()

        def note(op: Op) -> list[Any]:
            seen.add(op.full_name)
            return op.run()

        observe(self._call, Setup(context=lambda: intercepting(note)))
        return seen

    @cached_property
    def vectorizes(self) -> bool:
        """An op without a converter runs in a loop, which is slow to build and tests little."""
        converted = [op in pfor._pfor_converter_registry for op in self.ops]
        return all(converted) if self.case.program else any(converted)

    @cached_property
    def has_onednn_kernel(self) -> bool:
        return any(map(has_onednn_kernel, self.ops))

    @cached_property
    def has_spelling(self) -> bool:
        return any(
            (spelling := vars(spellings).get(op_name(node.api)))
            and node.kwargs.keys() <= inspect.signature(spelling).parameters.keys()
            for node in (self.case.program.nodes if self.case.program else ())
        )

    @cached_property
    def takes_more_rows(self) -> bool:
        """Whether its results grow no faster than its inputs do."""
        return bool(self._shapes) and all(
            large.num_elements() <= 3 * small.num_elements() for small, large in self._shapes
        )

    @cached_property
    def is_row_wise(self) -> bool:
        """Whether three examples, one after the other, give the results of each in turn."""
        if not self._shapes or not all(
            small.rank and large == [3 * small[0], *small[1:]] for small, large in self._shapes
        ):
            return False
        apart, together = (self._run(each) for each in (batching.by_slices, batching.enlarged))
        if not (isinstance(apart, Observation) and isinstance(together, Observation)):
            return False
        pairs = zip(apart.values.values(), together.values.values(), strict=True)
        return all(_roughly_equal(first.data, second.data) for first, second in pairs)

    @cached_property
    def _call(self) -> LoadedCase:
        return loading.one_call(self.case)

    def _run(self, way: Any) -> Run:
        return observe(self._call, Setup(lambda model: way(model, elements=0)))

    @cached_property
    def _shapes(self) -> list[tuple[Any, Any]]:
        """Of each result, as it is and with three times the rows. Empty if either is unknown.

        Shape functions are asked before any kernel is, since a kernel may crash on such operands.
        """
        inputs = self._call.calls[0].inputs
        growing = batching.growing(inputs)
        if not any(growing) or not all(x.shape.num_elements() for x in inputs):
            return []
        # Integers of another shape or dtype may be indices, which would then no longer fit.
        tensors = [x for x in inputs if x.shape.rank]
        if len({(x.dtype, *x.shape) for x in tensors}) > 1 and any(
            x.dtype.is_integer for x in tensors
        ):
            return []
        larger = [
            tf.TensorSpec([3 * x.shape[0], *x.shape[1:]], x.dtype) if grows else x
            for x, grows in zip(inputs, growing, strict=True)
        ]
        found: list[Any] = []

        def infer(model: Any) -> Any:
            found.extend(shapes.inferred_shapes(model, larger))
            return model

        run = observe(self._call, Setup(infer))
        if not (isinstance(run, Observation) and all(each.is_fully_defined() for each in found)):
            return []
        small = [tf.TensorShape(each.data.shape) for each in run.values.values()]
        return list(zip(small, found, strict=True))


def _roughly_equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape or not np.isfinite(first).all():
        return False
    if first.dtype.kind not in "fc":
        return bool(np.array_equal(first, second))
    # Results that are all alike would fit by chance.
    varies = len(np.unique(first)) > 1
    return varies and bool(np.allclose(first, second, _ROUGHLY, 1e-4 * np.abs(first).max()))
