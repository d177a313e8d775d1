"""`neuri reduce`: shrinks a failing graph or model to a finding."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.cases import (
    BackwardFlag,
    DeviceOption,
    FileArgument,
    TargetOption,
    read_case,
)
from neuri.cli.exits import EXIT_INCONCLUSIVE
from neuri.cli.output import JsonFlag, err, out, print_json
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache

# With start-up and the final confirmation, this keeps the whole command under two minutes.
_REDUCTION_SECONDS = 60


def reduce(
    file: FileArgument,
    target: TargetOption,
    backward: BackwardFlag = False,
    folder: Annotated[
        Path, typer.Option("--out", "-o", help="Where the finding's folder goes.")
    ] = Path("neuri-reduced"),
    device: DeviceOption = "cpu",
    _watch: WatchOption = None,
    json: JsonFlag = False,
) -> None:
    """Shrink a graph or model that has a fault, and write a reproducer and a report."""
    from neuri.libraries.registry import library_of
    from neuri.oracle import ModelFile
    from neuri.rules import load_rules
    from neuri.triage import Dismissed, Investigator, Suspect, check
    from neuri.triage.report import GRAPH, REPORT

    library = library_of(target).set_up_for([target], device)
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
        executor, graph = triage.executor, case
        if isinstance(case, ModelFile):
            recorded = executor.graph_of(
                case, Path(arrays), executor.library.targets[target].time_limit
            )
            if isinstance(recorded, str):
                raise UserError(
                    f"{file} cannot be reduced: {recorded}. `neuri check` can judge it."
                )
            graph = recorded
        assert not isinstance(graph, ModelFile)
        try:
            result = check.check(executor, graph, target, lambda: rules, quick=True)
            verdict = result.verdict
            if not verdict.fault:
                if graph is not case:
                    result = check.check(executor, case, target, lambda: rules)
                if not result.verdict.tested:
                    err.print(f"Inconclusive: {check.why_untested(result.verdict, target)}")
                    raise typer.Exit(EXIT_INCONCLUSIVE)
                lost = "its fault is in Python code that a graph does not keep"
                problem = lost if result.verdict.fault else "it has no fault"
                raise UserError(f"{file} cannot be reduced: {problem}")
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
        out.print(f"Nodes: {len(graph)} before, {finding.nodes} now. Wrote {home}")
