"""Finds who put a label on an issue. The light install uses this, so it imports no client."""

from collections.abc import Iterable
from typing import TypeVar

from pydantic import AliasPath, Field

from bot.github.payloads import Shape, UserShape


class IssueEvent(Shape):
    event: str
    actor: UserShape | None = None
    label: str = Field(default="", validation_alias=AliasPath("label", "name"))


Event = TypeVar("Event", bound=IssueEvent)


def last_labelling(oldest_first: Iterable[Event], label: str) -> tuple[Event | None, bool]:
    """Return the event that last put the label on, and whether the issue has been closed since."""
    last, closed_since = None, False
    for each in oldest_first:
        if each.event == "labeled" and each.label.lower() == label:
            last, closed_since = each, False
        elif each.event == "closed":
            closed_since = True
    return last, closed_since
