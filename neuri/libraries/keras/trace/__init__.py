"""What rule inference knows of Keras in particular."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from neuri.graph.program import Argument
from neuri.libraries.common.tracing import Catalogue, Inspector, Spelling
from neuri.libraries.keras.trace import options
from neuri.rules.spec import RuleSpec


class KerasCatalogue(Catalogue):
    def operator(self, api: str) -> str:
        return api

    def spellings(self, api: str) -> list[Spelling]:
        return []

    def declared_traits(self, api: str) -> list[str]:
        """Queries run in inference mode, where these layers do nothing."""
        return ["random"] if "Dropout" in api or api.endswith("GaussianNoise") else []

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.keras.trace.families import families

        return families()

    def options(self, api: str) -> Mapping[str, Sequence[Argument]]:
        return options.candidates(api)

    def inspector(self) -> Inspector:
        from neuri.libraries.keras.trace.inspector import KerasInspector

        return KerasInspector()
