"""What a relation of TensorFlow derives from."""

from typing import TYPE_CHECKING, Any

from neuri.libraries.tf.short.script import ShortScript
from neuri.stages.relation import Relation, Way

if TYPE_CHECKING:  # Relations take the name from here, since its module imports TensorFlow.
    from neuri.libraries.tf.executor.features import Features as Features
else:
    Features = Any

WAYS = f"{__package__}.ways"
# A third opinion that shares no kernel with eager mode.
XLA = Way("XLA", "tf.function({}, jit_compile=True, autograph=False)")


class TensorFlowRelation(Relation):
    """Its ways get the model with every source of the graph as an argument, in their order."""

    outputs_only = True
    assertion = "assert_close"  # The function of `ways/comparing.py` that ends its script.
    takes_public_calls = True  # If not, its ways look for calls of `tf.raw_ops`.

    def short_statements(self, script: ShortScript) -> list[str] | None:
        """Those that follow the inputs in a short script."""
        lines = []
        for name, way in zip(("expected", "actual"), self.ways(script.program), strict=False):
            call = f"{(way.wrap or '{}').format('model')}({script.arguments})"
            chosen = (
                f"tf.nest.flatten({call})[{script.number}]" if way.wrap else call + script.index
            )
            lines.append(f"{name} = {chosen}  # By {way.name}.")
        dtype = script.result.dtype if script.result else "float32"
        return [*lines, script.assertion(dtype)] if script.claim.compares else lines

    def suits(self, features: Features) -> bool:
        return features.is_function
