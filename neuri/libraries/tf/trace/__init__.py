"""What rule inference knows of TensorFlow in particular."""

import re
from collections.abc import Callable, Iterator

from neuri.libraries.common.tracing import Catalogue, Inspector, Spelling
from neuri.libraries.tf.adapter.allowed import PREFIX
from neuri.rules.spec import RuleSpec

# From TensorFlow's documentation. One implementation, run twice, gives the same answer, so these
# cannot be measured.
_UNSPECIFIED = {
    # A seed fixes the values for one implementation, and XLA has its own.
    "random": r"Stateless.*|Fractional(Avg|Max)Pool|ExtractGlimpse.*|KMC2.*|Kmeans.*|Sdca.*",
    # Which of several equal elements is chosen, or which of several writes to one place lasts.
    "unordered": (
        r"Arg(Max|Min)|TopKV2|ApproxTopK|MaxPoolWithArgmax|TensorScatterUpdate|Eig|Lu|"
        r"NearestNeighbors|(Combined)?NonMaxSuppression.*|SparseReorder"
    ),
    "sign": r"Eig|SelfAdjointEigV2|Svd|Qr",
}


class TensorFlowCatalogue(Catalogue):
    def operator(self, api: str) -> str:
        return api

    def spellings(self, api: str) -> list[Spelling]:
        return []

    def declared_traits(self, api: str) -> list[str]:
        op = api.removeprefix(PREFIX)
        return [trait for trait, ops in _UNSPECIFIED.items() if re.fullmatch(ops, op)]

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.tf.trace.families import FAMILIES

        return FAMILIES

    def inspector(self) -> Inspector:
        from neuri.libraries.tf.trace.inspector import TensorFlowInspector

        return TensorFlowInspector()
