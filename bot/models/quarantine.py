"""A quarantine lets merges through while a known failure waits for its fix."""

from dataclasses import dataclass
from datetime import datetime

LABEL = "warpwatch-quarantine"


@dataclass(frozen=True, kw_only=True)
class Quarantined:
    """One failure that a quarantine covers."""

    fingerprint: str
    steady: bool = False
    """It failed every run of its tracked branch, so no retry is expected to pass."""
    until: datetime | None = None
    """When the quarantine lapses. One that is listed in a file never does."""

    def holds_at(self, moment: datetime) -> bool:
        return self.until is None or moment < self.until
