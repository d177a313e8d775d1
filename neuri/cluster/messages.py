"""What the hub and its agents tell each other."""

from dataclasses import dataclass, field

from neuri.fuzz.settings import Settings
from neuri.libraries.common.library import Library
from neuri.store import Status
from neuri.store.changes import Change


@dataclass(frozen=True)
class Orders:
    """All that a machine needs, since it shares no file system with the hub."""

    settings: Settings  # Its paths are relative to the machine's own folder, but for `watch`.
    files: dict[str, bytes]
    libraries: list[Library]
    builds: dict[str, str]  # By library. A machine with another is refused.


@dataclass(frozen=True)
class Dispatch:
    changes: list[bytes] = field(default_factory=list)  # Each is pickled once, for all machines.
    # Sent once the machine is ready, to start it: by library, the first record that it is to run.
    records: dict[str, int] | None = None
    stop: bool = False


@dataclass
class Report:
    changes: list[Change] = field(default_factory=list)
    status: Status | None = None
    warnings: list[str] = field(default_factory=list)
    ready: bool = False  # It has the right builds.
    ended: bool = False
    refusal: str | None = None  # Why it cannot take part.
    bug: str | None = None  # The traceback of an error of ours that ended it.
