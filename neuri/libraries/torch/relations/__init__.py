"""The relations of `torch.eager`: one file for each family, with its helpers in `ways/`."""

from neuri.libraries.torch.relations import (
    back_ends,
    batching,
    derivatives,
    layouts,
    spellings,
    transforms,
)

RELATIONS = {
    relation.name: relation
    for family in (back_ends, layouts, spellings, derivatives, batching, transforms)
    for relation in family.RELATIONS
}
