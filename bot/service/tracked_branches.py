"""Decides which branches are tracked. If GitHub cannot answer, its error is left for a retry."""

from bot.history import pulls
from bot.service.context import Project


async def is_tracked(project: Project, branch: str, *, is_a_base: bool = False) -> bool:
    """Say whether a branch is tracked. With `is_a_base`, the caller has a pull request into it."""
    if branch == project.repo.default_branch:
        return True
    if not project.config.tracks(branch):
        return False
    if project.config.names_its_branches:
        return True
    # The default globs also match personal branches, such as `branch-experiment`.
    async with project.db.read() as session:
        is_a_base = is_a_base or await pulls.has_pull_into(session, project.repo.id, branch)
        if is_a_base and not await pulls.has_pull_from(session, project.repo.id, branch):
            return True
    return await project.github.branches.is_shared(branch)
