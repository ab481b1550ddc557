"""What we chose to do or not to do, with the reason."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.text import Code, Text

OBSERVING: Text = (Code("mode: observe"), " is set")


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


class IntentState(StrEnum):
    """How far a rerun has got. The call is not idempotent, so each step is stored first."""

    INTENDED = "intended"
    SENDING = "sending"
    """The call may or may not have arrived."""
    SENT = "sent"
    DROPPED = "dropped"
    """It was certainly not made, so it costs no budget and may be asked for again."""
    DOUBTFUL = "doubtful"
    """Nothing shows whether it arrived, and its system would run a second call too."""


class WriteState(StrEnum):
    """How far a write has got that must not be made twice."""

    DUE = "due"
    IN_DOUBT = "in-doubt"
    SENT = "sent"
    REFUSED = "refused"
