"""What we chose to do or not to do, with the reason."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.text import Text


class Subject(StrEnum):
    COMMENT = "comment"
    ISSUE = "issue"
    RERUN = "rerun"


class Choice(StrEnum):
    MADE = "made"
    WITHHELD = "withheld"
    WAITING = "waiting"
    """Withheld until a pool recovers, an issue opens or a budget frees up."""


@dataclass(frozen=True)
class Decision:
    choice: Choice
    reason: Text
    """A clause that can follow "Not rerun:", with no full stop."""
