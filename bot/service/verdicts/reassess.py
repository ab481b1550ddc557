"""Finding the stored verdicts that new evidence may change."""

from collections.abc import Collection
from datetime import timedelta

from bot.history import sightings
from bot.service.comment.sync import SyncComment
from bot.service.context import Project
from bot.service.work import Work

REASSESSED_FOR = timedelta(days=14)  # a pull request idle for longer is not worth an edit


async def reassess_showing(
    project: Project, fingerprints: Collection[str], *, base: str | None = None
) -> list[Work]:
    """Judge again the open pull requests that news of these, or of their `base`, bears on."""
    if not fingerprints and base is None:
        return []
    now = await project.now()
    async with project.db.read() as session:
        numbers = await sightings.open_pulls_showing(
            session,
            project.repo.id,
            since=now - REASSESSED_FOR,
            fingerprints=fingerprints,
            base=base,
        )
    return [SyncComment(repo=project.repo.id, pull=number) for number in numbers]
