"""What a comparison counts, and what one trial gives."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from neuri.coverage import Numbering, Progress, Sites
from neuri.errors import UserError
from neuri.libraries import registry
from neuri.libraries.common.library import Library, no_native_files


@dataclass(frozen=True)
class Meter:
    target: str
    library: Library
    numbering: Numbering  # Of no files, where Python arcs are counted.

    @classmethod
    def of(cls, target: str, progress: Progress | None = None) -> Self:
        library = registry.library_of(target).set_up_for([target], "cpu")
        if library.targets[target].panels:
            raise UserError(
                f"{target} runs in several processes, which one meter cannot count. "
                f"Compare on {library.eager}."
            )
        in_python = target != library.eager and bool(library.python_folders())
        if not in_python and not library.native_files():
            raise UserError(no_native_files(library))
        numbering = Numbering.of([] if in_python else library.native_files(), progress)
        if numbering.unavailable:
            raise UserError(f"native coverage is unavailable: {numbering.unavailable}")
        return cls(target, library, numbering)

    @property
    def is_eager(self) -> bool:
        return self.target == self.library.eager

    @property
    def counts_arcs(self) -> bool:
        return not self.numbering.files


class Trial(NamedTuple):
    sites: Sites
    curve: list[tuple[float, int]]  # CPU seconds, and the sites by then.
    cpu_seconds: float
    tests: int | None  # None if the tester does not tell.
