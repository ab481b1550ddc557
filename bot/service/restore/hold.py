"""Holds writes back while a repository's history may be older than what GitHub shows."""

from bot.history import gaps
from bot.models.errors import ThrottledError
from bot.service.context import Project

WAIT_SECONDS = 1.0  # After an ordinary restart, one call to GitHub ends the wait.


async def wait_for_catch_up(project: Project) -> None:
    """Put the calling work back in its queue, unless its repository has caught up."""
    async with project.db.read() as session:
        if await gaps.is_catching_up(session, project.repo.id):
            raise ThrottledError("Catching up with the time before the start", seconds=WAIT_SECONDS)
