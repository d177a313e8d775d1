"""`neuri rules`: what is known of a library's operators."""

import difflib
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from neuri.cli.output import JsonFlag, out, print_json, warn
from neuri.errors import UserError

if TYPE_CHECKING:
    from neuri.libraries.common.library import Library
    from neuri.rules import Rules

_SHOWN = 3  # Entries of an API, without --all.


def rules(
    library_name: Annotated[str, typer.Argument(metavar="LIBRARY", help="Such as torch.")],
    api: Annotated[str | None, typer.Argument(help="Show this API, such as conv2d.")] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", help="Read this rule file or folder, not the shipped rules."),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Show every rule and record of the API.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show the rules of one API, or how many APIs have rules."""
    from neuri.libraries import registry
    from neuri.rules import load_stamped, shipped

    library = registry.known_library(library_name)
    known, stamps = load_stamped(library.name, [source or shipped(library.name)])
    version = ", ".join(sorted(set(stamps.values())))
    if (installed := library.version()) not in (None, version):
        warn(f"these rules are from {library.name} {version}, and {installed} is installed")
    report = _of_api(known, api) if api else _overview(known, library)
    if as_json:
        print_json({"library": library.name, "version": version, **report})
    elif api:
        _print_entries(report["entries"], everything)
    else:
        _print_overview(f"{library.name} {version}", report)


def _overview(known: "Rules", library: "Library") -> dict[str, Any]:
    from neuri.rules.survey import coverage

    found, operator = coverage(known), library.catalogue().operator
    grades = Counter(known[index].grade for index in range(len(known)))
    return {
        "apis": len(found.apis),
        "apis_with_rules": len(found.usable),
        "operators": len(set(map(operator, found.apis))),
        "operators_with_rules": len(set(map(operator, found.usable))),
        "entries": {grade: grades[grade] for grade in ("family", "rule", "record")},
        "shapes_depend_on_values": found.unpredicted,
        "on_records_alone": found.on_records_alone,
    }


def _of_api(known: "Rules", name: str) -> dict[str, Any]:
    from neuri.rules.survey import indices_by_api, matches

    by_api = indices_by_api(known)
    indices = [index for api in by_api if matches(api, name) for index in by_api[api]]
    if not indices:
        words = {api.rpartition(".")[2] for api in by_api}
        nearest = difflib.get_close_matches(name.rpartition(".")[2], sorted(words), n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise UserError(f"there is no rule or record for {name}.{hint}")
    entries = (known[index] for index in indices)
    return {
        "entries": [
            {"api": e.api, "grade": e.grade, "dtype_rows": e.dtype_rows, "text": e.text}
            for e in entries
        ]
    }


def _print_entries(entries: list[dict[str, Any]], everything: bool) -> None:
    for api in dict.fromkeys(entry["api"] for entry in entries):
        own = [entry for entry in entries if entry["api"] == api]
        records = sum(entry["grade"] == "record" for entry in own)
        out.print(f"{api}: {len(own) - records} rules, {records} records\n", style="bold")
        shown = own if everything else [e for e in own if e["grade"] != "record"] or own
        if not everything and len(shown) > _SHOWN:
            shown = [shown[i * (len(shown) - 1) // (_SHOWN - 1)] for i in range(_SHOWN)]
        for entry in shown:
            for line in entry["text"].splitlines():
                note = f"  # {entry['dtype_rows']} rows" * line.startswith("  dtypes ")
                out.print(f"{line}{note}")
            out.print()
        if len(shown) < len(own):
            out.print(f"--all shows the other {len(own) - len(shown)}.\n", style="dim")


def _print_overview(title: str, report: dict[str, Any]) -> None:
    entries = report["entries"]
    out.print(title, style="bold")
    out.print(
        f"{report['apis_with_rules']} of {report['apis']} APIs have a usable rule "
        f"({report['operators_with_rules']} of {report['operators']} distinct operators)."
    )
    out.print(
        f"{entries['family']} family rules, {entries['rule']} inferred rules, "
        f"{entries['record']} records."
    )
    for heading, key in (
        ("With rules whose shapes depend on values", "shapes_depend_on_values"),
        ("On records alone", "on_records_alone"),
    ):
        if report[key]:
            out.print(f"\n{heading} ({len(report[key])}):", style="bold")
            out.print(textwrap.fill(" ".join(report[key]), out.width))
