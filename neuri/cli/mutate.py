"""`neuri mutate`, also known as `neuri-mutate`: runs a campaign."""

from pathlib import Path
from typing import Annotated

import typer

from neuri.cli.campaign_options import (
    DeviceOption,
    FailOnFindingFlag,
    SetOption,
    SuppressOption,
    TimeOption,
    VariantOption,
)
from neuri.cli.conclusion import conclude
from neuri.cli.next_steps import print_next_steps
from neuri.cli.output import JsonFlag, RulesOption, out, print_json
from neuri.cli.watching import WatchOption
from neuri.fuzz.settings import Strategy
from neuri.options import DEFAULT_OUT, checked, read_options, settings_of


def mutate(
    corpus: Annotated[
        list[Path] | None,
        typer.Argument(help="Seed graphs, or folders of them. The bundled seeds if left out."),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(help="Such as torch.inductor, tf.xla, keras or torch. Repeat it for several."),
    ] = None,
    ops: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Aim at these operators, such as relu or '*pool*'."),
    ] = None,
    dtypes: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Aim at this dtype, such as bfloat16.")
    ] = None,
    variant: VariantOption = None,
    overrides: SetOption = None,
    diff: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Aim at what this patch changed in the installed library."
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help=f"The campaign folder, {DEFAULT_OUT} if left out. It resumes."
        ),
    ] = None,
    time: TimeOption = None,
    runs: Annotated[int | None, typer.Option(min=1, help="Stop after so many graphs.")] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Cores to use. All, if memory allows.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="For the search. Random if left out.")] = None,
    strategy: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(Strategy)}; the first if left out.")
    ] = None,
    device: DeviceOption = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on a Ray cluster: HOST:PORT, auto or local."),
    ] = None,
    watch: WatchOption = None,
    rules: RulesOption = None,
    suppress: SuppressOption = None,
    fail_on_finding: FailOnFindingFlag = False,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of these options, which flags override.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fuzz a library, until a limit or Ctrl-C."""
    from neuri.cli import status_view
    from neuri.cli.change_view import print_change
    from neuri.cli.watch import Watcher
    from neuri.cluster.launch import launch

    flags = {
        "corpus": corpus,
        "target": target,
        "ops": ops,
        "dtypes": dtypes,
        "variant": variant,
        "set": overrides,
        "diff": diff,
        "out": folder,
        "time": time,
        "runs": runs,
        "jobs": jobs,
        "seed": seed,
        "strategy": strategy,
        "device": device,
        "ray": ray,
        "watch": watch,
        "rules": rules,
        "suppress": suppress,
        "fail-on-finding": fail_on_finding or None,
    }
    options = (read_options(config) if config else {}) | checked(flags)
    settings = settings_of(options)
    with Watcher() as watcher:
        status = launch(settings, watcher)
    if as_json:
        print_json(status_view.as_json(status, running=False))
    else:
        out.print(status_view.panel(status), soft_wrap=False)
        out.print()
        if status.change:
            print_change(status.change, settings.out)
        print_next_steps(status, settings.out)
        out.print("Go on from here:      the same command again")
    conclude(status, settings.out, options.get("fail-on-finding", False))
