"""What we chose to do or not to do, with the reason."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.text import Code, Text

OBSERVING: Text = (Code("mode: observe"), " is set")
OBSERVING_EVERYWHERE: Text = (Code("WARPWATCH_MODE=observe"), " is set")
OBSERVED: Text = ("the run ended in observe mode",)


class Subject(StrEnum):
    COMMENT = "comment"
    ISSUE = "issue"
    RERUN = "rerun"


class Choice(StrEnum):
    MADE = "made"
    WITHHELD = "withheld"
    WAITING = "waiting"
    """The action is withheld until a pool recovers, an issue opens or a budget frees up."""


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
    """The call was certainly not made, so it costs no budget and may be requested again."""
    DOUBTFUL = "doubtful"
    """Nothing shows whether the call arrived, and repeating it could start a second rerun."""


GIVEN_UP = (IntentState.DROPPED, IntentState.DOUBTFUL)


class WriteState(StrEnum):
    """The progress of a write that must not be made twice."""

    DUE = "due"
    IN_DOUBT = "in-doubt"
    SENT = "sent"
    REFUSED = "refused"
