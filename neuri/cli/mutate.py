"""`neuri mutate`, also known as `neuri-mutate`: runs a campaign."""

import os
import re
import secrets
from pathlib import Path
from typing import Annotated

import typer

from neuri.campaign.settings import Settings, Strategy
from neuri.cli.output import JsonFlag, RulesOption, out, print_json
from neuri.errors import UserError

EXIT_FAULT = 1
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)([smhd])"
# What one job may come to hold, with a compiler beside its worker.
_BYTES_PER_JOB = 2 << 30


def parse_duration(text: str) -> float:
    spelt = text.lower().replace(" ", "")
    spelt += "s" if re.fullmatch(r"[\d.]+", spelt) else ""
    parts = re.findall(_AMOUNT, spelt) if re.fullmatch(f"({_AMOUNT})+", spelt) else []
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if seconds <= 0:
        raise UserError(f"--time {text} is not a duration. Write it as 90s, 10m, 1h30m or 2d.")
    return seconds


def _usable_jobs() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_PER_JOB))


def mutate(
    corpus: Annotated[
        list[Path] | None,
        typer.Argument(help="Seed graphs, or folders of them. The bundled seeds if left out."),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(help="Such as torch.eager or torch.inductor. Repeat it for several."),
    ] = None,
    folder: Annotated[
        Path, typer.Option("--out", help="The campaign folder. An existing campaign is resumed.")
    ] = Path("neuri-out"),
    time: Annotated[str | None, typer.Option(help="Stop after so long, such as 10m or 8h.")] = None,
    runs: Annotated[int | None, typer.Option(min=1, help="Stop after so many graphs.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Cores to use. All, if memory allows.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the search. Random if left out.")] = None,
    strategy: Annotated[Strategy, typer.Option(help="How to search.")] = Strategy.GUIDED,
    device: Annotated[str, typer.Option(help="cpu, or cuda to compare a GPU with it.")] = "cpu",
    watch: Annotated[
        list[Path] | None,
        typer.Option(help="A further shared library to steer by, such as your custom operators."),
    ] = None,
    rules: RulesOption = None,
    suppress: Annotated[
        Path | None, typer.Option(help="A file of findings not to report, one a line.")
    ] = None,
    fail_on_finding: Annotated[
        bool, typer.Option("--fail-on-finding", help="Exit with status 1 if there is a finding.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Fuzz a library, until a limit or Ctrl-C."""
    from neuri.campaign.coordinator import run_campaign
    from neuri.cli import status_view
    from neuri.cli.cases import compile_cache
    from neuri.cli.watch import Watcher
    from neuri.targets.registry import expand_targets

    settings = Settings(
        out=folder,
        cache=compile_cache(),
        corpus=tuple(corpus or ()),
        targets=tuple(expand_targets(target or ())),
        seconds=None if time is None else parse_duration(time),
        runs=runs,
        jobs=jobs or _usable_jobs(),
        seed=secrets.randbits(32) if seed is None else seed,
        strategy=strategy,
        rules=tuple(path.resolve() for path in rules or ()),
        suppressions=suppress,
        device=device,
        watch=tuple(path.resolve() for path in watch or ()),
    )
    with Watcher() as watcher:
        status = run_campaign(settings, watcher)
    if as_json:
        print_json(status_view.as_json(status, running=False))
    else:
        out.print(status_view.panel(status), soft_wrap=False)
        out.print()
        if status.findings:
            out.print(f"Read the findings:    neuri findings {folder}")
        out.print(f"See more figures:     neuri status {folder}")
        out.print("Go on from here:      the same command again")
    if fail_on_finding and status.findings:
        raise typer.Exit(EXIT_FAULT)
