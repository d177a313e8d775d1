"""What suits a change to one part of a library's source."""

from collections.abc import Sequence
from typing import NamedTuple


class Region(NamedTuple):
    targets: tuple[str, ...] = ()  # Those that run its code. Empty for all.
    stage: str = ""  # The first stage that runs all of it. Empty for the last.
    origins: tuple[str, ...] = ()  # Of the graphs that are likeliest to reach it.
    variant: str = ""  # One that it needs.


def joined(regions: Sequence[Region]) -> Region:
    """For a change to several. If their stages differ, graphs run to the last."""
    stages = {each.stage for each in regions}
    has_targets = all(each.targets for each in regions)
    return Region(
        tuple(dict.fromkeys(x for each in regions for x in each.targets)) if has_targets else (),
        stages.pop() if len(stages) == 1 else "",
        tuple(dict.fromkeys(x for each in regions for x in each.origins)),
        next(filter(None, (each.variant for each in regions)), ""),
    )
