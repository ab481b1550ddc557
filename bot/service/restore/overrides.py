"""Brings back the mutes, marks and links on a pull request, whose webhooks may have expired."""

from bot.history.tables.maintenance import GapRow
from bot.service.commands.dispatch import are_overrides
from bot.service.commands.from_comments import CommentSeen
from bot.service.commands.listed_comments import commands_in
from bot.service.context import Project
from bot.service.work import Work


async def restore_overrides(project: Project, number: int) -> list[Work]:
    """Obey the gap's comments that only change the database, and return the work that follows."""
    async with project.db.read() as session:
        since = (await session.get_one(GapRow, project.repo.id)).since.replace(microsecond=0)
    work: list[Work] = []
    for comment in await project.github.comments.unedited_by_people(number, since=since):
        commands = await commands_in(project, comment)
        if commands and are_overrides(commands):
            seen = CommentSeen(
                repo=project.repo,
                comment=comment.id,
                number=number,
                is_pull=True,
                by=comment.author,
                at=comment.created_at or since,
                commands=commands,
            )
            work += await seen.handle(project.ctx)
    return work
