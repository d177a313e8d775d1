"""What a relation of TensorFlow derives from."""

from typing import TYPE_CHECKING, Any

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

    def suits(self, features: Features) -> bool:
        return features.is_function
