"""Lines and branches of a build made with gcc's --coverage or clang's source-based coverage."""

import json
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neuri.coverage.build import build_of
from neuri.coverage.elf import UnmappableError
from neuri.errors import UserError

_FILES_PER_CALL = 32  # gcov's JSON for one file of a framework runs to megabytes.


class LineCounters:
    """Collects the counters of the files, in a folder of our own."""

    def __init__(self, files: Sequence[Path], folder: Path) -> None:
        self._folder = folder
        self._has_gcov = False
        self._llvm_files: list[Path] = []
        self.need_exit = False
        """Whether a process writes them only when it exits normally."""
        for file in files:
            with suppress(UnmappableError):
                build = build_of(file)
                self._has_gcov |= build.lines == "gcov"
                self._llvm_files += [file] * (build.lines == "llvm")
                self.need_exit |= bool(build.lines) and not build.relocates_counters
        tools = ["gcov"] * self._has_gcov + ["llvm-profdata", "llvm-cov"] * bool(self._llvm_files)
        for tool in tools:
            if not shutil.which(tool):
                raise UserError(f"this build counts lines. To read them, put its {tool} on PATH.")

    def __bool__(self) -> bool:
        return self._has_gcov or bool(self._llvm_files)

    def environment(self) -> dict[str, str]:
        """For the processes that are measured. The build's own counters stay as they are."""
        gcov = {"GCOV_PREFIX": str(self._folder), "GCOV_PREFIX_STRIP": "0"}
        # With %c, all processes count straight into one mapped file.
        name = "%m.profraw" if self.need_exit else "%m%c.profraw"
        llvm = {"LLVM_PROFILE_FILE": str(self._folder / name)}
        return (gcov if self._has_gcov else {}) | (llvm if self._llvm_files else {})

    def lcov(self) -> str:
        """Empty if no process wrote any counters."""
        return self._read_gcov() + self._read_llvm()

    def _read_llvm(self) -> str:
        if not self._llvm_files or not (raw := sorted(self._folder.glob("*.profraw"))):
            return ""
        merged = self._folder / "merged.profdata"
        _tool("llvm-profdata", "merge", "-sparse", "-o", merged, *raw)
        first, *others = self._llvm_files
        objects = [f"-object={each}" for each in others]
        # The mangled names of PyTorch's functions would be nine tenths of the report.
        options = ["-format=lcov", "-skip-functions", f"-instr-profile={merged}"]
        return _tool("llvm-cov", "export", *options, first, *objects)

    def _read_gcov(self) -> str:
        counters = sorted(self._folder.rglob("*.gcda"))
        for file in counters:
            notes = Path("/", file.relative_to(self._folder)).with_suffix(".gcno")
            if not notes.is_file():
                raise UserError(f"{notes} is missing: gcov needs the folder of the build")
            with suppress(FileExistsError):
                file.with_suffix(".gcno").symlink_to(notes)
        sources: dict[Path, _Source] = defaultdict(_Source)
        for start in range(0, len(counters), _FILES_PER_CALL):
            some = counters[start : start + _FILES_PER_CALL]
            output = _tool("gcov", "--json-format", "--stdout", "--branch-probabilities", *some)
            for unit in map(json.loads, output.splitlines()):
                for each in unit["files"]:
                    path = Path(unit.get("current_working_directory", ""), each["file"])
                    sources[path.resolve()].add(each["functions"], each["lines"])
        return "".join(f"{row}\n" for path in sorted(sources) for row in sources[path].rows(path))


@dataclass
class _Source:
    """One file's counts, summed over the units that include it and its templates' instances."""

    functions: Counter[tuple[int, str]] = field(default_factory=Counter)
    lines: Counter[int] = field(default_factory=Counter)
    branches: Counter[tuple[int, int]] = field(default_factory=Counter)

    def add(self, functions: list[dict[str, Any]], lines: list[dict[str, Any]]) -> None:
        for each in functions:
            self.functions[each["start_line"], each["name"]] += each["execution_count"]
        for each in lines:
            self.lines[each["line_number"]] += each["count"]
            for index, branch in enumerate(each["branches"]):
                self.branches[each["line_number"], index] += branch["count"]

    def rows(self, path: Path) -> Iterator[str]:
        yield f"SF:{path}"
        for (line, name), count in sorted(self.functions.items()):
            yield from (f"FN:{line},{name}", f"FNDA:{count},{name}")
        yield from (f"FNF:{len(self.functions)}", f"FNH:{len(+self.functions)}")
        for (line, index), count in sorted(self.branches.items()):
            yield f"BRDA:{line},0,{index},{count if self.lines[line] else '-'}"
        yield from (f"BRF:{len(self.branches)}", f"BRH:{len(+self.branches)}")
        yield from (f"DA:{line},{count}" for line, count in sorted(self.lines.items()))
        yield from (f"LF:{len(self.lines)}", f"LH:{len(+self.lines)}", "end_of_record")


def _tool(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(
            f"{command[0]} failed; it must be of the compiler that made the build:\n"
            + done.stderr.strip()[-1000:]
        )
    return done.stdout
