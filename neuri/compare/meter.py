"""What a comparison counts, and what one trial gives."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from neuri.coverage import Numbering, Progress, Sites
from neuri.errors import UserError
from neuri.targets import registry
from neuri.targets.base import Library


@dataclass(frozen=True)
class Meter:
    target: str
    library: Library
    numbering: Numbering  # Of no files, where Python arcs are counted.

    @classmethod
    def of(cls, target: str, progress: Progress | None = None) -> Self:
        library = registry.library_of(target).set_up_for([target], "cpu")
        if library.testbed().targets[target].panels:
            raise UserError(
                f"{target} runs in several processes, which one meter cannot count. "
                f"Compare on {library.targets[0]}."
            )
        in_python = target != library.targets[0] and bool(library.python_folders())
        numbering = Numbering.of([] if in_python else library.native_files(), progress)
        if numbering.unavailable:
            raise UserError(f"native coverage is unavailable: {numbering.unavailable}")
        return cls(target, library, numbering)

    @property
    def is_eager(self) -> bool:
        return self.target == self.library.targets[0]

    @property
    def counts_arcs(self) -> bool:
        return not self.numbering.files


class Trial(NamedTuple):
    sites: Sites
    curve: list[tuple[float, int]]  # CPU seconds, and the sites by then.
    cpu_seconds: float
    tests: int | None  # None if the tester does not tell.
