"""Branches that stand for a pull request."""

import re

from bot.models.runs import Trigger

# copy-pr-bot pushes a copy of pull request N to this branch.
COPY_BRANCH = re.compile(r"pull-request/([1-9][0-9]{0,8})")
QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-([1-9][0-9]{0,8})-[0-9a-f]+")


def trigger_of(branch: str) -> tuple[Trigger, int | None]:
    """Return the trigger of a build of this branch, and the pull request that it stands for."""
    if copy := COPY_BRANCH.fullmatch(branch):
        return Trigger.PULL, int(copy[1])
    if queued := QUEUE_BRANCH.fullmatch(branch):
        return Trigger.MERGE_QUEUE, int(queued[1])
    return Trigger.BRANCH, None
