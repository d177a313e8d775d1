"""Recall by library and way, and the misses by excuse."""

from collections import Counter
from collections.abc import Sequence

from bench.misses.cases import Case


def report(cases: Sequence[Case]) -> str:
    libraries = list(dict.fromkeys(case.library for case in cases))
    columns = [[case for case in cases if case.library == name] for name in libraries] + [cases]
    lines = [_row("Reported, by way", [*libraries, "all"])]
    for way in sorted({case.spoil.way for case in cases}):
        groups = [[case for case in column if case.spoil.way == way] for column in columns]
        lines.append(_row(way, [_recall(group) for group in groups]))
    lines += [_row("all", [_recall(column) for column in columns]), "", "Missed, by excuse"]
    for excuse, _ in Counter(case.missed for case in cases if case.missed).most_common():
        counts = [sum(case.missed == excuse for case in column) for column in columns]
        lines.append(_row(excuse, counts))
    return "\n".join(lines)


def _recall(cases: Sequence[Case]) -> str:
    caught = sum(not case.missed for case in cases)
    return f"{caught}/{len(cases)} {caught / len(cases):6.1%}" if cases else "-"


def _row(title: str, cells: Sequence[object]) -> str:
    return f"{title[:44]:44}" + "".join(f"{cell:>18}" for cell in cells)
