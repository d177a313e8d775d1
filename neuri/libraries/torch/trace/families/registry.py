"""The templates of each API. A member's name lacks `torch.`, and `F.` is `nn.functional.`."""

from neuri.rules.families import Families
from neuri.rules.spec import RuleSpec

FAMILIES = Families[RuleSpec](lambda name: "torch." + name.replace("F.", "nn.functional."))
family = FAMILIES.family


def last_word(api: str) -> str:
    return api.rpartition(".")[2]
