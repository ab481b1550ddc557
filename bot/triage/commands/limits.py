"""How many commands are answered for people without write access. Maintainers have no limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

WINDOW = timedelta(hours=1)  # This matches the window of GitHub's limit on writes.
FROM_A_PERSON = 6  # This leaves room to try each allowed command, and to mistype some.
ON_A_THREAD = 10
IN_A_REPO = 30  # At two writes each, this is about an eighth of an installation's hourly limit.
FROM_A_SLACK_USER = 60  # Only that user sees the answers, so this just guards GitHub's rate limit.


@dataclass(frozen=True)
class AnsweredComment:
    person: str
    thread: int


def is_a_flood(comment: AnsweredComment, answered: Sequence[AnsweredComment]) -> bool:
    """Say whether a comment is over a limit, given those `answered` in the repository's window."""
    return (
        len(answered) >= IN_A_REPO
        or sum(each.thread == comment.thread for each in answered) >= ON_A_THREAD
        or sum(each.person == comment.person for each in answered) >= FROM_A_PERSON
    )
