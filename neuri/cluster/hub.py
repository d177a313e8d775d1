"""Runs a campaign on other machines, and keeps its folder."""

import math
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Protocol

from neuri.cluster.agent import OUT
from neuri.cluster.messages import Dispatch, Orders, Report
from neuri.cluster.relay import Relay
from neuri.errors import UserError
from neuri.fuzz.corpus import build_of
from neuri.fuzz.opening import Audience, Campaign, open_campaign
from neuri.fuzz.progress import total
from neuri.fuzz.recheck import warn_of_unmatched
from neuri.fuzz.settings import Settings
from neuri.graph import SUFFIX, array_path
from neuri.libraries import registry
from neuri.rules import rule_files
from neuri.store import Status

_ROUND_SECONDS = 1.0
_LOOK_SECONDS = 0.05
# How long the machines get to report their last finds.
_PARTING_SECONDS = 20.0
_NO_RECORDS = 1 << 40


class Lost(Exception):
    """A machine, or its agent, has died."""


class Node(Protocol):
    name: str

    def swap(self, dispatch: Dispatch) -> Future[Report]:
        """The future raises Lost, or UserError if the machine cannot run an agent."""

    def close(self, for_good: bool) -> None:
        """Unless `for_good`, the machine may come back as a newcomer."""


class Cluster(Protocol):
    def newcomers(self, orders: bytes, random: Random) -> list[Node]:
        """Starts an agent on each machine that lacks one."""


@dataclass(eq=False)
class _Member:
    node: Node
    answer: Future[Report] | None = None
    ready: bool = False
    read: int | None = None  # Its place in the relay's log, once it has started.
    status: Status = field(default_factory=Status)


def run_on_cluster(settings: Settings, audience: Audience, cluster: Cluster) -> Status:
    with open_campaign(settings, audience) as campaign:
        status = _Hub(campaign, cluster).run()
        warn_of_unmatched(campaign.store, campaign.suppressions, audience.warn)
        return status


class _Hub:
    def __init__(self, campaign: Campaign, cluster: Cluster) -> None:
        self._campaign = campaign
        self._audience = campaign.audience
        self._cluster = cluster
        self._orders = pickle.dumps(_orders(campaign))
        self._relay = Relay(campaign)
        self._members: list[_Member] = []
        self._departed = Status()
        self._refusals: list[str] = []
        self._has_started = False
        self._first_records = [corpus.state["records"] for corpus in campaign.corpora]

    def run(self) -> Status:
        settings, random = self._campaign.settings, self._campaign.random
        status = self._commit()
        self._audience.begin(status)
        end = time.monotonic() + (settings.seconds or math.inf)
        last_run = status.tally.runs + (settings.runs or math.inf)
        try:
            while time.monotonic() < end and status.tally.runs < last_run:
                if self._audience.wants_to_stop:
                    break
                self._members += map(_Member, self._cluster.newcomers(self._orders, random))
                if not self._members and self._refusals:
                    raise UserError(f"no node can take part: {'; '.join(self._refusals)}")
                self._round(min(end, time.monotonic() + _ROUND_SECONDS), stop=False)
                self._relay.cull()
                self._audience.update(status := self._commit())
            end = time.monotonic() + _PARTING_SECONDS
            while any(each.read is not None for each in self._members) and time.monotonic() < end:
                self._round(time.monotonic() + _LOOK_SECONDS, stop=True)
        finally:
            for member in self._members:
                member.node.close(for_good=True)
        return self._commit()

    def _round(self, until: float, stop: bool) -> None:
        for member in self._members:
            member.answer = member.answer or member.node.swap(self._dispatch(member, stop))
        while True:
            time.sleep(_LOOK_SECONDS)
            for member in list(self._members):
                if member.answer and member.answer.done():
                    answer, member.answer = member.answer, None
                    self._receive(member, answer)
            if time.monotonic() >= until or self._audience.wants_to_stop:
                return

    def _dispatch(self, member: _Member, stop: bool) -> Dispatch:
        if stop or not member.ready:
            return Dispatch(stop=stop)
        records, is_first = None, not self._has_started
        if member.read is None:
            # One machine is enough to run each record, and to replay what a new build outdated.
            self._has_started = True
            records = {
                corpus.library.name: corpus.state["records"] if is_first else _NO_RECORDS
                for corpus in self._campaign.corpora
            }
        changes = self._relay.changes_for(member, member.read or 0, is_first)
        member.read = self._relay.place
        return Dispatch(changes, records)

    def _receive(self, member: _Member, answer: Future[Report]) -> None:
        name = member.node.name
        try:
            report = answer.result()
        except Lost:
            self._audience.warn(f"lost the node {name}; its work so far is kept")
            self._remove(member, for_good=False)
            return
        except UserError as error:
            report = Report(ended=True, refusal=str(error))
        member.ready, member.status = report.ready, report.status or member.status
        for change in report.changes:
            self._relay.take(member, change)
        for warning in report.warnings:
            self._audience.warn(warning)
        if report.bug:
            self._campaign.store.add_bug(report.bug, None)
            report.refusal = f"a bug in neuri stopped it; see {self._campaign.store.folder.bugs}"
        if report.ended:
            self._refusals.append(f"{name}: {report.refusal or 'it has nothing left to run'}")
            if report.refusal:
                self._audience.warn(f"going on without the node {self._refusals[-1]}")
            self._remove(member, for_good=True)

    def _remove(self, member: _Member, for_good: bool) -> None:
        member.node.close(for_good)
        self._members.remove(member)
        self._departed = total([self._departed, member.status])
        self._relay.release(member)

    def _commit(self) -> Status:
        work = total([self._departed, *(member.status for member in self._members)])
        for corpus, first in zip(self._campaign.corpora, self._first_records, strict=True):
            eager = work.targets.get(corpus.library.eager)
            if eager and "record" in eager.origins:
                corpus.state["records"] = first + eager.origins["record"].runs
        return self._campaign.progress.commit([work])


def _orders(campaign: Campaign) -> Orders:
    settings = campaign.settings
    names = [corpus.library.name for corpus in campaign.corpora]
    seeds = {
        f"seeds/{number:07}-{seed.path.stem}{SUFFIX}": seed.graph.text().encode()
        for number, seed in enumerate(campaign.seeds)
        if seed.graph.library in names
    }
    rules = dict(_read("rules", [file for path in settings.rules for file in rule_files(path)]))
    suppressions = dict(_read("suppressions", list(filter(None, [settings.suppressions]))))
    files = {f"{OUT}/arrays/{path.name}": path.read_bytes() for path in _arrays(campaign, names)}
    placed = replace(
        settings,
        out=OUT,
        corpus=(Path("seeds"),),
        rules=tuple(map(Path, rules)),
        suppressions=next(map(Path, suppressions), None),
        seconds=None,
        runs=None,
        ray=None,
    )
    builds = {
        each.library.name: build_of(each.library, each.numbering) for each in campaign.corpora
    }
    libraries = list(map(registry.known_library, names))
    return Orders(placed, seeds | rules | suppressions | files, libraries, builds)


def _arrays(campaign: Campaign, libraries: list[str]) -> set[Path]:
    seeds = (seed for seed in campaign.seeds if seed.graph.library in libraries)
    arrays = {array for seed in seeds for array in seed.arrays}
    for path in campaign.store.folder.arrays.glob("*.npy"):
        with suppress(UserError):  # It stays here, and the nodes refuse a graph that needs it.
            arrays.add(array_path(path.name))
    return arrays


def _read(folder: str, paths: list[Path]) -> Iterator[tuple[str, bytes]]:
    for number, path in enumerate(paths):
        try:
            yield f"{folder}/{number}/{path.name}", path.read_bytes()
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from error
