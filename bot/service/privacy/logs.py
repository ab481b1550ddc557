"""Learns whether a log is public, and which of a private one's files are the repository's."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import update

from bot.history.tables import JobRow, RunRow
from bot.models.facts import PassedTests
from bot.models.findings import Finding, Reading
from bot.models.paths import base_name, only_match
from bot.service.context import Project
from bot.service.optional import optional
from bot.service.permalinks import SEARCH_SECONDS
from bot.triage.privacy.stored import storable_reading


async def to_store(
    project: Project, run: RunRow, row: JobRow, reading: Reading, *, failed: bool
) -> tuple[Reading, PassedTests | None]:
    """Return as much of a reading and of its passed tests as this history may hold."""
    passed = None
    if reading.passed or reading.finished_files or (reading.tests and not failed):
        passed = await asyncio.to_thread(PassedTests.in_reading, reading)
    if row.private_to is None or await _turns_out_public(project, run, row, row.private_to):
        return reading, passed
    reading = replace(reading, findings=await with_repo_files(project, reading.findings, run.sha))
    if project.repo.private or row.private_to not in project.ctx.unstored:
        return reading, passed
    return await asyncio.to_thread(lambda: (storable_reading(reading), passed and passed.hashed()))


async def _turns_out_public(project: Project, run: RunRow, row: JobRow, system: str) -> bool:
    """Say whether a visitor can read a log that was taken for private, and record it if so."""
    visitor = project.ctx.visitors.get(system)
    matters = not project.repo.private and system in project.ctx.unpublished
    if visitor and matters and await visitor.can_read(run.run.ref, row.attempt):
        async with project.db.write() as session:
            await session.execute(update(JobRow).filter_by(id=row.id).values(private_to=None))
        return True
    return False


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
