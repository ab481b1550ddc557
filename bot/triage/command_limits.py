"""How many commands are answered for people without write access. Maintainers have no limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

WINDOW = timedelta(hours=1)  # that of GitHub's limit on writes
FROM_A_PERSON = 6  # room to try each command that they may give, and to mistype some
ON_A_THREAD = 10
IN_A_REPO = 30  # at two writes each, about an eighth of an installation's hour
FROM_A_SLACK_USER = 60  # only they see the answers, so this just guards GitHub's rate limit


@dataclass(frozen=True)
class AnsweredComment:
    person: str
    thread: int


def is_a_flood(comment: AnsweredComment, answered: Sequence[AnsweredComment]) -> bool:
    """`answered` holds such people's comments in this repository within the window."""
    return (
        len(answered) >= IN_A_REPO
        or sum(each.thread == comment.thread for each in answered) >= ON_A_THREAD
        or sum(each.person == comment.person for each in answered) >= FROM_A_PERSON
    )
