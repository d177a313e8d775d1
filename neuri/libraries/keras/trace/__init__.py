"""What rule inference knows of Keras in particular."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from neuri.graph.program import Argument
from neuri.libraries.common.tracing import Catalogue, Inspector
from neuri.libraries.keras.trace import options
from neuri.rules.spec import RuleSpec

# Queries run with `training=False`, where these layers do nothing.
_UNSPECIFIED = {"random": ".*Dropout.* GaussianNoise"}


class KerasCatalogue(Catalogue):
    unspecified = _UNSPECIFIED

    def families(self) -> Mapping[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.keras.trace.families import FAMILIES

        return FAMILIES

    def options(self, api: str) -> Mapping[str, Sequence[Argument]]:
        return options.candidates(api)

    def inspector(self) -> Inspector:
        from neuri.libraries.keras.trace.inspector import KerasInspector

        return KerasInspector()
