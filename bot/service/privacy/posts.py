"""Decides whose private logs a post on GitHub, or a page of the dashboard, may not quote."""

from bot.history import privacy
from bot.history.tables import RepoRow
from bot.models.errors import RefusedError
from bot.models.privacy import SYSTEMS_WITH_PRIVATE_LOGS
from bot.models.repos import Repo
from bot.service.context import Context, Project


async def withheld_now(ctx: Context, repo: Repo) -> frozenset[str]:
    """Return the CI systems to withhold. Where it matters, GitHub must confirm "private".

    The webhook that says that a repository has turned public may be late.
    """
    if not repo.private:
        return ctx.unpublished
    async with ctx.db.read() as session:
        if not await privacy.in_use(session, repo.id, ctx.unpublished):
            return frozenset()
    try:
        found = await ctx.github.current(repo)
    except RefusedError:
        return ctx.unpublished
    return frozenset() if found.id == repo.id and found.private else ctx.unpublished


async def withheld_from_posts(project: Project) -> frozenset[str]:
    """Return the CI systems to withhold, and record the others, in case that changes."""
    repo, withheld = project.repo.id, await withheld_now(project.ctx, project.repo)
    async with project.db.read() as session:
        quoted = await privacy.in_use(session, repo, SYSTEMS_WITH_PRIVATE_LOGS - withheld)
        recorded = (await session.get_one(RepoRow, repo)).quoted if quoted else None
    if not quoted <= (recorded or frozenset()):
        async with project.db.write(lock=project.lock) as session:
            row = await session.get_one(RepoRow, repo)
            row.quoted = quoted | (row.quoted or frozenset())
    return withheld
