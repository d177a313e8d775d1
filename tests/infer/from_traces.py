from neuri.libraries.torch.trace import TorchCatalogue


class FromTracesAlone(TorchCatalogue):
    """PyTorch without the family templates, or the spellings that only repeat what is learned."""

    def families(self):
        return {}

    def spellings(self, api):
        return []

    def operator(self, api):
        return api
