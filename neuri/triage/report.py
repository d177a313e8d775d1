"""A finding's folder: the reduced graph, its reproducer, a report, and what recognises it."""

import json
import platform
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path

import jinja2

from neuri import __version__
from neuri.errors import UserError
from neuri.graph import SUFFIX, Graph, copy_arrays
from neuri.libraries.common.library import Library
from neuri.process import sanitizers
from neuri.text import public
from neuri.triage.finding import Fault, Finding
from neuri.triage.known import Entry

GRAPH, REPRODUCER, REPORT = f"reduced{SUFFIX}", "repro.py", "report.md"
_RECORD = "known.json"
_OUTPUT_LINES = 12


def write_case(folder: Path, graph: Graph, script: str) -> None:
    (folder / GRAPH).write_text(graph.text(), encoding="utf-8")
    (folder / REPRODUCER).write_text(script, encoding="utf-8")
    copy_arrays(graph, folder)


def write_report(
    folder: Path, finding: Finding, fault: Fault, library: Library, output: str, sanitized: str = ""
) -> None:
    template = files(__package__).joinpath("report.md.jinja").read_text()
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    target = library.targets[fault.target]
    stages, panel = target.stages, target.panels.get(finding.variant, ())
    text = environment.from_string(template).render(
        finding=finding,
        verdict=fault.verdict,
        as_if=fault.as_if,
        earlier_stages=stages[: stages.index(fault.pipeline.stage)] if fault.pipeline else (),
        script=(folder / REPRODUCER).read_text(encoding="utf-8").rstrip(),
        output=sanitizers.excerpt(output)
        or "\n".join(output.strip().splitlines()[-_OUTPUT_LINES:]),
        sanitized=sanitized,
        versions={
            library.name: library.version(),
            **{voter.name: voter.version for voter in panel if voter.version},
            "Python": platform.python_version(),
            "System": platform.platform(),
            "Processor": _processor(),
            "neuri": __version__,
        },
    )
    (folder / REPORT).write_text(public(text), encoding="utf-8")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def write_entry(folder: Path, entry: Entry) -> None:
    record = asdict(entry) | {
        "clues": sorted(entry.clues),
        "patterns": sorted(map(sorted, entry.patterns)),
    }
    draft = folder / f"{_RECORD}.new"
    draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / _RECORD)


def read_entries(findings: Path, library: str) -> tuple[Entry, ...]:
    entries = []
    for path in sorted(findings.glob(f"{'[0-9a-f]' * 10}/{_RECORD}")):  # No user's copy of one.
        try:
            record = json.loads(path.read_bytes())
            record["clues"] = frozenset(record["clues"])
            record["patterns"] = frozenset(map(frozenset, record["patterns"]))
            entries.append(Entry(**record))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{path} is damaged: delete it ({error})") from error
    return tuple(each for each in entries if each.signature.startswith(f"{library} "))
