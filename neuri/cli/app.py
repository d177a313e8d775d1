"""The `neuri` and `neuri-mutate` programs."""

import typer

from neuri import __version__
from neuri.cli.check import check
from neuri.cli.cmin import cmin
from neuri.cli.compare import compare
from neuri.cli.cover import cover
from neuri.cli.doctor import doctor
from neuri.cli.examples import epilog
from neuri.cli.findings import findings, mark
from neuri.cli.generate import generate
from neuri.cli.import_ import import_
from neuri.cli.infer import infer
from neuri.cli.mutate import mutate
from neuri.cli.paths import expanding_paths
from neuri.cli.patterns import patterns
from neuri.cli.recheck import recheck
from neuri.cli.reduce import reduce
from neuri.cli.report import report
from neuri.cli.results import export, status
from neuri.cli.rules import rules
from neuri.cli.triage import triage

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    epilog=epilog("mutate", "report", "check"),
)
_CAMPAIGNS = (mutate, triage, status, findings, mark, recheck, report, export, cmin)
for _command in (
    *_CAMPAIGNS,
    check,
    reduce,
    cover,
    compare,
    import_,
    patterns,
    generate,
    infer,
    rules,
    doctor,
):
    _name = _command.__name__.rstrip("_")
    app.command(_name, epilog=epilog(_name))(expanding_paths(_command))


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """A coverage-guided fuzzer for deep-learning libraries."""
    if version:
        print(__version__)
        raise typer.Exit


_mutate_app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
_mutate_app.command(epilog=epilog("mutate"))(expanding_paths(mutate))

PROGRAMS = {"neuri": app, "neuri-mutate": _mutate_app}
