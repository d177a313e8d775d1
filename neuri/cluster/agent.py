"""Runs one machine's part of a campaign, in a thread."""

import pickle
import shutil
import tempfile
import threading
import traceback
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from neuri import __version__
from neuri.cluster.messages import Dispatch, Orders, Report
from neuri.errors import UserError
from neuri.files import write_whole
from neuri.fuzz.coordinator import run_campaign
from neuri.fuzz.corpus import build_of
from neuri.fuzz.opening import Audience, numbering_of, set_up
from neuri.fuzz.settings import Settings, compile_cache, usable_jobs
from neuri.libraries import registry
from neuri.process.watched import watching
from neuri.store import Folder, Status, Store
from neuri.store.changes import Change

_PREFIX = "neuri-node-"
OUT = Path("out")


class Agent(Audience):
    """The hub calls `swap`, and learns of the status and of findings from the reports."""

    def __init__(self, version: str, orders: bytes, cores: int, seed: int) -> None:
        self._lock = threading.Lock()
        self._report = Report()
        self._incoming: list[bytes] = []
        self._records: dict[str, int] = {}
        self._may_start = threading.Event()
        work = threading.Thread(target=self._work, args=(version, orders, cores, seed), daemon=True)
        work.start()

    def swap(self, dispatch: Dispatch) -> Report:
        with self._lock:
            self._incoming += dispatch.changes
            self._records = dispatch.records or self._records
            self.wants_to_stop |= dispatch.stop
            report, self._report = self._report, Report(ready=self._report.ready)
        if dispatch.records is not None or dispatch.stop:
            self._may_start.set()
        return report

    def _work(self, version: str, orders: bytes, cores: int, seed: int) -> None:
        refusal = bug = None
        try:
            if version != __version__:
                raise UserError(f"it has neuri {__version__}, not {version}")
            self._run(pickle.loads(orders), cores, seed)
        except UserError as error:
            refusal = str(error)
        except Exception:
            bug = traceback.format_exc()
        with self._lock:
            self._report.ended, self._report.refusal, self._report.bug = True, refusal, bug

    def _run(self, orders: Orders, cores: int, seed: int) -> None:
        _remove_abandoned()
        with ExitStack() as resources:
            home = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX)))
            resources.enter_context(Folder(home).claim())
            settings = _placed(orders.settings, home, cores, seed)
            resources.enter_context(watching(settings.watch))
            for library in orders.libraries:
                resources.enter_context(registry.registered(library))
                _require_build(library.name, settings, orders.builds[library.name])
            with self._lock:
                self._report.ready = True
            self._may_start.wait()
            with Store(settings.out, write=True) as store:
                for name, content in orders.files.items():
                    write_whole(home / name, content)
                for change in self._exchange([], None):
                    store.apply(change)
                for name, first in self._records.items():
                    store.put(f"library {name}", {"records": first})
                store.commit(Status())
            if not self.wants_to_stop:
                run_campaign(settings, self, self._exchange)

    def _exchange(self, changes: list[Change], status: Status | None) -> list[Change]:
        with self._lock:
            self._report.changes += changes
            self._report.status = status
            incoming, self._incoming = self._incoming, []
        return list(map(pickle.loads, incoming))

    def warn(self, message: str) -> None:
        with self._lock:
            self._report.warnings.append(message)


def _placed(settings: Settings, home: Path, cores: int, seed: int) -> Settings:
    return replace(
        settings,
        out=home / settings.out,
        cache=compile_cache(),
        corpus=tuple(home / path for path in settings.corpus),
        rules=tuple(home / path for path in settings.rules),
        suppressions=settings.suppressions and home / settings.suppressions,
        jobs=min(cores, settings.jobs or usable_jobs(settings.targets, settings.device)),
        seed=seed,
    )


def _require_build(name: str, settings: Settings, wanted: str) -> None:
    library = set_up(registry.library(name), settings)
    if (build := build_of(library, numbering_of(library))) != wanted:
        versions = f"{build.partition(' ')[0]}, and the campaign has {wanted.partition(' ')[0]}"
        raise UserError(f"it has another build of {name} ({versions})")


def _remove_abandoned() -> None:
    """An agent that was killed could not remove its own folder."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{OUT}"):
        if Folder(path.parent).is_abandoned():
            shutil.rmtree(path.parent, ignore_errors=True)
