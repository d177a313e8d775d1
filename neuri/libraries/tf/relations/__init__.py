"""The relations of `tf.eager`: one file for each family, with its helpers in `ways/`."""

from neuri.libraries.tf.relations import back_ends, batching, derivatives, shapes, spellings

RELATIONS = {
    relation.name: relation
    for family in (derivatives, spellings, shapes, batching, back_ends)
    for relation in family.RELATIONS
}
