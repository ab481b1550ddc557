"""Holds writes back while a repository's history may be older than what GitHub shows."""

from collections.abc import Sequence
from contextlib import suppress

from bot.history.restore import gaps
from bot.history.tables import DecisionRow, PullRow, RunRow
from bot.models.decisions import Subject
from bot.models.errors import RefusedError, ThrottledError, UnavailableError
from bot.models.repos import Comment
from bot.render.markers import REPORT
from bot.service.context import Project

MIN_WAIT_SECONDS = 1.0  # After an ordinary restart, one call to GitHub ends the wait.
MAX_WAIT_SECONDS = 30.0
# The wait grows with the time so far, or work that only asks again would slow the catching up.
SHARE_OF_THE_TIME_SO_FAR = 0.25


async def wait_for_catch_up(
    project: Project, *, pull: int | None = None, run: int | None = None
) -> None:
    """Put the calling work back in its queue, unless its repository has caught up.

    Where nothing proves a loss, work on a pull request or its run waits only if that shows one.
    """
    async with project.db.read() as session:
        if (so_far := await gaps.catching_up_for(session, project.repo.id)) is None:
            return
        is_a_precaution = await gaps.is_a_precaution(session, project.repo.id)
        row = await session.get(RunRow, run) if run else None
    with suppress(RefusedError, UnavailableError):
        if is_a_precaution and await _shows_no_loss(project, row.pull if row else pull, row):
            return
    share = so_far.total_seconds() * SHARE_OF_THE_TIME_SO_FAR
    seconds = min(max(share, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
    raise ThrottledError("Catching up with the time before the start", seconds=seconds)


async def is_remembered(project: Project, pull: int, comments: Sequence[Comment]) -> bool:
    """Say whether our comment on a pull request, or the lack of one, is as the database has it."""
    async with project.db.read() as session:
        row = await session.get(PullRow, (project.repo.id, pull))
        written = await session.get(DecisionRow, (project.repo.id, Subject.COMMENT, str(pull)))
    stored = row.comment_id if row else None
    if not comments:
        return stored is None
    return stored == comments[0].id and written is not None and written.body == comments[0].body


async def _shows_no_loss(project: Project, pull: int | None, run: RunRow | None) -> bool:
    if pull is None:
        return False
    system = project.ctx.systems.get(run.system) if run else None
    if run and system and await system.was_rerun(project.repo, run.run):
        return False
    return await is_remembered(project, pull, await project.github.comments.marked(pull, REPORT))
