"""The Python API. What this module exports keeps working in every later release."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from neuri import options
from neuri.cluster.launch import launch
from neuri.errors import UserError
from neuri.fuzz.backlog import triage_backlog
from neuri.fuzz.opening import Audience
from neuri.store import FindingRecord, Status, Store
from neuri.store.notes import Notes
from neuri.text import printable

__all__ = ["Finding", "Summary", "UserError", "findings", "mutate", "status", "triage"]

_Path: TypeAlias = str | PathLike[str]
_log = logging.getLogger("neuri")


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A campaign's figures over all its runs, as in the JSON of `neuri status`."""

    runs: int
    valid: int
    corpus: int
    sites: int
    arcs: int
    findings: int
    seconds: float
    cpu_seconds: float
    pending: int = 0  # Suspects that await triage.
    untested: tuple[str, ...] = ()  # The named targets that tested no graph in the latest run.
    inconclusive: bool = False  # No finding is open, but some are `untested`, or `pending` and due.
    deferred: int = 0  # Of `pending`, those of targets that the run did not name.
    compiled: int = 0  # Graphs that a target's last stage compiled, and that were compared.
    stopped_early: int = 0  # Graphs that were tested only as far as an earlier stage.
    # With `diff`: the changed lines and native functions, and the findings that pass through them.
    reached: tuple[str, ...] = ()
    not_reached: tuple[str, ...] = ()
    through_change: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    title: str
    target: str
    kind: str
    state: str  # open, fixed or suppressed
    reproducer: Path
    mark: str = "open"  # Or what `neuri mark` recorded: filed or invalid.


def mutate(
    corpus: _Path | Sequence[_Path] = (),
    *,
    config: _Path | None = None,
    target: str | Sequence[str] = (),
    out: _Path | None = None,
    time: str | float | None = None,
    runs: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    ops: str | Sequence[str] = (),
    dtypes: str | Sequence[str] = (),
    variant: str | Sequence[str] = (),
    set: str | Sequence[str] | Mapping[str, object] = (),
    diff: _Path | None = None,
    until: Callable[[Summary], bool] | None = None,
) -> Summary:
    """Runs a campaign, as `neuri-mutate` does. Its other options come from the TOML file `config`.

    `until` is called about twice a second, and ends the campaign by returning True. Warnings go to
    the logger `neuri`. Raises UserError for bad usage, input or set-up.
    """
    given = {"corpus": corpus, "target": target, "out": out, "time": time, "runs": runs}
    aim = {"ops": ops, "dtypes": dtypes, "variant": variant, "set": set, "diff": diff}
    chosen = options.checked({**given, **aim, "jobs": jobs, "seed": seed, "strategy": strategy})
    from_file = options.read_options(Path(config)) if config else {}
    return _summary(launch(options.settings_of(from_file | chosen), _Caller(until)))


def triage(
    folder: _Path,
    *,
    time: str | float | None = None,
    device: str | None = None,
    watch: _Path | Sequence[_Path] | None = None,
    rules: _Path | Sequence[_Path] | None = None,
    suppress: _Path | None = None,
    until: Callable[[Summary], bool] | None = None,
) -> Summary:
    """Finishes the suspects that wait, as `neuri triage` does.

    `device`, `watch`, `rules` and `suppress` are those of the campaign's latest run, unless given.
    """
    given = {"time": time, "device": device, "watch": watch, "rules": rules, "suppress": suppress}
    return _summary(triage_backlog(Path(folder), options.checked(given), _Caller(until)))


def status(folder: _Path) -> Summary:
    """Of a running or finished campaign."""
    with Store(Path(folder)) as store:
        return _summary(store.status())


def findings(folder: _Path) -> list[Finding]:
    """In the order in which they were found."""
    with Store(Path(folder)) as store:
        return [
            Finding(
                id=each.id,
                title=each.title,
                target=each.target,
                kind=each.kind,
                state=each.state.value,
                reproducer=Path(each.reproducer),
                mark=str(Notes.read(Path(each.reproducer).parent).mark),
            )
            for each in store.findings.all()
        ]


def _summary(status: Status) -> Summary:
    return Summary(
        runs=status.tally.runs,
        valid=status.tally.valid,
        corpus=status.corpus,
        sites=status.sites,
        arcs=status.arcs,
        findings=status.findings,
        seconds=status.seconds,
        cpu_seconds=status.cpu_seconds,
        pending=status.pending,
        untested=tuple(status.untested),
        inconclusive=status.inconclusive,
        deferred=status.deferred,
        compiled=status.tally.compiled,
        stopped_early=status.tally.stopped_early,
        reached=tuple(status.change.get("reached", ())),
        not_reached=tuple(status.change.get("not_reached", ())),
        through_change=tuple(status.change.get("findings", ())),
    )


@dataclass
class _Caller(Audience):
    until: Callable[[Summary], bool] | None
    _warned: set[str] = field(default_factory=set)

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            _log.warning("%s", printable(message))

    def begin(self, status: Status) -> None:
        _log.info("fuzzing %s", ", ".join(status.libraries))

    def update(self, status: Status) -> None:
        self.wants_to_stop = self.until is not None and self.until(_summary(status))

    def announce(self, finding: FindingRecord) -> None:
        _log.info("finding %s is %s: %s", finding.id, finding.state, printable(finding.title))
