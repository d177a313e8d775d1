"""What rule inference knows of PyTorch in particular."""

from collections.abc import Callable, Iterator

from neuri.libraries.common.tracing import Catalogue, Inspector
from neuri.libraries.torch.adapter import spellings
from neuri.rules.spec import RuleSpec

# From PyTorch's documentation.
_UNSPECIFIED = {
    # Which of several equal elements is chosen, or which of several writes to one place lasts.
    "unordered": (
        "sort argsort topk kthvalue median nanmedian mode max min argmax argmin cummax cummin "
        "unique scatter index_put index_copy put __setitem__ max_unpool1d max_unpool2d "
        "max_unpool3d MaxUnpool1d MaxUnpool2d MaxUnpool3d max_pool1d_with_indices "
        "max_pool2d_with_indices max_pool3d_with_indices eig eigvals"
    ),
    "sign": "eig eigh svd svd_lowrank pca_lowrank qr geqrf",
}


class TorchCatalogue(Catalogue):
    unspecified = _UNSPECIFIED
    operator = staticmethod(spellings.operator)
    spellings = staticmethod(spellings.spellings)

    def is_studied(self, suite: str) -> bool:
        return not suite.startswith(("varied ", "drawn "))

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.torch.trace.families import FAMILIES

        return FAMILIES

    def inspector(self) -> Inspector:
        from neuri.libraries.torch.trace.inspector import TorchInspector

        return TorchInspector()
