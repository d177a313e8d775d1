from neuri.libraries.registry import known_library
from neuri.stages.stage import Pipeline


def through(library, stage, variant="default"):
    """The pipeline that ends in the stage of this name. The library may be given by its name."""
    library = known_library(library) if isinstance(library, str) else library
    stages = {each.name: each for target in library.targets.values() for each in target.stages}
    return Pipeline(stages[stage], variant)
