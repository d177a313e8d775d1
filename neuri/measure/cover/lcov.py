"""Counts the records of an lcov report, as genhtml and the papers do.

llvm-cov writes a branch once for each instance of a template. The totals that it adds to each
file take only the best instance, so they are not used.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator

from neuri.measure.cover.parts import Part

_SOURCE = re.compile(r"^SF:(.*)$", re.MULTILINE)
_LINE_NOT_RUN = re.compile(r"\nDA:\d+,0\b")
_BRANCH_NOT_TAKEN = re.compile(r"\nBRDA:\d+,\d+,\d+,(?:0|-)$", re.MULTILINE)


def count_lines(lcov: str) -> Part:
    total = lcov.count("\nDA:")
    return Part("Lines", total - len(_LINE_NOT_RUN.findall(lcov)), total)


def branches_by_folder(lcov: str) -> list[Part]:
    """Named from the folder that they share, and those with the most unreached branches first."""
    taken: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for file, hits, total in branches_by_file(lcov):
        taken[os.path.dirname(file)] += hits
        totals[os.path.dirname(file)] += total
    folders = list(+totals)
    shared = os.path.commonpath(list(map(os.path.abspath, folders))) if folders else ""
    parts = [Part(os.path.relpath(each, shared), taken[each], totals[each]) for each in folders]
    return sorted(parts, key=lambda part: part.sites - part.total)


def branches_by_file(lcov: str) -> Iterator[Part]:
    for record in lcov.split("end_of_record"):
        if source := _SOURCE.search(record):
            total = record.count("\nBRDA:")
            yield Part(source[1], total - len(_BRANCH_NOT_TAKEN.findall(record)), total)
