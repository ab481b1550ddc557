"""What we say to a person or a channel, before it is worded for GitHub or for Slack."""

from dataclasses import dataclass
from typing import Literal

from bot.models.text import Text


@dataclass(frozen=True)
class Usage:
    """A command of ours, shown ready to copy. Neither field may hold untrusted text."""

    command: str
    does: str


@dataclass(frozen=True)
class Bullets:
    items: tuple[Text, ...]


@dataclass(frozen=True)
class Excerpt:
    lines: str


@dataclass(frozen=True)
class RerunButton:
    """A button that reruns one named attempt, so that a second press cannot rerun the next."""

    repo: int
    run: int
    attempt: int


Part = Text | Usage | Bullets | Excerpt


@dataclass(frozen=True)
class Message:
    parts: tuple[Part, ...]
    button: RerunButton | None = None
    """Only Slack shows the button."""


@dataclass(frozen=True, kw_only=True)
class ToThread:
    """A comment on a pull request or an issue."""

    kind: Literal["thread"] = "thread"
    number: int
    mention: str
    """The login of the person whom the comment answers."""


@dataclass(frozen=True, kw_only=True)
class ToChannel:
    """A Slack channel, or one person if `channel` is a member's id."""

    kind: Literal["channel"] = "channel"
    channel: str
    thread: str | None = None
    mention: str | None = None


@dataclass(frozen=True, kw_only=True)
class ToRequester:
    """An answer in Slack that only the person who asked can see."""

    kind: Literal["asker"] = "asker"
    user: str
    sealed_url: str | None
    """The encrypted `response_url`. If it is missing or fails, we send a direct message."""


Address = ToThread | ToChannel | ToRequester


@dataclass(frozen=True, kw_only=True)
class Requester:
    """Who gave a command, and where to send updates that come long after the first answer."""

    login: str
    news: ToThread | ToChannel
