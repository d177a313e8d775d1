"""What every server and worker of a library gets to know, in one order."""

from collections.abc import Set

from neuri.fuzz.messages import News
from neuri.store import Entry
from neuri.triage import Known


class Bulletin:
    def __init__(self) -> None:
        # What no longer holds leaves a gap, so that readers keep their places.
        self._items: list[News | None] = []
        self._known_at: int | None = None

    def __len__(self) -> int:
        return len(self._items)

    def post(self, item: News) -> None:
        if isinstance(item, Known):
            if self._known_at is not None:
                self._items[self._known_at] = None
            self._known_at = len(self._items)
        self._items.append(item)

    def since(self, place: int) -> list[News]:
        return [item for item in self._items[place:] if item is not None]

    def withdraw(self, target: str, digests: Set[int]) -> None:
        """Readers that start from now on do not hear of these entries."""
        for place, item in enumerate(self._items):
            if isinstance(item, Entry) and item.target == target and item.graph.digest in digests:
                self._items[place] = None
