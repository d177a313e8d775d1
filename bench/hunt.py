"""The figures of the hunt, and its list of faults, from the labels in `hunt.tsv`.

    python -m bench.hunt           # The figures of docs/benchmarks.md
    python -m bench.hunt --list    # The lists of docs/faults.md

A model that had not seen neuri's code labelled each finding, as its maintainer would:

    fix        A true fault: an ordinary program, valid arguments, public APIs and a supported path
    exotic     Any other true fault
    false      The library is within its rights
    duplicate  One fix would mend it together with the earlier finding `same`

A campaign with another seed finds known faults again. Such a finding keeps its own label, and
`same` names the first, so that the fault counts once. `value`, from 1 to 5, is how much the reader
thought that a maintainer would care. The trackers were searched for each `fix`: `searched` has the
queries, and `report` the thread that describes the fault, if they found one.
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from neuri.oracle.verdict import WRONG_RESULTS

# Its rows are faults of older releases that the newest still have. They are in no figure.
EARLIER = "earlier"
_SECTIONS = {"torch": "PyTorch", "onnx": "ONNX and OpenVINO", "tf": "TensorFlow", "keras": "Keras"}


class Row(NamedTuple):
    campaign: str
    id: str
    target: str
    kind: str
    label: str
    same: str
    value: str
    title: str
    report: str
    searched: str

    @property
    def is_silent(self) -> bool:
        return self.kind in WRONG_RESULTS

    @property
    def section(self) -> str:
        is_onnx = self.target in ("torch.onnx", "torch.openvino")
        return _SECTIONS["onnx" if is_onnx else self.target.partition(".")[0]]


def rows() -> list[Row]:
    with Path(__file__).with_suffix(".tsv").open(newline="") as file:
        return [Row(**each) for each in csv.DictReader(file, dialect="excel-tab")]


def distinct(found: list[Row], label: str) -> list[Row]:
    return [each for each in found if each.label == label and not each.same]


def lists(found: list[Row]) -> Iterator[str]:
    best = sorted(distinct(found, "fix"), key=lambda each: (-int(each.value), not each.is_silent))
    for section in _SECTIONS.values():
        yield f"\n## {section}\n"
        for number, each in enumerate((x for x in best if x.section == section), 1):
            title = f"**{each.title}**" if each.is_silent else each.title
            report = f" ([reported]({each.report}))" if each.report else ""
            yield f"{number}. [{title}](../bench/reproducers/{each.id}.py){report}"


def figures(found: list[Row]) -> Iterator[str]:
    found = [each for each in found if each.campaign != EARLIER]
    for campaign in dict.fromkeys(each.campaign for each in found):
        labels = Counter(each.label for each in found if each.campaign == campaign)
        shares = (f"{name} {n} ({n / labels.total():.1%})" for name, n in sorted(labels.items()))
        yield f"{campaign}: {labels.total()} findings; {', '.join(shares)}"
    worth = distinct(found, "fix")
    new, silent = [x for x in worth if not x.report], [x for x in worth if x.is_silent]
    yield f"Worth fixing: {len(worth)}; silent: {len(silent)}; no report found: {len(new)}"
    yield f"By target: {dict(Counter(each.target for each in worth).most_common())}"
    yield f"Exotic: {dict(Counter(each.kind for each in distinct(found, 'exotic')).most_common())}"


if __name__ == "__main__":
    print(*(lists if sys.argv[1:] == ["--list"] else figures)(rows()), sep="\n")
