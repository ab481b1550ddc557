"""Finds out whose pull requests are a stranger's, before their logs can count for anyone else."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from bot.history import machines, pulls
from bot.history.maintenance import recovery
from bot.history.tables import JobRow, PullRow
from bot.models.findings import Finding
from bot.service.context import Project, UninstalledError
from bot.service.optional import optional

ASK_SECONDS = 5  # A failed job is not recorded until GitHub has answered.


async def check_for_strangers(project: Project, job: JobRow, causes: Sequence[Finding]) -> None:
    """Ask GitHub only if it matters. A machine fault does once another has come just before it."""
    to_check = set()
    if any(cause.kind.is_machine for cause in causes):
        async with project.db.read() as session:
            for each in machines.machines_of(job):
                faults = await machines.current_faults(session, job.installation, each)
                to_check |= {(fault.repo, fault.pull) for fault in faults}
    if to_check or any(cause.kind.is_about_the_code for cause in causes):
        to_check.add((job.repo_id, job.pull))
    for repo, number in to_check:
        with suppress(UninstalledError):
            if number:
                its_own = project if repo == project.repo.id else await project.ctx.project(repo)
                await check_author(its_own, number)


async def check_author(project: Project, number: int) -> None:
    """Find out, once, whether a pull request is a stranger's. Until GitHub has said, it is."""
    repo = project.repo.id
    async with project.db.read() as session:
        row = await session.get(PullRow, (repo, number))
        if row is None or not row.fork or row.stranger is not None:
            return
        has_merged = await pulls.has_merged(session, repo, row.author)
    if not has_merged and row.author not in project.strangers:
        project.strangers[row.author] = await _is_a_stranger(project, row.author)
    stranger = False if has_merged else project.strangers[row.author]
    async with project.db.write() as session:
        if stranger is None:
            await recovery.ask_later(session, repo, recovery.STANDINGS, number)
        else:
            await pulls.update_pull(session, repo, number, stranger=stranger)
        if stranger is not False:
            await machines.forget_faults(session, repo, number)


async def _is_a_stranger(project: Project, author: str) -> bool | None:
    """Ask GitHub, and return None if it does not say."""
    fetch = partial(project.github.permission, author)
    permission = None
    if "permission" not in project.missed:  # A token with no write access is refused every time.
        permission = await optional(project, "permission", author, fetch, seconds=ASK_SECONDS)
    if permission is not None and permission.can_write:
        return False
    search = partial(project.github.pulls.has_merged, author)
    merged = await optional(project, "contributions", author, search, seconds=ASK_SECONDS)
    if merged:
        return False
    return None if permission is None or merged is None else True
