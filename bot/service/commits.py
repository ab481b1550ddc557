"""Finds where a commit stands on a tracked branch, by asking GitHub to compare it with others."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from bot.github.code import Ancestry, Comparison
from bot.history import clock, commits
from bot.history.commits import Landed
from bot.history.tables import Placement, RunRow
from bot.models.runs import TestedCommit, Trigger
from bot.service.context import Project
from bot.service.optional import optional

COMPARE_SECONDS = 5  # A costly comparison can hang, and must not hold up a comment.

_MOMENT = timedelta(milliseconds=1)


class NotComparedError(Exception):
    """GitHub could not compare two commits."""


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a commit stands among a branch's known commits."""

    at: datetime
    later: Sequence[Landed] = ()
    """The known commits that it does not contain."""
    diverged: bool = False
    """Those commits do not contain it either."""
    is_known: bool = False


async def compare(project: Project, base: str, head: str) -> Comparison:
    fetch = partial(project.github.code.compare, base, head)
    span = f"{base}...{head}"
    found = await optional(project, "comparison", span, fetch, seconds=COMPARE_SECONDS)
    if found is None:
        raise NotComparedError
    return found


async def contains(project: Project, ref: str, sha: str) -> bool:
    return (await compare(project, sha, ref)).status in (Ancestry.AHEAD, Ancestry.IDENTICAL)


async def place_of(project: Project, branch: str, sha: str, *, near: datetime) -> Place:
    """Find a commit's place. Its time is `near`, unless the order of the commits forbids that."""
    async with project.db.read() as session:
        if row := await commits.find(session, project.repo.id, branch, sha):
            dropped = row.placement is Placement.DROPPED
            return Place(at=row.landed_at, diverged=dropped, is_known=True)
        known = await commits.latest(session, project.repo.id, branch)
    # The commit contains `known[:low]`, and not `known[high:]`. Its time is nearly always right.
    low, high, step, diverged = 0, len(known), 1, False
    guess = bisect_right(known, near, key=lambda each: each.at)
    while low < high:
        beside_the_guess = (each for each in (guess, guess - 1) if low <= each < high)
        probe = next(beside_the_guess, max(high - step, (low + high) // 2))
        status = (await compare(project, known[probe].sha, sha)).status
        if status is Ancestry.AHEAD:
            low = probe + 1
        else:
            high, step, diverged = probe, step * 2, status is Ancestry.DIVERGED
    at = _between(known[low - 1] if low else None, known[low] if known[low:] else None, near)
    return Place(at=at, later=known[low:], diverged=diverged)


async def record_tip(project: Project, branch: str, sha: str, *, at: datetime) -> datetime:
    """Record that a commit was the branch's tip at that time, and return when it landed."""
    repo, placement, at = project.repo.id, Placement.COMPARED, clock.trusted(at)
    try:
        place = await place_of(project, branch, sha, near=at)
    except NotComparedError:
        place, placement = Place(at=at), Placement.BY_CLOCK
    if place.is_known:
        return place.at
    async with project.db.write(lock=project.lock) as session:
        if place.diverged and place.later[-1].at <= at:  # The branch has been force-pushed.
            await commits.drop(session, repo, branch, place.later)
        elif place.diverged:
            placement = Placement.DROPPED
        commit = Landed(sha, at if place.diverged else place.at)
        return (await commits.save(session, repo, branch, commit, placement)).landed_at


async def landed_at(project: Project, branch: str, sha: str, *, near: datetime) -> datetime | None:
    """Return when a commit landed, or None if it is not in line with the branch's other commits.

    The commit is stored, so that those which come to light later are put on its right side.
    """
    place = await place_of(project, branch, sha, near=near)
    if place.diverged or place.is_known:
        return None if place.diverged else place.at
    # A commit that has all the known ones may be a pull request's, or a newer tip.
    if not (place.later or await contains(project, branch, sha)):
        return None
    async with project.db.write(lock=project.lock) as session:
        commit = Landed(sha, place.at)
        row = await commits.save(session, project.repo.id, branch, commit, Placement.COMPARED)
    return row.landed_at


async def tested_commit(project: Project, run: RunRow, checkout: str | None) -> TestedCommit | None:
    """Say what a tracked branch's job tested, if its checkout is not simply its run's commit."""
    dispatched = run.run.trigger is Trigger.DISPATCH
    branch = run.branch or (run.run.branch if run.tested else None)
    if branch is None or checkout is None or (checkout == run.sha and not dispatched):
        return None
    try:
        at = await landed_at(project, branch, checkout, near=run.created_at)
    except NotComparedError:  # The first checkout may be of another repository.
        return TestedCommit(sha=checkout, landed_at=run.created_at) if dispatched else None
    return TestedCommit(sha=checkout, landed_at=at)


def _between(earlier: Landed | None, later: Landed | None, near: datetime) -> datetime:
    if earlier and later and not earlier.at < near < later.at:
        return earlier.at + (later.at - earlier.at) / 2
    if earlier and not later:
        return max(near, earlier.at + _MOMENT)
    return min(near, later.at - timedelta(seconds=1)) if later and not earlier else near
