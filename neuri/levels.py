"""The levels of a finding's rank. The command line needs them before it imports triage."""

from enum import StrEnum


class Level(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"
