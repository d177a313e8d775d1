"""Where a campaign keeps COMET's measures. Workers write to the files, which outlast them."""

from pathlib import Path
from typing import TypeAlias

from neuri._core import Diversity, Space

_MEASURES = ("inputs", "parameters", "sequences")

# What is `covered` and what is `possible`, by measure.
Counts: TypeAlias = dict[str, dict[str, int]]


def _file(campaign: Path, target: str) -> Path:
    return campaign / "diversity" / target


def open_diversity(space: Space, campaign: Path, target: str) -> Diversity:
    path = _file(campaign, target)
    path.parent.mkdir(exist_ok=True)
    return Diversity(space, bytes(path))


def read_diversity(campaign: Path, target: str) -> Counts:
    """The counts are empty until the target has started."""
    counts = Diversity.read_counts(bytes(_file(campaign, target))) or ()
    return {
        measure: {"covered": covered, "possible": possible}
        for measure, (covered, possible) in zip(_MEASURES, counts, strict=False)
    }


def furthest(earlier: Counts, later: Counts) -> Counts:
    """The higher count of two runs or machines. If their spaces differ, the later one's."""
    merged = earlier | later
    for measure, before in earlier.items():
        now = merged[measure]
        if before["possible"] == now["possible"] and before["covered"] > now["covered"]:
            merged[measure] = before
    return merged
