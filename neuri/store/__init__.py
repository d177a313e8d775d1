"""The campaign folder: a SQLite database, with graph files beside it."""

from neuri.store.folder import Folder
from neuri.store.records import (
    Dismissal,
    DismissalRecord,
    Entry,
    FindingRecord,
    Moment,
    State,
    Status,
    SuspectRecord,
    Tally,
    TargetStatus,
)
from neuri.store.store import Store

__all__ = [
    "Dismissal",
    "DismissalRecord",
    "Entry",
    "FindingRecord",
    "Folder",
    "Moment",
    "State",
    "Status",
    "Store",
    "SuspectRecord",
    "Tally",
    "TargetStatus",
]
