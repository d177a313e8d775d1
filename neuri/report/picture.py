"""Lays out a graph for an SVG: each call one row below the last of its operands."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from neuri.graph.program import Program, TensorType
from neuri.graph.uses import inputs_of

_HEIGHT, _ROW, _GAP, _MARGIN = 40, 68, 16, 8
_LETTER = 7.3  # The width of one, in the picture's monospaced font.
_LONGEST_LABEL = 44


@dataclass(eq=False)
class Box:
    name: str
    detail: str
    kind: str  # source, call or result
    row: int = 0
    reads: list["Box"] = field(default_factory=list)
    x: float = 0  # Of its middle.
    height = _HEIGHT

    @property
    def y(self) -> float:
        return _MARGIN + self.row * _ROW

    @property
    def width(self) -> float:
        return round(max(len(self.name), len(self.detail)) * _LETTER + 20)


class Picture(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    arrows: list[str]  # SVG paths.


def picture(program: Program) -> Picture:
    boxes = _boxes(program)
    rows = defaultdict(list)
    for box in boxes:
        rows[box.row].append(box)
    widths = {row: sum(box.width + _GAP for box in own) - _GAP for row, own in rows.items()}
    inner = max(widths.values(), default=0)
    for row in sorted(rows):
        left = _MARGIN + (inner - widths[row]) / 2
        for box in sorted(rows[row], key=lambda box: _mean([b.x for b in box.reads], inner / 2)):
            box.x, left = left + box.width / 2, left + box.width + _GAP
    arrows, width = [], inner + _MARGIN
    for box in boxes:
        for start in box.reads:
            passed = [each for each in boxes if start.row < each.row < box.row]
            path, reach = _arrow(start, box, passed)
            arrows.append(path)
            width = max(width, reach)
    return Picture(width + _MARGIN, len(rows) * _ROW - _ROW + _HEIGHT + 2 * _MARGIN, boxes, arrows)


def _boxes(program: Program) -> list[Box]:
    sources = []
    for source in program.sources:
        marks = [source.layout, source.strides and "strided", source.grad and "grad"]
        name = " ".join([source.role, *(str(mark) for mark in marks if mark)])
        sources.append(Box(name, _types([source.type]), "source"))
    makers, calls = list(sources), []
    for node in program.nodes:
        reads = list(dict.fromkeys(makers[tensor] for tensor in inputs_of(node)))
        own = range(len(makers), len(makers) + len(node.outputs))
        kind = "result" if any(tensor in program.returns for tensor in own) else "call"
        row = 1 + max((each.row for each in reads), default=-1)
        calls.append(Box(_cut(node.api), _types(node.outputs), kind, row, reads))
        makers += [calls[-1]] * len(own)
    for source_box in sources:
        source_box.row = min((c.row - 1 for c in calls if source_box in c.reads), default=0)
    return sources + calls


def _arrow(start: Box, end: Box, passed: list[Box]) -> tuple[str, float]:
    """It goes round the rows between, on their right. Also gives how far right that is."""
    top, bottom, bend = start.y + _HEIGHT, end.y - 1, (_ROW - _HEIGHT) / 2
    tip = end.x + max(-end.width / 3, min(end.width / 3, (start.x - end.x) / 4))
    if not passed:
        return f"M{start.x} {top}C{start.x} {top + bend} {tip} {bottom - bend} {tip} {bottom}", 0
    side = max(box.x + box.width / 2 for box in passed) + 8 + 4 * (end.row - start.row)
    tip = end.x + end.width / 3
    down = f"C{start.x} {top + bend} {side} {top} {side} {top + 2 * bend}V{bottom - 2 * bend}"
    return f"M{start.x} {top}{down}C{side} {bottom} {tip} {bottom - 2 * bend} {tip} {bottom}", side


def _types(types: Iterable[TensorType | None]) -> str:
    return _cut(", ".join(f"{each.dtype}{list(each.shape)}" for each in types if each))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


def _mean(values: list[float], otherwise: float) -> float:
    return sum(values) / len(values) if values else otherwise
