"""A campaign's findings for continuous integration: as JUnit XML, and as Markdown."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from neuri.store import Status
from neuri.store.records import State
from neuri.store.review import Reviewed
from neuri.text import printable


def junit(found: Sequence[Reviewed], status: Status) -> str:
    """One test for each finding, which fails while that is open, and one for each target."""
    suite = ElementTree.Element("testsuite", name="neuri")
    for each in found:
        record = each.record
        name = printable(f"{record.id} {record.title}")
        case = ElementTree.SubElement(suite, "testcase", classname=record.target, name=name)
        if each.is_open:
            about = f"{each.rank.level}: {each.rank.why}"
            failure = ElementTree.SubElement(case, "failure", type=record.kind, message=about)
            failure.text = _script(Path(record.reproducer))
        elif record.state is not State.FIXED:
            about = printable(f"{each.state} {each.notes.url}").strip()
            ElementTree.SubElement(case, "skipped", message=about)
    for target in status.targets:
        case = ElementTree.SubElement(suite, "testcase", classname=target, name="was tested")
        if target in status.untested:
            ElementTree.SubElement(case, "error", message="the latest run tested nothing")
    if due := status.pending - status.deferred:
        case = ElementTree.SubElement(suite, "testcase", classname="neuri", name="triage finished")
        ElementTree.SubElement(case, "skipped", message=f"suspects that await triage: {due:,}")
    suite.set("tests", str(len(suite)))
    for attribute, tag in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def markdown(found: Sequence[Reviewed], status: Status) -> str:
    sections = {
        "New": [each for each in found if each.is_open and each.is_new],
        "Fixed": [each for each in found if each.is_newly_fixed],
        "Still open": [each for each in found if each.is_open and not each.is_new],
    }
    counts = ", ".join(f"{len(rows)} {name.lower()}" for name, rows in sections.items())
    counts += "; inconclusive" * status.inconclusive
    versions = ", ".join(f"{name} {version}" for name, version in status.libraries.items())
    lines = [f"## neuri: {counts}", "", f"{_literal(versions)}; {status.tally.runs:,} runs in all."]
    lines += [f"Suspects that await triage: {status.pending:,}."] * bool(status.pending)
    lines += [f"The latest run tested nothing on {_literal(each)}." for each in status.untested]
    for name, rows in sections.items():
        if rows:
            lines += ["", f"### {name}", "", "| Id | Rank | Target | Finding |", "|---" * 4 + "|"]
            lines += map(_row, rows)
    return "\n".join(lines) + "\n"


def _row(finding: Reviewed) -> str:
    record = finding.record
    cells = f"`{record.id}`", finding.rank.level, _literal(record.target), _literal(record.title)
    return f"| {' | '.join(cells)} |"


def _literal(text: str) -> str:
    """A title quotes the library's message, which must not become a link, a tag or a mention."""
    text = " ".join(printable(text).split())
    return re.sub(r"[\\`*_\[\]<>|&~@#$!]|:(?=//)", lambda found: f"&#{ord(found[0])};", text)


def _script(path: Path) -> str:
    try:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    except OSError:
        return "Its script is missing."
    return "\n".join(map(printable, lines))
