"""Holds writes back while a repository's history may be older than what GitHub shows."""

from bot.history import gaps
from bot.models.errors import ThrottledError
from bot.service.context import Project

MIN_WAIT_SECONDS = 1.0  # After an ordinary restart, one call to GitHub ends the wait.
MAX_WAIT_SECONDS = 15.0
# The wait grows with the time so far, or work that only asks again would slow the catching up.
SHARE_OF_THE_TIME_SO_FAR = 0.25


async def wait_for_catch_up(project: Project) -> None:
    """Put the calling work back in its queue, unless its repository has caught up."""
    async with project.db.read() as session:
        so_far = await gaps.catching_up_for(session, project.repo.id)
    if so_far is not None:
        share = so_far.total_seconds() * SHARE_OF_THE_TIME_SO_FAR
        seconds = min(max(share, MIN_WAIT_SECONDS), MAX_WAIT_SECONDS)
        raise ThrottledError("Catching up with the time before the start", seconds=seconds)
