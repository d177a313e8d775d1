"""Shows a running campaign: a live panel on a terminal, and plain lines elsewhere."""

import signal
import time
from contextlib import ExitStack
from typing import Self

from rich.console import RenderableType
from rich.live import Live

from neuri.cli import status_view
from neuri.cli.cover import mapping_progress
from neuri.cli.output import err, warn
from neuri.coverage import Numbering
from neuri.fuzz.opening import Audience, numbering_of
from neuri.libraries.common.library import Library
from neuri.store import FindingRecord, State, Status

# Plain lines come ever less often, so that the log of a night stays short.
_FIRST_GAP_SECONDS = 5.0
_LONGEST_GAP_SECONDS = 300.0


class Watcher(Audience):
    def __init__(self) -> None:
        self._resources = ExitStack()
        self._live: Live | None = None
        self._warned: set[str] = set()
        self._gap = _FIRST_GAP_SECONDS
        self._next_line = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def numbering(self, library: Library) -> Numbering:
        with mapping_progress() as progress:
            return numbering_of(library, progress)

    def warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def begin(self, status: Status) -> None:
        # From now on Ctrl-C must let the campaign store what it has found.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number is signal.SIGINT:
                self._resources.callback(signal.signal, number, signal.signal(number, self._stop))
        self._introduce(status)
        self._next_line = time.monotonic() + self._gap
        if err.is_terminal:
            live = Live(console=err, auto_refresh=False, transient=True)
            self._live = self._resources.enter_context(live)

    def update(self, status: Status) -> None:
        if self._live:
            self._live.update(self._panel(status), refresh=True)
        elif time.monotonic() >= self._next_line:
            self._gap = min(self._gap * 1.25, _LONGEST_GAP_SECONDS)
            self._next_line = time.monotonic() + self._gap
            err.print(self._line(status))

    def announce(self, finding: FindingRecord) -> None:
        news = f"Fixed in {finding.fixed_in}:" if finding.fixed_in else "Finding"
        if finding.state is not State.SUPPRESSED:
            err.print(f"{news} {finding.id}: {finding.title}", style="bold")

    def _stop(self, *_: object) -> None:
        self.wants_to_stop = True

    def _introduce(self, status: Status) -> None:
        if status.tally.runs:
            err.print(f"Resuming after {status.tally.runs:,} runs.")
        err.print(status_view.split(status))

    def _panel(self, status: Status) -> RenderableType:
        return status_view.panel(status)

    def _line(self, status: Status) -> str:
        return status_view.line(status)


class TriageWatcher(Watcher):
    """Shows the suspects that are left, in place of the search."""

    def _introduce(self, status: Status) -> None:
        err.print(f"Suspects to triage: {status.pending:,}.")

    def _panel(self, status: Status) -> RenderableType:
        return self._line(status)

    def _line(self, status: Status) -> str:
        return status_view.findings(status)
