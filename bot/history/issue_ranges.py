"""The range of commits in which a bug began, and how the runs at its two ends differ."""

from collections.abc import Set
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import environments, privacy
from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.issues import RegressionRange
from bot.triage.families import without_shard
from bot.triage.issues.environments import differences

MAX_DIFFERENCES = 300


async def from_last_good(
    session: AsyncSession, found: RegressionRange, good: JobAttempt, finding: Finding
) -> RegressionRange:
    """Give a range its good end, and what changed between the two jobs' environments."""
    bad = found.first_bad
    found = replace(found, last_good=good.sha, last_good_url=good.url)
    before = await environments.of_job(session, good.id)
    after = await environments.of_job(session, bad.execution)
    if not (before and after) or without_shard(good.name) != without_shard(bad.job):
        return found
    changed = differences(before, after, library=finding.library)
    listed = before.lists_all_packages and after.lists_all_packages
    return replace(
        found,
        differences=tuple(changed[:MAX_DIFFERENCES]),
        same_packages=listed and not any(each.is_package for each in changed),
    )


async def for_readers(
    session: AsyncSession, repo_id: int, began: RegressionRange | None, withheld: Set[str]
) -> RegressionRange | None:
    """Leave out how two runs' images and packages differ, unless both logs may be quoted."""
    if began is None or began.last_good_url is None:
        return began
    if await privacy.may_quote(session, repo_id, began.first_bad, withheld, began.last_good_url):
        return began
    return replace(began, differences=(), same_packages=False)
