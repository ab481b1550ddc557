"""Finds out whose pull requests are a stranger's, before their logs can count for anyone else."""

from collections.abc import Sequence
from contextlib import suppress

from bot.history import machines, repos
from bot.history.tables import JobRow, PullRow
from bot.models.errors import RefusedError, UnavailableError
from bot.models.findings import Finding
from bot.service.context import Project, UninstalledError


async def check_for_strangers(project: Project, job: JobRow, causes: Sequence[Finding]) -> None:
    """Ask GitHub only if it matters. A machine fault does once another has come just before it."""
    pulls = set()
    if any(cause.kind.is_machine for cause in causes):
        async with project.db.read() as session:
            for each in machines.machines_of(job):
                faults = await machines.current_faults(session, job.installation, each)
                pulls |= {(fault.repo, fault.pull) for fault in faults}
    if pulls or any(cause.kind.is_about_the_code for cause in causes):
        pulls.add((job.repo_id, job.pull))
    for repo, number in pulls:
        with suppress(UninstalledError):
            if number:
                await _check(project, repo, number)


async def _check(project: Project, repo: int, number: int) -> None:
    """Find out, once, whether a pull request is a stranger's. In doubt it is."""
    async with project.db.read() as session:
        row = await session.get(PullRow, (repo, number))
        if row is None or not row.fork or row.stranger is not None:
            return
        known = await repos.has_merged(session, repo, row.author)
    github = (await project.ctx.project(repo)).github
    stranger: bool | None = True
    try:
        known = known or (await github.permission(row.author)).can_write
        known = known or await github.pulls.has_merged(row.author)
    except (RefusedError, UnavailableError) as error:
        stranger = None if isinstance(error, UnavailableError) else True  # With None, we ask again.
    async with project.db.write() as session:
        await repos.update_pull(session, repo, number, stranger=False if known else stranger)
        if not known:
            await machines.forget_faults(session, repo, number)
