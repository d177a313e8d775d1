"""Turns a patch into a `Change`: puts marks around its lines, and gathers hints from its code."""

import ast
import hashlib
import mmap
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from neuri.coverage import Numbering
from neuri.coverage.functions import function_table
from neuri.coverage.instrument import arcs_of
from neuri.errors import UserError
from neuri.fuzz.aim import names
from neuri.fuzz.aim.change import CHANGED, IN_CALLER, IN_FILE, IN_FUNCTION, Change, Mark
from neuri.fuzz.aim.outline import (
    Function,
    Outline,
    assigned_by,
    operators_in,
    span_of,
    words_for,
)
from neuri.fuzz.aim.patch import ChangedFile, Patch, read_patch
from neuri.libraries.common.library import Library
from neuri.libraries.common.regions import Region, joined
from neuri.process.installed import package_folder
from neuri.process.watched import is_module, watched_files

# A name that is in more files is too common to tell a function's callers by.
_MOST_CALLING_FILES = 6
_CALLER_LEVELS = 3  # How far up the callers are searched for one that names an operator.
_MOST_INSTANCES = 256  # Of one native function. Each costs a trap in every run.


def changes_of(
    text: str, libraries: Sequence[Library], numbering_of: Callable[[Library], Numbering]
) -> dict[str, Change]:
    """For each library that the patch changes. Raises UserError if there is none."""
    roots = {library.name: _roots(library) for library in libraries}
    patch = read_patch(text, [root for each in roots.values() for root in each])
    digest = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]
    markers = {library.name: _Marker(library) for library in libraries}
    for file in patch.files:
        owner = next(x for x, own in roots.items() if any(map(file.path.is_relative_to, own)))
        markers[owner].mark_file(file)
    for name, source in patch.functions.items():
        owners = [each for each in libraries if each.region_of(source)] or libraries
        if not any(markers[x.name].mark_native(name, source, numbering_of(x)) for x in owners):
            patch.skipped[f"{source}: {name}"] = "the installed build has no such symbol"
    changes = {name: each.change(digest, patch) for name, each in markers.items() if each.has_any}
    if not changes:
        reasons = "".join(f"\n  {name}: {why}" for name, why in patch.skipped.items())
        raise UserError(f"the patch changes no installed code of {' or '.join(roots)}{reasons}")
    return changes


def _roots(library: Library) -> list[Path]:
    # Finding a module inside a package would import the package.
    tops = (each for each in library.model_imports if "." not in each)
    packages = list(filter(None, map(package_folder, tops)))
    others = (x for x in library.python_folders() if not any(map(x.is_relative_to, packages)))
    return [*packages, *others, *filter(is_module, watched_files())]


class _Marker:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._outline = cache(_outline)
        self._closeness: dict[tuple[Path, int], float] = defaultdict(float)
        self._places: dict[str, tuple[Path, int]] = {}
        self._native: dict[str, Mark] = {}
        self._on_import: list[str] = []
        self._regions: list[Region] = []
        self._apis: set[str] = set()
        self._words: set[str] = set()
        self._arcs: dict[int, float] = {}
        self._sites: dict[int, float] = {}

    @property
    def has_any(self) -> bool:
        return bool(self._places or self._native or self._on_import)

    def change(self, digest: str, patch: Patch) -> Change:
        lines = sorted(self._closeness)
        numbers = {line: number for number, line in enumerate(lines)}
        places = {place: numbers[line] for place, line in self._places.items()}
        places |= {place: number for number, place in enumerate(self._native, len(lines))}
        return Change(
            digest,
            (*(Mark(*line, self._closeness[line]) for line in lines), *self._native.values()),
            places,
            joined(self._regions),
            frozenset(self._apis),
            frozenset(self._words),
            self._arcs,
            self._sites,
            tuple(self._on_import),
            patch.skipped,
        )

    def mark_file(self, file: ChangedFile) -> None:
        outline = self._outline(file.path)
        changed: dict[Function, list[int]] = defaultdict(list)
        for line in filter(outline.is_code, sorted(file.lines)):
            place = f"{file.name}:{line}"
            function = outline.function_at(line)
            if function and (statement := function.statement_at(line)):
                self._places[place] = file.path, statement.lineno
                changed[function].append(statement.lineno)
                self._words |= words_for(function, line)
            else:
                self._on_import.append(place)
                self._add_region(file.name)
                for user, used_at in self._mark_on_import(outline, line):
                    changed[user].append(used_at)
        for function in outline.functions if changed else ():
            self._mark_entry(file.path, function, IN_FILE)
        for function, lines in changed.items():
            self._add_region(f"{file.name}:{function.owner}.{function.name}")
            for statement in function.statements():
                distance = min(abs(statement.lineno - line) for line in lines)
                self._mark(file.path, statement.lineno, _closeness(distance))
            self._hint(file.path, function)
        # The corpus may date from before the patch, and an arc's number depends on its whole file.
        for source in file.original, file.path.read_bytes():
            self._note_arcs(source, changed)

    def _mark_on_import(self, outline: Outline, line: int) -> list[tuple[Function, int]]:
        """A changed table or constant acts where it is used. A registration names its operator."""
        uses = []
        for statement in (each for each in outline.on_import if line in span_of(each)):
            on_line = [x for x in ast.walk(statement) if getattr(x, "lineno", 0) == line]
            assigned = assigned_by(statement)
            if not self._add_apis(operators_in(on_line)):
                self._add_apis(operators_in([statement]))
            for user in outline.users(assigned):
                inner = [each for each in user.statements() if outline.mentions(each, assigned)]
                uses += [(user, inner[-1].lineno)] if inner else []
        return uses

    def _hint(self, path: Path, function: Function) -> None:
        """Marks its callers, and takes the operators of the nearest function that names any."""
        level, found = [(path, function)], False
        for depth in range(_CALLER_LEVELS):
            found = found or self._add_apis(x for each in level for x in self._names_of(*each))
            if found and depth:
                break
            level = [caller for each in level for caller in self._callers(*each, depth == 0)]
            for caller in level if depth == 0 else ():
                self._mark_entry(*caller, IN_CALLER)
        if not found:
            self._add_apis(operators_in([function.node]))

    def _names_of(self, path: Path, function: Function) -> list[str]:
        """What it is registered for, or else its own name."""
        outline = self._outline(path)
        registrations = [x for x in outline.on_import if outline.mentions(x, [function.name])]
        named = list(operators_in([*function.node.decorator_list, *registrations]))
        return [*named, function.name]

    def _callers(
        self, path: Path, function: Function, anywhere: bool
    ) -> list[tuple[Path, Function]]:
        name, files = function.name, [path]
        for each in filter(None, (function.name, function.owner)) if anywhere else ():
            having = [x for x, text in self._texts().items() if each.encode() in text]
            if len(having) <= _MOST_CALLING_FILES:
                name, files = each, list(dict.fromkeys([path, *having]))
                break
        users = ((file, user) for file in files for user in self._outline(file).users([name]))
        return [(file, user) for file, user in users if user != function]

    def _texts(self) -> dict[Path, bytes]:
        return _texts_under(tuple(self._library.python_folders()))

    def _add_apis(self, internal: Iterable[str]) -> bool:
        found = {api for name in set(internal) for api in names.apis_behind(name, self._library)}
        self._apis |= found
        return bool(found)

    def _add_region(self, place: str) -> None:
        self._regions.append(self._library.region_of(place) or Region())

    def _mark(self, path: Path, line: int, closeness: float) -> None:
        self._closeness[path, line] = max(self._closeness[path, line], closeness)

    def _mark_entry(self, path: Path, function: Function, closeness: float) -> None:
        for statement in function.statements()[:1]:
            self._mark(path, statement.lineno, closeness)

    def _note_arcs(self, source: bytes, changed: dict[Function, list[int]]) -> None:
        try:
            outline, (arcs, first) = Outline(source), arcs_of(source)
        except SyntaxError:  # The patch may have mended that.
            return
        offsets = {(x.owner, x.name): [n - x.span.start for n in at] for x, at in changed.items()}
        callers = set(outline.users({each.name for each in changed}))
        owners = {line: each for each in outline.functions for line in each.span}
        for site, arc in enumerate(arcs, first):
            function, line = owners[abs(arc[0])], arc[-1] or abs(arc[0])
            if near := offsets.get((function.owner, function.name)):
                distance = min(abs(line - function.span.start - each) for each in near)
                self._arcs[site] = _closeness(distance)
            else:
                self._arcs[site] = IN_CALLER if function in callers else IN_FILE

    def mark_native(self, name: str, source: str, numbering: Numbering) -> bool:
        """Says whether the build has it. Its lambdas and template instances count as itself."""
        entries, first = [], 0
        spelt = [f"{len(each)}{each}".encode() for each in (name, f"structured_{name}")]
        for site_map in numbering.maps:
            table = function_table(site_map)
            ends = [*table.first_sites[1:].tolist(), len(site_map)]
            with (
                site_map.path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
            ):
                symbols = [
                    data[at : data.find(b"\0", at)] if at else b"" for at in table.names_at.tolist()
                ]
            for start, end, owner in zip(
                table.first_sites.tolist(), ends, table.owners.tolist(), strict=True
            ):
                symbol = symbols[owner]
                if spelt[0] in symbol or spelt[1] in symbol or symbol == name.encode():
                    entries.append(first + start)
                    self._sites |= dict.fromkeys(range(first + start, first + end), CHANGED)
            first += len(site_map)
        if entries:
            self._native[f"{source}: {name}"] = Mark(
                None, 0, CHANGED, (*entries[:_MOST_INSTANCES],)
            )
            self._add_region(source)
            self._add_apis([name])
        return bool(entries)


def _closeness(distance: int) -> float:
    """Of a statement so many lines from a changed one of its function."""
    return IN_FUNCTION * (1 + 5 / (5 + distance)) if distance else CHANGED


def _outline(path: Path) -> Outline:
    try:
        return Outline(path.read_bytes())
    except SyntaxError as error:
        raise UserError(f"{path}:{error.lineno}: {error.msg}") from error


@cache
def _texts_under(folders: tuple[Path, ...]) -> dict[Path, bytes]:
    return {path: path.read_bytes() for each in folders for path in sorted(each.rglob("*.py"))}
