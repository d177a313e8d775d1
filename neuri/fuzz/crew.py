"""A fork server with its workers, as the coordinator sees them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from neuri.fuzz.bulletin import Bulletin
from neuri.fuzz.messages import Briefing, Turn
from neuri.fuzz.search.loop import Loop, prepare_fork, serve
from neuri.process import Limits, Server, Worker, self_test

# Caches, leaked traces and fragmentation only grow, and a new worker costs a few milliseconds. So
# one is replaced once it has grown this much since its first turn.
_MOST_GROWTH = 400 << 20


@dataclass(eq=False)
class Hand:
    worker: Worker
    page: int  # Its page of each ledger.
    heard: int  # How much of the news it has.
    paid: float = 0.0  # How much of its CPU time has been charged to a lane.
    first_rss: int = 0

    def is_worn(self, room: int) -> bool:
        rss = self.worker.usage().rss
        self.first_rss = self.first_rss or rss
        return rss - self.first_rss > _MOST_GROWTH + room

    def unpaid_seconds(self) -> float:
        before, self.paid = self.paid, self.worker.usage().cpu_seconds
        return self.paid - before


class Crew:
    def __init__(
        self,
        loop: Callable[[Briefing], Loop],
        briefing: Briefing,
        news: Bulletin,
        warn: Callable[[str], None],
    ) -> None:
        self.briefing = briefing
        self.server: Server | None = None
        self._loop = loop
        self._news = news
        self._warn = warn
        self._heard = 0
        self._tested = False
        self._room = briefing.library.gpus.HOST_MEMORY if briefing.library.gpus else 0
        self._hands: list[Hand] = []
        self._idle: list[Hand] = []
        self._retiring = False
        self._earlier_seconds = 0.0

    def start(self) -> None:
        self.server = Server(self._loop, self.briefing, limits=Limits(Limits.memory + self._room))

    @property
    def starting(self) -> bool:
        return self.server is not None and not self.server.ready(0)

    @property
    def takes_turns(self) -> bool:
        return not self._retiring and not self.starting

    def assign(self, turn: Turn) -> Hand:
        hand = self._idle.pop() if self._idle else self._hire()
        hand.worker.send(turn._replace(news=self._news.since(hand.heard)))
        hand.heard = len(self._news)
        return hand

    def release(self, hand: Hand) -> None:
        """Takes back a hand whose turn is over, or whose worker is dead."""
        if hand.worker.closed or hand.is_worn(self._room // 2):
            hand.worker.kill()
            self._hands.remove(hand)
        else:
            self._idle.append(hand)
        if self._retiring:
            self.retire()

    def retire(self) -> None:
        """Closes the server once its turns are over. The next one reads the news afresh."""
        self._retiring = True
        if len(self._idle) == len(self._hands):
            self.close()

    def cpu_seconds(self) -> float:
        return self._earlier_seconds + (self.server.total_cpu_seconds() if self.server else 0.0)

    def close(self) -> None:
        """It can start again."""
        if self.server:
            self.server.close()
            self._earlier_seconds = self.cpu_seconds()
        self.server, self._heard, self._retiring = None, 0, False
        self._hands, self._idle = [], []

    def _hire(self) -> Hand:
        assert self.server is not None
        no_coverage = self.server.call(prepare_fork, self._news.since(self._heard))
        self._heard = len(self._news)
        if not self._tested:
            self._tested = True
            self_test(self.server)
            if no_coverage:
                self._warn(f"going on without native coverage: {no_coverage}")
        taken = {hand.page for hand in self._hands}
        page = next(number for number in count() if number not in taken)
        self._hands.append(Hand(self.server.spawn(serve, page), page, self._heard))
        return self._hands[-1]
