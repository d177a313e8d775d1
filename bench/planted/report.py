"""A campaign's faults against CPU time, as JSON and as text."""

from collections import Counter
from typing import Any

from bench.planted import faults
from bench.planted.campaign import Campaign

_POINTS = 5
_MEASURES = ("reached", "reported")


def figures(
    name: str, seconds: float, campaign: Campaign, shown: dict[str, list[str]]
) -> dict[str, Any]:
    """`shown` has the labels of the faults that each finding shows, by its id."""
    planted = faults.load(name)
    first: dict[str, dict[str, float]] = {measure: {} for measure in _MEASURES}
    for event in campaign.events:
        if event.what == "reached":
            first["reached"].setdefault(event.label, round(event.time, 1))
    for time, id, _ in campaign.findings:
        for label in shown[id]:
            first["reported"].setdefault(label, round(time, 1))
    counts = Counter((event.what, event.label) for event in campaign.events)
    groups = {"all": planted} | {k: [f for f in planted if f.kind == k] for k in faults.KINDS}
    times = [round(seconds * point / _POINTS, 1) for point in range(1, _POINTS + 1)]

    def curve(measure: str, group: list[faults.Fault]) -> list[int]:
        found = [first[measure][each.label] for each in group if each.label in first[measure]]
        return [sum(each <= time for each in found) for time in times]

    return {
        "cpu_seconds": times,
        "kinds": {
            kind: {"planted": len(group)} | {each: curve(each, group) for each in _MEASURES}
            for kind, group in groups.items()
        },
        "faults": {
            fault.label: {each: first[each].get(fault.label) for each in _MEASURES}
            | {"graphs": counts["reached", fault.label], "errors": counts["error", fault.label]}
            for fault in planted
        },
        "graphs": counts["ran", "-"],  # Compiled and run, triage's included.
        "findings": len(campaign.findings),
        "unattributed": sum(not each for each in shown.values()),
        "pending": campaign.summary.get("pending"),  # Older releases do not say.
    }


def text(result: dict[str, Any]) -> str:
    heading = "".join(f"{f'{time:g} s':>10}" for time in result["cpu_seconds"])
    lines = ["Faults reached/reported, by CPU time", f"{'':12}{'planted':>8}{heading}"]
    for kind, row in result["kinds"].items():
        pairs = zip(row["reached"], row["reported"], strict=True)
        lines.append(
            f"{kind:12}{row['planted']:8}" + "".join(f"{f'{a}/{b}':>10}" for a, b in pairs)
        )
    lines += ["", f"{'Fault':44}{'reached':>10}{'reported':>10}{'graphs':>8}"]
    for label, row in result["faults"].items():
        times = [row[each] for each in _MEASURES]
        if times != [None, None]:
            cells = "".join(f"{'-' if time is None else f'{time:.0f} s':>10}" for time in times)
            lines.append(f"{label:44}{cells}{row['graphs']:8}")
    errors = sum(row["errors"] for row in result["faults"].values())
    lines += [
        "",
        f"Compiled graphs that ran, triage's included: {result['graphs']}",
        f"Findings: {result['findings']}, of which {result['unattributed']} show no planted fault",
        f"Errors in the faults' own code: {errors}",
    ]
    if result["pending"] is not None:
        lines.append(f"Suspects that still awaited triage: {result['pending']}")
    return "\n".join(lines)
