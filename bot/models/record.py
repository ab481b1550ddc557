"""Warpwatch's own record: what it advised about each rerun, and which verdicts did not stand."""

from enum import StrEnum


class Advice(StrEnum):
    """What the rules said about rerunning a failed attempt, in observe mode too."""

    RERUN = "rerun"
    AGAINST = "against"
    """Nothing showed that a rerun would help, or a pass would have hidden a bug."""
    HELD = "held"
    """A setting, a budget, a draft, a label or unread output held the rerun back."""
    WAIT = "wait"
    """The rerun had to wait for a pool to recover or an issue to open."""
    MOOT = "moot"
    """The attempt's result no longer mattered, so nobody would have rerun it."""


class RerunResult(StrEnum):
    """What came of a failed attempt."""

    NOT_RERUN = "not-rerun"
    UNFINISHED = "unfinished"
    """Its rerun is still going, or was cancelled."""
    HELPED = "helped"
    """Its rerun turned the run green."""
    FAILED = "failed"


class Reversal(StrEnum):
    """How a verdict on one commit was overturned."""

    WRONGLY_EXCUSED = "wrongly-excused"
    """The cause was excused, and later evidence blamed the change."""
    WRONGLY_BLAMED = "wrongly-blamed"
    """The change was blamed, and later evidence excused the cause."""
    OVERRULED = "overruled"
    """A person marked, muted or quarantined the cause against the verdict."""
