"""Reads a patch, and finds the lines that it changed in the installed files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, Line, PatchedFile, PatchSet

from neuri.errors import UserError

_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp")
_TEST = re.compile(r"(^|/)(tests?|benchmarks?)/|_test\.\w+$")
# A definition starts in the first column. PyTorch's structured kernels are named by a macro.
_DEFINITION = re.compile(r"TORCH_\w+_FUNC2?\((\w+)|(?![\s#/}])[^(=;]*?(\w+)\s*\(")
_NOWHERE = "/dev/null"


@dataclass
class ChangedFile:
    path: Path
    name: str  # From its package on, as in `torch/_inductor/lowering.py`.
    # Its text as the hunks are taken back. Each line has its number in the installed file, or 0.
    before: list[tuple[str, int]]
    lines: set[int] = field(default_factory=set)  # The changed ones, as installed.

    @property
    def original(self) -> bytes:
        return "".join(f"{text}\n" for text, _ in self.before).encode(errors="surrogateescape")


@dataclass
class Patch:
    files: list[ChangedFile] = field(default_factory=list)  # Of Python.
    functions: dict[str, str] = field(default_factory=dict)  # The native ones, with their files.
    skipped: dict[str, str] = field(default_factory=dict)  # Files, each with the reason.


def read_patch(text: str, roots: Sequence[Path]) -> Patch:
    """`roots` are installed packages or modules. Raises UserError unless they have the patch."""
    try:
        parts = PatchSet(text.replace("\r\n", "\n").removeprefix("\ufeff"))
    except UnidiffParseError as error:
        raise UserError(f"the patch is damaged: {str(error).strip()}") from error
    if not parts:
        raise UserError("the patch has no changes as `git diff` or `diff -u` writes them")
    patch, installed = Patch(), _installed(roots)
    # The last commit is taken back first. A file is then known by its name before that commit.
    known: dict[str, ChangedFile | None] = {}
    for part in reversed(parts):
        old, new = (_plain(each) for each in (part.source_file, part.target_file))
        if new == _NOWHERE or (new in known and known[new] is None):
            known[old] = None
            patch.skipped[old] = "removed"
        elif new.endswith(".py"):
            file = known.get(new) or _find(new, part, installed, roots)
            if file is None:
                patch.skipped[new] = "not installed"
                continue
            if problem := _take_back(part, file):
                raise UserError(f"the patch does not match {file.path}: {problem}")
            patch.files += [] if any(each is file for each in patch.files) else [file]
            known.pop(new, None)
            known[old] = file
        elif new.endswith(_NATIVE) and not _TEST.search(new):
            names = [name for hunk in part for name in _native_functions(hunk)]
            patch.functions |= dict.fromkeys(names, new)
            if not names:
                patch.skipped[new] = "no hunk names its function; use git diff or diff -up"
        else:
            patch.skipped[new] = "not installed code"
    return patch


def _plain(name: str) -> str:
    return re.sub(r"^[abiwco]/", "", name.strip('" '))


def _installed(roots: Iterable[Path]) -> dict[str, dict[Path, str]]:
    """For each file name, the files that have it, with their names from the package on."""
    files: dict[str, dict[Path, str]] = defaultdict(dict)
    for root in roots:
        found = (Path(at, x) for at, _, names in os.walk(root) for x in names if x.endswith(".py"))
        for path in [root] if root.is_file() else found:
            files[path.name].setdefault(path, path.relative_to(root.parent).as_posix())
    return files


def _find(
    name: str, part: PatchedFile, installed: dict[str, dict[Path, str]], roots: Iterable[Path]
) -> ChangedFile | None:
    """The prefix may be any. If the name leaves the package out, the text has to decide."""
    alike = installed.get(PurePosixPath(name).name, {})
    if certain := [path for path, own in alike.items() if f"/{name}".endswith(f"/{own}")]:
        path = max(certain, key=lambda each: len(alike[each]))
        return _opened(path, alike[path])
    unapplied = None
    for path, own in alike.items() if part and not _TEST.search(name) else ():
        if not _take_back(part, file := _opened(path, own)):
            return _opened(path, own)
        if not part.is_added_file and _has_side(part, _opened(path, own), "-"):
            unapplied = _opened(file.path, own)
    for root in roots:
        _, inside, rest = f"/{name}".rpartition(f"/{root.name}/")
        if inside and not unapplied and (root / rest).parent.is_dir() and not _TEST.search(name):
            raise UserError(f"the patch is not applied: there is no {root / rest}")
    return unapplied


def _opened(path: Path, name: str) -> ChangedFile:
    try:
        text = path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    lines = text.removesuffix("\n").split("\n")
    return ChangedFile(path, name, [(line, number) for number, line in enumerate(lines, 1)])


def _take_back(part: PatchedFile, file: ChangedFile) -> str | None:
    """Notes the changed lines. If a hunk's result is not in the file, says why."""
    for hunk in reversed(part):
        at = _place_of(_side(hunk, "+"), file, hunk.target_start - bool(hunk.target_length))
        if at is None:
            if _place_of(_side(hunk, "-"), file, hunk.source_start) is not None:
                return f"its hunk for line {hunk.source_start} is not applied. Apply it first."
            return (
                f"the file has neither side of its hunk for line {hunk.source_start}, so the patch "
                "is for another version."
            )
        start, restored, kinds = at, [], [each.line_type for each in _lines_of(hunk)]
        gaps: dict[int, str] = {}  # The first line that was removed at each place.
        for number, line in enumerate(_lines_of(hunk)):
            if line.is_removed:
                restored.append((line.value.removesuffix("\n"), 0))
                is_replaced = "".join(kinds[number:]).lstrip("-").startswith("+")
                if not is_replaced and line.value.strip()[:1] not in ("", "#"):
                    gaps.setdefault(at, line.value)
                continue
            if line.is_added:
                file.lines.add(file.before[at][1])
            else:
                restored.append(file.before[at])
            at += 1
        file.lines.update(_beside(file, *gap) for gap in gaps.items())
        file.before[start:at] = restored
    file.lines.discard(0)  # A later commit has changed that line again.
    return None


def _lines_of(hunk: Hunk) -> list[Line]:
    """Without the notes on missing newlines, and the blank lines that may follow a hunk."""
    return [x for x in hunk if x.source_line_no is not None or x.target_line_no is not None]


def _side(hunk: Hunk, sign: str) -> list[str]:
    return [each.value.rstrip() for each in _lines_of(hunk) if each.line_type in (" ", sign)]


def _has_side(part: PatchedFile, file: ChangedFile, sign: str) -> bool:
    return all(_place_of(_side(hunk, sign), file, 0) is not None for hunk in part)


def _place_of(wanted: list[str], file: ChangedFile, near: int) -> int | None:
    """As `patch` does, it allows for lines that other changes have moved."""
    texts = [text.rstrip() for text, _ in file.before]
    places = (at for at in range(len(texts) + 1) if texts[at : at + len(wanted)] == wanted)
    return min(places, key=lambda at: abs(at - near), default=None)


def _beside(file: ChangedFile, at: int, removed: str) -> int:
    """The line that stands for a removed one: the next, unless that is in an outer block."""

    def code(lines: Iterable[tuple[str, int]]) -> tuple[str, int]:
        return next((x for x in lines if x[0].strip()[:1] not in ("", "#")), ("", 0))

    def indent(text: str) -> int:
        return len(text) - len(text.lstrip())

    following, preceding = code(file.before[at:]), code(reversed(file.before[:at]))
    return (
        following[1] if following[1] and indent(following[0]) >= indent(removed) else preceding[1]
    )


def _native_functions(hunk: Hunk) -> Iterator[str]:
    current = _defined(hunk.section_header)
    for line in _lines_of(hunk):
        current = current if line.is_removed else _defined(line.value) or current
        if current and not line.is_context and line.value.strip():
            yield current
        if line.value.startswith("}"):
            current = None


def _defined(line: str) -> str | None:
    found = _DEFINITION.match(line)
    name = found and (found[1] or found[2])
    return name if name and not name.isupper() else None
