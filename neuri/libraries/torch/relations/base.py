"""What a relation of PyTorch derives from."""

from neuri.libraries.torch.stages.base import Features
from neuri.stages.relation import Relation

WAYS = f"{__package__}.ways"
SUBSTITUTES = f"{WAYS}.substitutes"


class TorchRelation(Relation):
    def suits(self, features: Features) -> bool:
        return features.is_ordinary
