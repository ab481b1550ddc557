"""Whether a pull request's head is the one that a commenter saw.

A comment names no commit, and a fork's owner can push before we read it. Only GitHub's own
timestamps count, since a commit's date is whatever its author says.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from bot.models.repos import Pull
from bot.models.runs import Run


class HeadSeen(NamedTuple):
    at: datetime
    sha: str


def was_head(pull: Pull, at: datetime, seen: Iterable[HeadSeen], its_runs: Sequence[Run]) -> bool:
    """Say whether a fresh pull request's head was its head at `at`. In doubt, it was not.

    `seen` has what is known of its heads over time, and `its_runs` the runs of the present one.
    """
    if pull.updated_at and pull.updated_at <= at:
        return True
    # A workflow that starts again on an old head shows that it was pushed again, over another.
    earlier = {run.workflow_key for run in its_runs if run.created_at <= at}
    if any(run.workflow_key in earlier for run in its_runs if run.created_at > at):
        return False
    last = max((each for each in seen if each.at <= at), default=None)
    return last is not None and last.sha == pull.head_sha
