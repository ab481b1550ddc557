"""Learns whether a log is public, and which of a private one's files are the repository's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import update

from bot.history.tables import JobRow, RunRow
from bot.models.findings import Finding, Reading
from bot.models.paths import base_name, only_match
from bot.service.context import Project
from bot.service.optional import optional
from bot.service.permalinks import SEARCH_SECONDS


async def check_log(project: Project, run: RunRow, row: JobRow, reading: Reading) -> Reading:
    """Record that a log is public if a visitor can read it, or else look its files up."""
    if row.private_to is None:
        return reading
    visitor = project.ctx.visitors.get(row.private_to)
    matters = not project.repo.private and row.private_to in project.ctx.unpublished
    if visitor and matters and await visitor.can_read(run.run.ref, row.attempt):
        async with project.db.write() as session:
            await session.execute(update(JobRow).filter_by(id=row.id).values(private_to=None))
        return reading
    return replace(reading, findings=await with_repo_files(project, reading.findings, run.sha))


async def with_repo_files(
    project: Project, findings: Sequence[Finding], sha: str
) -> tuple[Finding, ...]:
    """Fill in `Finding.repo_file`. It stays empty if GitHub cannot list the commit's files."""
    by_name = defaultdict(list)
    if any(each.file and not each.repo_file for each in findings):
        fetch = partial(project.github.code.paths, sha)
        for path in await optional(project, "source", sha, fetch, seconds=SEARCH_SECONDS) or ():
            by_name[base_name(path)].append(path)
    return tuple(
        replace(each, repo_file=only_match(each.file, by_name[base_name(each.file)]))
        if each.file and not each.repo_file
        else each
        for each in findings
    )
