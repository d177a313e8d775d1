"""What rule inference knows of PyTorch in particular."""

from collections.abc import Callable, Iterator

from neuri.libraries.common.tracing import Catalogue, Inspector, Spelling
from neuri.libraries.torch.adapter import spellings
from neuri.rules.spec import RuleSpec

# From PyTorch's documentation, by the last word of an operator's name. One implementation, run
# twice, gives the same answer, so these cannot be measured.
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
    def operator(self, api: str) -> str:
        return spellings.operator(api)

    def spellings(self, api: str) -> list[Spelling]:
        return spellings.spellings(api)

    def declared_traits(self, api: str) -> list[str]:
        name = self.operator(api).rpartition(".")[2]
        return [trait for trait, names in _UNSPECIFIED.items() if name in names.split()]

    def is_studied(self, suite: str) -> bool:
        return not suite.startswith(("varied ", "drawn "))

    def families(self) -> dict[str, Callable[[], Iterator[RuleSpec]]]:
        from neuri.libraries.torch.trace.families import FAMILIES

        return FAMILIES

    def inspector(self) -> Inspector:
        from neuri.libraries.torch.trace.inspector import TorchInspector

        return TorchInspector()
