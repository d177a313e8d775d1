"""`neuri check`: judges one graph or model."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from neuri.cli.campaign_options import SetOption, VariantOption
from neuri.cli.cases import (
    MODEL_MEMORY,
    BackwardFlag,
    DeviceOption,
    FileArgument,
    TargetOption,
    read_case,
    set_up,
)
from neuri.cli.exits import EXIT_FAULT, EXIT_INCONCLUSIVE
from neuri.cli.output import JsonFlag, out, print_json
from neuri.cli.watching import WatchOption
from neuri.errors import UserError
from neuri.fuzz.settings import compile_cache

if TYPE_CHECKING:
    from neuri.triage.check import Check


def check(
    file: FileArgument,
    target: TargetOption,
    backward: BackwardFlag = False,
    variant: VariantOption = None,
    overrides: SetOption = None,
    device: DeviceOption = "cpu",
    _watch: WatchOption = None,
    json: JsonFlag = False,
) -> None:
    """Judge a graph, model or script. It exits 1 for a fault, 4 if nothing was tested."""
    from neuri.oracle import ModelFile
    from neuri.process import Limits
    from neuri.rules import load_rules
    from neuri.triage import check as checking
    from neuri.triage.executor import RemoteExecutor

    library, variants = set_up(target, device, variant, overrides)
    case = read_case(file, library, backward)
    notes = []
    with RemoteExecutor(
        library, compile_cache(), [file.parent], Limits(memory=MODEL_MEMORY)
    ) as executor:
        try:
            result = checking.check(
                executor, case, target, lambda: load_rules(library.name), only=variants
            )
        except checking.Refused as error:
            raise UserError(f"{file}: eager mode refuses it: {error}") from error
        if skipped := ", ".join(sorted(result.verdict.skipped)):
            notes.append(f"Results of these types cannot be compared, and were skipped: {skipped}")
        if result.verdict.tested and result.untested:
            notes.append(f"These variants tested nothing: {', '.join(result.untested)}")
        if isinstance(case, ModelFile) and result.variants and result.verdict.tested:
            with tempfile.TemporaryDirectory() as arrays:
                limit = executor.library.targets[target].time_limit
                graph = executor.graph_of(case, Path(arrays), limit)
                if isinstance(graph, str):
                    with_code = executor.code_of(case, Path(arrays), limit)
                    graph = graph if isinstance(with_code, str) else with_code
            if isinstance(graph, str):
                notes.append(f"It was judged as it is, but it cannot be reduced or fuzzed: {graph}")
    if json:
        print_json(_as_json(result, target, notes))
    else:
        out.print(_summary(result, target), style="red" if result.verdict.fault else None)
        for note in notes:
            out.print(note)
    if result.verdict.fault:
        raise typer.Exit(EXIT_FAULT)
    if not result.verdict.tested:
        raise typer.Exit(EXIT_INCONCLUSIVE)


def _word(result: "Check") -> str:
    verdict = result.verdict
    if verdict.fault or verdict.outcome == "unsupported":
        return str(verdict.outcome)
    if verdict.dismissed:
        return "dismissed"
    if verdict.unexamined:
        return "not-examined"
    return "not-compiled" if verdict.fell_back else "ok" if verdict.tested else "not-compared"


def _as_json(result: "Check", target: str, notes: list[str]) -> dict[str, object]:
    verdict = result.verdict
    return {
        "verdict": _word(result),
        "tested": verdict.tested,
        "skipped": sorted(verdict.skipped),
        "target": target,
        "kind": verdict.kind,
        "message": verdict.message,
        "reason": verdict.dismissed,
        "variant": verdict.variant or None,
        "stage": result.stage,
        "variants": result.variants,
        "notes": notes,
    }


def _summary(result: "Check", target: str) -> str:
    from neuri.triage.check import why_untested

    verdict = result.verdict
    if not verdict.tested:
        return f"Inconclusive: {why_untested(verdict, target)}"
    where = f"{target} ({verdict.variant})" if verdict.variant else "eager mode"
    return {
        "fault": f"Fault in {where}: {verdict.kind}, first at the stage {result.stage}.\n"
        f"{verdict.message}",
        "dismissed": f"No fault. {where} differs, which is put down to: {verdict.dismissed}.\n"
        f"{verdict.message}",
        "ok": f"No fault in {target} (tried: {', '.join(result.variants)}).",
    }[_word(result)]
