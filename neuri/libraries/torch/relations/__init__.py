"""The relations of `torch.eager`: one file for each family, with its helpers in `ways/`."""

from neuri.libraries.torch.relations import (
    back_ends,
    batching,
    definitions,
    derivatives,
    layouts,
    size,
    spellings,
    transforms,
)

RELATIONS = {
    relation.name: relation
    for family in (
        back_ends,
        layouts,
        spellings,
        definitions,
        size,
        derivatives,
        batching,
        transforms,
    )
    for relation in family.RELATIONS
}
