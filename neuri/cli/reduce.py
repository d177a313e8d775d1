"""`neuri reduce`: shrinks a failing graph or model to a finding."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from neuri.cli.campaign_options import SetOption, VariantOption
from neuri.cli.cases import (
    BackwardFlag,
    DeviceOption,
    FileArgument,
    TargetOption,
    read_case,
    set_up,
)
from neuri.cli.exits import EXIT_INCONCLUSIVE
from neuri.cli.output import JsonFlag, err, out, print_json
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache

if TYPE_CHECKING:
    from neuri._core import Rules
    from neuri.graph import Graph
    from neuri.oracle import Case, Verdict
    from neuri.triage.executor import RemoteExecutor

# With start-up and the final confirmation, this keeps the whole command under two minutes.
_REDUCTION_SECONDS = 60


def reduce(
    file: FileArgument,
    target: TargetOption,
    backward: BackwardFlag = False,
    folder: Annotated[
        Path, typer.Option("--out", "-o", help="Where the finding's folder goes.")
    ] = Path("neuri-reduced"),
    variant: VariantOption = None,
    overrides: SetOption = None,
    device: DeviceOption = "cpu",
    _watch: WatchOption = None,
    json: JsonFlag = False,
) -> None:
    """Shrink a graph or model that has a fault, and write a reproducer and a report."""
    from neuri.graph import read_graph
    from neuri.rules import load_rules
    from neuri.triage import Dismissed, Investigator, Suspect, check
    from neuri.triage.report import GRAPH, REPORT

    library, variants = set_up(target, device, variant, overrides)
    case = read_case(file, library, backward)
    rules = load_rules(library.name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write to {folder}: {error.strerror}") from error
    with (
        tempfile.TemporaryDirectory() as arrays,
        Investigator(
            library, folder, compile_cache(), rules, [file.parent, Path(arrays)]
        ) as triage,
    ):
        try:
            graph, verdict = _failing(
                triage.executor, case, file, target, variants, rules, Path(arrays)
            )
        except check.Refused as error:
            raise UserError(f"{file}: eager mode refuses it: {error}") from error
        finding = triage.reduce(Suspect(graph, target, verdict), _REDUCTION_SECONDS)
    if isinstance(finding, Dismissed):
        raise UserError(f"{file} cannot be reduced, as its fault was dismissed: {finding.reason}")

    home = finding.reproducer.parent
    if json:
        print_json(
            {key: getattr(finding, key) for key in ("id", "title", "target", "kind", "stage")}
            | {"node": finding.node, "nodes": finding.nodes, "graph": str(home / GRAPH)}
            | {"reproducer": str(finding.reproducer), "report": str(home / REPORT)}
        )
    else:
        out.print(f"{finding.title}\n\n{(home / GRAPH).read_text(encoding='utf-8')}")
        reduced = read_graph(home / GRAPH)
        sizes = f"Nodes: {len(graph)} before, {finding.nodes} now"
        if graph.has_code:
            now = _lines(reduced) if reduced.has_code else "none"
            sizes = f"Lines of code: {_lines(graph)} before, {now} now"
        out.print(f"{sizes}. Wrote {home}")


def _lines(graph: "Graph") -> int:
    return sum(map(bool, graph.program().code.splitlines()))


def _failing(
    executor: "RemoteExecutor",
    case: "Case",
    file: Path,
    target: str,
    variants: tuple[str, ...],
    rules: "Rules",
    arrays: Path,
) -> "tuple[Graph, Verdict]":
    """The case as a graph that has its fault. A model file's has code only if it must."""
    from neuri.graph import Graph
    from neuri.stages.observation import Role
    from neuri.triage import check

    def verdict_on(each: "Case") -> "Verdict":
        quick = isinstance(each, Graph)
        return check.check(executor, each, target, lambda: rules, quick, variants).verdict

    limit = executor.library.targets[target].time_limit
    recorded = case if isinstance(case, Graph) else executor.graph_of(case, arrays, limit)
    if isinstance(recorded, Graph) and (verdict := verdict_on(recorded)).fault:
        return recorded, verdict
    if not isinstance(case, Graph):
        verdict = verdict_on(case)
    if not verdict.tested:
        err.print(f"Inconclusive: {check.why_untested(verdict, target)}")
        raise typer.Exit(EXIT_INCONCLUSIVE)
    if isinstance(case, Graph) or not verdict.fault:
        raise UserError(f"{file} cannot be reduced: it has no fault")
    if place := verdict.place:
        # A script's calls may each be of another model, and its backward pass counts as a call.
        is_gradient = place.role is Role.GRADIENT
        one = replace(case, call=max(place.call - is_gradient, 0), backward=is_gradient)
        later = executor.graph_of(one, arrays, limit)
        if isinstance(later, Graph) and later != recorded and (shown := verdict_on(later)).fault:
            return later, shown
    with_code = executor.code_of(case, arrays, limit)
    if isinstance(with_code, Graph) and (verdict := verdict_on(with_code)).fault:
        return with_code, verdict
    lost = "its fault is in Python code that a graph of nodes does not keep"
    first = lost if isinstance(recorded, Graph) else f"a graph of nodes cannot express {recorded}"
    second = "loses the fault" if isinstance(with_code, Graph) else f"cannot express {with_code}"
    raise UserError(
        f"{file} cannot be reduced: {first}, and one with code {second}. "
        "`neuri check` can judge it."
    )
