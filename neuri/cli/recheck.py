"""`neuri recheck`: runs a campaign's findings on another build of their library."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.cli.output import JsonFlag, out, print_json
from neuri.cli.results import Campaign
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.store.review import Reviewed
    from neuri.triage.other_build import Answer

_WORDS = {True: "has it", False: "does not have it", None: "cannot tell"}


def recheck(
    folder: Campaign,
    python: Annotated[Path, typer.Option(metavar="EXE", help="The other environment's Python.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Only these findings.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say for each finding whether another build has it. That environment needs no neuri."""
    from neuri.store import Store
    from neuri.store.notes import Notes
    from neuri.store.review import one, review
    from neuri.triage import other_build

    python = Path(shutil.which(python) or python).absolute()
    with Store(folder) as store:
        found = review(store)
        libraries = [*store.status().libraries]
    chosen = [one(found, id) for id in ids] if ids else found
    versions = {name: other_build.version(python, name) for name in libraries}
    if not any(versions.values()):
        raise UserError(f"{python} has none of the campaign's libraries: {', '.join(libraries)}")
    rows = []
    for finding in chosen:
        record, name = finding.record, finding.record.target.partition(".")[0]
        version = versions.get(name)
        answer = _run(finding, python) if version else other_build.Answer(None, f"it has no {name}")
        if version and answer.has_it is not None:
            notes = Notes.read(finding.folder)  # The user may have marked it meanwhile.
            replace(notes, builds=notes.builds | {version: answer.has_it}).write(finding.folder)
        rows.append({"id": record.id, "title": record.title, "version": version} | vars(answer))
        if not as_json:
            out.print(f"{record.id}  {_WORDS[answer.has_it]:16}  {record.title}")
            if answer.remark:
                out.print(f"  {answer.remark}", style="dim")
    if as_json:
        print_json(rows)
        return
    counts = Counter(row["has_it"] for row in rows)
    build = ", ".join(f"{name} {version}" for name, version in versions.items() if version)
    unknown = f", and for {counts[None]} the script cannot tell" * bool(counts[None])
    out.print(f"\n{build} has {counts[True]} of the {len(rows)} checked{unknown}.")


def _run(finding: "Reviewed", python: Path) -> "Answer":
    from neuri.fuzz.settings import compile_cache
    from neuri.libraries import registry
    from neuri.oracle.verdict import Kind
    from neuri.triage import other_build

    record = finding.record
    if not Path(record.reproducer).is_file():
        return other_build.Answer(None, f"{record.reproducer} is missing")
    library = registry.known_library(record.target.partition(".")[0])
    kind, environment = Kind(record.kind), library.environment(compile_cache())
    ending = other_build.run(python, Path(record.reproducer), kind, environment)
    return other_build.answer(kind, finding.signature, record.target.endswith(".eager"), ending)
