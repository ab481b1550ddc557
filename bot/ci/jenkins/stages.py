"""A stage of a build, the same whichever plugin lists it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

from pydantic import Field

from bot.models.runs import Outcome

# A node's id is put into paths and links, so it must be plain.
NodeId = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]

# These are the plugins' words for a stage's state. Any other word means that it did not run.
_OUTCOMES = {
    "success": Outcome.PASSED,
    "aborted": Outcome.CANCELLED,
    **dict.fromkeys(("failure", "failed", "unstable"), Outcome.FAILED),
    **dict.fromkeys(
        ("queued", "running", "paused", "in_progress", "paused_pending_input"), Outcome.PENDING
    ),
}


@dataclass(kw_only=True)
class Stage:
    node: str
    name: str
    outcome: Outcome
    parallel: bool = False
    """Whether the stage is one branch of a `parallel` or a `matrix`."""
    started_at: datetime | None = None
    millis: int | None = None
    agent: str | None = None
    page: str = "console"
    """The page where a person can read the stage's log, relative to the build."""
    children: list["Stage"] = field(default_factory=list)


def outcome_of(state: str | None) -> Outcome:
    return _OUTCOMES.get((state or "").lower(), Outcome.SKIPPED)
