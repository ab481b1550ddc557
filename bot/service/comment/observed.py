"""Keeps a first comment off a pull request whose runs ended in observe mode."""

from bot.history import runs
from bot.models.comment import CommentView
from bot.models.repos import Pull
from bot.models.runs import Outcome
from bot.models.verdicts import UNREADABLE_BUILD
from bot.service.context import Project


async def is_old_news(project: Project, pull: Pull, view: CommentView) -> bool:
    """Say whether all that a comment would report is from runs that ended in observe mode."""
    if view.explain or view.experiments:  # A person has asked for these.
        return False
    async with project.db.read() as session:
        rows = await runs.runs_of_pull(session, project.repo.id, pull)
    if not any(row.observed for row in rows):
        return False
    shown = {job.run for entry in view.entries for job in entry.jobs}
    # A warning about a failure that has since passed has no job, and an unread build has no run.
    warns = any(not entry.jobs for entry in view.entries)
    unread = any(entry.judgement.rule == UNREADABLE_BUILD for entry in view.entries)
    return not unread and not any(
        row.id in shown
        or row.outcome is Outcome.FAILED
        or (warns and row.outcome is Outcome.PASSED)
        for row in rows
        if not row.observed
    )
