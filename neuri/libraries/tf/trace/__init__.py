"""What rule inference knows of TensorFlow in particular."""

from collections.abc import Callable, Iterator

from neuri.libraries.common.tracing import Catalogue, Inspector
from neuri.rules.spec import RuleSpec

# From TensorFlow's documentation.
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
    unspecified = _UNSPECIFIED

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.tf.trace.families import FAMILIES

        return FAMILIES

    def inspector(self) -> Inspector:
        from neuri.libraries.tf.trace.inspector import TensorFlowInspector

        return TensorFlowInspector()
