"""Keeps the suspects of a campaign, and has them investigated one at a time."""

import math
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TypeAlias

from neuri._core import Rules
from neuri.errors import UserError
from neuri.fuzz.aim.focus import Focus
from neuri.fuzz.heuristics.lookalikes import Look, Lookalikes
from neuri.fuzz.recheck import is_fixed, restate
from neuri.fuzz.settings import Settings
from neuri.graph import Graph, copy_arrays
from neuri.graph.outcome import Outcome
from neuri.libraries.common import overrides
from neuri.libraries.common.library import Library
from neuri.oracle import Kind, Verdict
from neuri.oracle.deaths import HUGE_ARGUMENT, is_excused
from neuri.oracle.verdict import STUCK, UNEXAMINED, WRONG_RESULTS
from neuri.process import ServerLost
from neuri.rules import load_rules
from neuri.store import Dismissal, FindingRecord, State, Store, SuspectRecord
from neuri.store.suspects import RELEASED
from neuri.triage import Dismissed, Duplicate, Finding, Investigator, Known, Suppressions, Suspect
from neuri.triage.executor import RemoteExecutor
from neuri.triage.identity import suspect_signature
from neuri.triage.reduction import is_accepted
from neuri.triage.report import read_known, read_overrides

# A signature that has been dealt with gets another look at its 4th, 16th, 64th... case, since one
# signature can hide several causes.
_LOOK_AGAIN = frozenset(4**power for power in range(1, 16))
# Shares of triage. Users most want silent wrong results, and few hangs turn out to be faults.
_WORTH = {"wrong": 2.0, "failing": 1.0, "stuck": 0.2}
# An investigation whose fork server is killed this often is left to a later run.
_MOST_KILLS = 4
_PRIVATE = "a private operator outside its rules"
_RECHECK_SECONDS = 10
_USUAL_SECONDS = 8.0
# Code that fills a cache during the warm-up acts on every graph, and yet none ever reaches it.
_UNMARKED_SECONDS = 60
# A suspect goes back this many places for each operator that the campaign is not aimed at.
_STRANGER = 10
# So much of an investigation that gives a new finding does not count against the share of triage.
_FREE_SECONDS = 15

# A `FindingRecord` is an earlier finding, in the state that it has on this build. A `Suspect` has
# turned out to be another target's.
_Result: TypeAlias = Finding | Duplicate | Dismissed | FindingRecord | Suspect


class Suspects:
    """The suspects of one library. Only the investigation itself runs in another thread."""

    def __init__(
        self,
        library: Library,
        store: Store,
        settings: Settings,
        warn: Callable[[str], None],
        focus: Focus | None = None,
    ) -> None:
        self.dismissed: Counter[str] = Counter()
        self.free_seconds = 0.0
        self.change_is_reached = False
        # Of the latest investigation: its suspect's `patch`, and its finding's variant.
        self.last_patch = self.last_variant = ""
        self._library = library
        self._focus = focus or Focus()
        self._store = store
        self._settings = settings
        self._warn = warn
        self._deferred = settings.deferred_targets(library)
        self._suppressions = Suppressions.read(settings.suppressions)
        self._investigator: Investigator | None = None
        self._thread = ThreadPoolExecutor(1, "triage")
        self._running: tuple[str, Future[_Result], float] | None = None
        self._spent: dict[tuple[str, str], float] = defaultdict(float)
        self._recent_seconds = deque([_USUAL_SECONDS], maxlen=16)  # Of each investigation.
        self._lost_seconds = 0.0
        self._pending: dict[str, Suspect] = {}
        self._postponed: set[str] = set()  # They wait for a later run: deferred, or failed.
        self._lookalikes = Lookalikes(library)
        self._looks: dict[str, Look] = {}  # Of pending suspects, as of the latest finding.
        self._kills: Counter[str] = Counter()
        self._stale = [each for each in store.findings.stale() if each.target in library.targets]
        self.reload()

    def reload(self) -> None:
        """Takes in the suspects and findings of the store."""
        for record in self._store.suspects.pending(
            self._warn, self._postponed.union(self._pending)
        ):
            if record.target not in self._library.targets:
                continue
            suspect, change = _restored(record), self._focus.change
            if change and suspect.patch != change.digest:
                self._postponed.add(record.signature)
            else:
                self._queue(record.signature, suspect)
        if self._investigator:
            self._read_known(self._investigator)
        elif self._pending or self._store.findings.all():
            self._start_investigator(self._library)

    def _queue(self, signature: str, suspect: Suspect) -> None:
        if suspect.target in self._deferred or not self._focus.accepts(suspect.graph):
            self._postponed.add(signature)
        else:
            self._pending[signature] = suspect

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def waiting(self) -> int:
        return len(self._pending)

    @property
    def waiting_new(self) -> int:
        """How many of those that wait are no look-alikes."""
        return sum(self._familiarity(signature) < 1 for signature in self._pending)

    @property
    def backlog_seconds(self) -> float:
        """About how long those will take, with a margin for slow ones."""
        count = self.waiting_new
        return (count + 2) * fmean(self._recent_seconds) if count else 0.0

    @property
    def has_urgent(self) -> bool:
        return any(map(self._is_urgent, self._pending))

    def _is_urgent(self, signature: str) -> bool:
        """Whether it is what the campaign is aimed at, and is no look-alike or hang."""
        suspect = self._pending[signature]
        is_stuck = _class_of(suspect)[1] == "stuck"
        is_wanted = bool(suspect.patch) or self._focus.is_narrow
        return is_wanted and not is_stuck and self._familiarity(signature) < 1

    def _look(self, signature: str) -> Look:
        if signature not in self._looks:
            self._looks[signature] = self._lookalikes.look_of(self._pending[signature], self.known)
        return self._looks[signature]

    def _familiarity(self, signature: str) -> float:
        return self._lookalikes.familiarity(self._look(signature))

    @property
    def known(self) -> Known | None:
        return self._investigator.known if self._investigator else None

    def cpu_seconds(self) -> float:
        """Of the investigations' processes. Their thread is part of the coordinator's time."""
        seconds = self._investigator.process_seconds() if self._investigator else 0.0
        return self._lost_seconds + seconds

    def add(self, suspect: Suspect, evidence: str) -> None:
        signature = suspect_signature(suspect, self._library)
        signature += self.known.remark(suspect) if self.known else ""
        if suspect.target != self._library.eager and (given := self._library.overrides):
            suspect = replace(suspect, overrides=overrides.spelt(given))
            signature += f" with {' '.join(suspect.overrides)}"
        signature += f" through the patch {suspect.patch}" if suspect.patch else ""
        earlier = self._store.suspects.count(signature)
        duplicate = self.known and self.known.duplicate(suspect)
        excused = self._excuse(suspect)
        if excused:
            self.dismiss(excused, suspect)
        elif duplicate:
            self._store.findings.count_duplicate(duplicate)
        is_due = not (excused or duplicate) and (not earlier or earlier + 1 in _LOOK_AGAIN)
        if signature in self._pending or signature in self._postponed or (earlier and not is_due):
            # Triage has cut the trigger out of a case with these very operators, or is about to.
            if not excused and (likely := self.known and self.known.likely(suspect)):
                self._store.findings.count_duplicate(likely[0].id)
            return
        copy_arrays(suspect.graph, self._store.folder.arrays, mend=True)
        record = _record(signature, suspect)
        self._store.suspects.add(record, f"{signature}\n\n{evidence}\n", is_due)
        if is_due:
            self._queue(signature, suspect)

    def dismiss(self, reason: str, suspect: Suspect) -> None:
        """Counts the case, and may keep it as a sample."""
        if reason != UNEXAMINED:  # That is an outcome, which the target's tally counts.
            self.dismissed[reason] += 1
        verdict = suspect.verdict
        shown = verdict.variant, verdict.kind, verdict.message
        self._store.dismissals.offer(Dismissal(reason, suspect.target, suspect.graph, *shown))

    def _excuse(self, suspect: Suspect) -> str | None:
        graph = suspect.graph
        if is_excused(suspect.verdict, graph):
            return HUGE_ARGUMENT
        if any(map(self._library.is_private, graph.apis)) and not is_accepted(graph, self._rules):
            return _PRIVATE
        return None

    def investigate_next(self, allowance: float, search_seconds: float = math.inf) -> float:
        """Starts on a suspect that should take at most this many CPU seconds, and returns how many.

        The findings of an earlier build come first, and then the faults that are no longer
        suppressed. Suspects that look new follow, from the class that has had the least time, so
        that no class crowds out the others. Look-alikes get a part of `search_seconds`.
        """
        if self._stale and not self.busy:
            given = read_overrides(Path(self._stale[0].reproducer).parent)
            executor = self._investigator_with(given).executor
            self._running = "", self._thread.submit(self._recheck, executor, self._stale[0]), 0.0
            return _RECHECK_SECONDS
        if self.busy:
            return 0
        released = [item for item in self._pending.items() if item[0].startswith(RELEASED)]
        has_time = self._lookalikes.have_time(search_seconds)
        # Other suspects wait while the search is after a change, unless no run reaches it.
        has_marks = self.change_is_reached or search_seconds < _UNMARKED_SECONDS
        only_patch = self._focus.change is not None and has_marks and search_seconds < math.inf
        affordable = released or [
            (signature, suspect)
            for signature, suspect in self._pending.items()
            if (suspect.patch or not only_patch)
            and _usual_cost(suspect) <= allowance
            and (has_time or self._familiarity(signature) < 1)
        ]
        if not affordable:
            return 0
        # The cheap ones go first, unless another has waited long.
        # Other overrides need another fork server.
        current = (
            overrides.spelt(self._investigator.executor.library.overrides)
            if self._investigator
            else ()
        )
        ranks = [
            (
                not each.patch,
                each.overrides != current,
                int(self._familiarity(name)),
                self._spent[_class_of(each)] + 1 / _WORTH[_class_of(each)[1]],
                place / 2 + _size(each) + _STRANGER * self._focus.strangers(each.graph),
            )
            for place, (name, each) in enumerate(affordable)
        ]
        signature, suspect = affordable[ranks.index(min(ranks))]
        investigator = self._investigator_with(suspect.overrides)
        future: Future[_Result] = self._thread.submit(investigator.pass_on_or_investigate, suspect)
        self._running = signature, future, investigator.cpu_seconds()
        return _usual_cost(suspect)

    def _recheck(self, executor: RemoteExecutor, finding: FindingRecord) -> _Result:
        if not is_fixed(executor, finding, lambda: self._rules):
            return restate(finding, self._suppressions)
        version = finding.fixed_in or self._library.version()
        return replace(finding, state=State.FIXED, fixed_in=version)

    def collect(self) -> FindingRecord | None:
        """Files the investigation's result if it is over, and returns a new or changed finding."""
        if self._running is None or not self._running[1].done():
            return None
        assert self._investigator is not None
        (signature, future, started), self._running = self._running, None
        seconds = 1 if self._settings.repeatable else self._investigator.cpu_seconds() - started
        error = future.exception()
        if isinstance(error, ServerLost):
            self._investigator.close()
            self._lost_seconds, self._investigator = self.cpu_seconds(), None
            self._kills[signature] += error.killed
            if error.killed and self._kills[signature] < _MOST_KILLS:
                return None
        self.last_patch = self._pending[signature].patch if signature else ""
        if not signature:
            before, graph = self._stale.pop(0), None
        else:
            self._book(signature, seconds, None if error else future.result())
            suspect = self._pending.pop(signature)
            before, graph = None, suspect.graph
            if error:
                self._postponed.add(signature)
            else:
                self._close(signature, suspect, future.result())
            self._spent[_class_of(suspect)] += seconds / _WORTH[_class_of(suspect)[1]]
        if error:
            self._explain(error, graph)
            return None
        finding = self._file(future.result())
        return None if finding == before else finding

    def _book(self, signature: str, seconds: float, result: _Result | None) -> None:
        found, look = isinstance(result, Finding), self._look(signature)
        if not isinstance(result, Suspect):  # That says nothing of this target's faults.
            self._lookalikes.note(look, seconds, found)
        del self._looks[signature]
        self._recent_seconds.append(seconds)
        if not any(self._spent.values()):  # The first also pays for starting triage's processes.
            self.free_seconds += seconds
        elif found:
            self.free_seconds += min(seconds, _FREE_SECONDS)
        if found:
            self._looks.clear()

    def _close(self, signature: str, suspect: Suspect, result: _Result) -> None:
        self._store.suspects.close(signature)
        if not isinstance(result, Dismissed):
            return
        self.dismiss(result.reason, suspect)
        if finding := result.withheld:
            self._store.suspects.withhold(_record(signature, suspect), finding.id, finding.title)

    def _explain(self, error: BaseException, graph: Graph | None) -> None:
        if isinstance(error, UserError):
            self._warn(f"triage cannot finish a case: {error}")
        elif isinstance(error, ServerLost) and error.killed:
            self._warn("triage cannot finish a case, as it keeps being killed. Is memory short?")
        elif path := self._store.add_bug("".join(traceback.format_exception(error)), graph):
            self._warn(f"a bug in neuri stopped the triage of a suspect; see {path}")

    def _file(self, result: _Result) -> FindingRecord | None:
        if isinstance(result, FindingRecord):
            self._store.findings.add(result)
            self.reload()
            return result
        if isinstance(result, Suspect):
            self.add(result, result.verdict.message)
        elif isinstance(result, Duplicate):
            self._store.findings.count_duplicate(result.id)
        elif isinstance(result, Finding):
            self.last_variant = result.variant
            record = FindingRecord(
                result.id,
                result.title,
                result.target,
                result.kind,
                result.valid,
                str(result.reproducer),
                lineage=result.lineage,
            )
            self._store.findings.add(record)
            self.reload()
            return record
        return None

    def close(self) -> None:
        """An investigation that is cut short stays pending."""
        if self._investigator:
            self._investigator.stop()
        self._thread.shutdown()
        if self._running and not self._running[1].exception():
            self.collect()
        if self._investigator:
            self._investigator.close()

    @cached_property
    def _rules(self) -> Rules:
        return load_rules(self._library.name, self._settings.rules)

    def _investigator_with(self, given: tuple[str, ...]) -> Investigator:
        """A case is examined under the overrides that it failed with, whatever this run's are."""
        wanted, earlier = overrides.read(given), self._investigator
        if earlier and earlier.executor.library.overrides == wanted:
            return earlier
        if earlier:
            earlier.close()
            self._lost_seconds = self.cpu_seconds()
        return self._start_investigator(self._library.overriding(wanted))

    def _start_investigator(self, library: Library) -> Investigator:
        folder = self._store.folder
        self._investigator = Investigator(
            library,
            folder.findings,
            self._settings.cache,
            self._rules,
            [folder.arrays],
            self._suppressions,
        )
        self._read_known(self._investigator)
        return self._investigator

    def _read_known(self, investigator: Investigator) -> None:
        """Reads only listed findings. A case taken for an unlisted one would never be shown."""
        listed = {each.id for each in self._store.findings.all() if each.state is not State.FIXED}
        filed = read_known(self._store.folder.findings, self._library.name)
        faults = [each for each in investigator.known.faults if each.suppressed]
        faults += [each for each in filed if each.id in listed]
        investigator.known = replace(investigator.known, faults=tuple(faults))


def _class_of(suspect: Suspect) -> tuple[str, str]:
    kind = suspect.verdict.kind
    stuck = kind in STUCK
    return suspect.target, "wrong" if kind in WRONG_RESULTS else "stuck" if stuck else "failing"


def _size(suspect: Suspect) -> float:
    """In nodes, or as many lines of code as take as long to reduce."""
    graph = suspect.graph
    size = graph.program().code.count("\n") / 3 if graph.has_code else len(graph)
    return size * (2 if suspect.verdict.variant == "dynamic" else 1)


def _usual_cost(suspect: Suspect) -> float:
    """CPU seconds of an investigation. Each run of a hang takes a whole time limit."""
    return 120 if _class_of(suspect)[1] == "stuck" else _USUAL_SECONDS


def _record(signature: str, suspect: Suspect) -> SuspectRecord:
    verdict = suspect.verdict
    stored = {
        "kind": str(verdict.kind),
        "message": verdict.message,
        "variant": verdict.variant,
        "origin": verdict.origin,
        "stage": suspect.stage,
        "patch": suspect.patch,
        "set": "\n".join(suspect.overrides),
    }
    return SuspectRecord(signature, suspect.target, suspect.graph, stored, suspect.lineage)


def _restored(record: SuspectRecord) -> Suspect:
    stored = record.verdict
    verdict = Verdict(
        Outcome.FAULT,
        Kind(stored["kind"]),
        stored["message"],
        stored["variant"],
        origin=stored["origin"],
    )
    stage, given = stored.get("stage", ""), tuple(stored.get("set", "").splitlines())
    return Suspect(
        record.graph, record.target, verdict, record.lineage, stage, given, stored.get("patch", "")
    )
