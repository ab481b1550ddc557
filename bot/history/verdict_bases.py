"""The base's results around a base commit, for the jobs that failed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commits
from bot.history.branches import END_OF_TIME, BranchHistory, BranchJobs
from bot.history.tables import Placement
from bot.models.facts import BranchResult, JobAttempt, Position, Sighting
from bot.models.findings import Finding
from bot.models.runs import PASSED_OR_FAILED
from bot.models.verdict_facts import NOT_COMPARED, BaseCommit, BaseHistory, BaseMatch
from bot.triage.families import family

RUNS_AFTER = 4  # Only the nearest two count, and some runs say nothing.


@dataclass(frozen=True, kw_only=True)
class Base:
    """The branch that some runs are judged against."""

    branch: str
    commits: Mapping[int, BaseCommit]
    """The base commit of each run that has a cause."""
    head: str | None = None
    """The pull request's head. A result on it says nothing about the base."""
    merged_at: datetime | None = None
    """When the pull request landed on the base. No result from then on is without it."""
    placements: dict[str, Placement | None] = field(default_factory=dict)
    """The placements that have been looked up so far."""


async def base_histories(
    session: AsyncSession,
    source: BranchJobs,
    base: Base,
    finding: Finding,
    hits: Sequence[JobAttempt],
    tracked: Sequence[Sighting],
) -> tuple[BaseHistory, ...]:
    """Return a history for each job family that failed, as of its latest failure's base commit."""
    families = defaultdict(list)
    for hit in hits:
        families[hit.workflow, family(hit.name)].append(hit)
    shown = [each for each in tracked if each.branch == base.branch]
    found = []
    for failed in families.values():
        history = BaseHistory(
            branch=base.branch,
            commit=base.commits.get(failed[-1].run, BaseCommit()),
            hits=tuple(failed),
            first_failure=min((each.position.landed_at for each in shown), default=None),
        )
        for jobs in _stand_ins(source, history, finding, shown):
            if filled := await _with_results(session, base, history, jobs, shown):
                history = filled
                break
        found.append(history)
    return tuple(found)


def _stand_ins(
    source: BranchJobs, history: BaseHistory, finding: Finding, shown: Sequence[Sighting]
) -> Iterator[BranchHistory]:
    """Yield the base's jobs that may speak for the failed ones, the most alike first."""
    last, names = history.hits[-1], {hit.name for hit in history.hits}
    same = BranchHistory(source, history.branch, finding, last.workflow, names, trusts_passes=True)
    alike = [each.workflow for each in shown if family(each.job) == family(last.name)]
    for workflow in dict.fromkeys([last.workflow, *alike[:1]]):
        yield replace(same, workflow=workflow)
        yield replace(same, workflow=workflow, match=BaseMatch.FAMILY)
    yield replace(same, workflow=None, match=BaseMatch.FAMILY)
    if shown:
        showing = {each.job for each in shown if each.workflow == shown[0].workflow}
        yield replace(same, workflow=shown[0].workflow, jobs=showing, match=BaseMatch.FINGERPRINT)


async def _with_results(
    session: AsyncSession,
    base: Base,
    history: BaseHistory,
    jobs: BranchHistory,
    shown: Sequence[Sighting],
) -> BaseHistory | None:
    commit = history.commit
    if commit.landed_at is None:
        return None

    left_out: list[BranchResult] = []

    async def usable(results: Sequence[BranchResult]) -> tuple[BranchResult, ...]:
        if unknown := {each.sha for each in results if each.sha} - base.placements.keys():
            known = await commits.placements(session, jobs.source.repo_id, base.branch, unknown)
            base.placements.update(dict.fromkeys(unknown) | known)
        of_base = [each for each in results if _is_of_the_base(base, each)]
        left_out.extend(each for each in of_base if _may_be_misplaced(base, commit, each))
        return tuple(each for each in of_base if not _may_be_misplaced(base, commit, each))

    position = Position(commit.landed_at, END_OF_TIME)
    before = await usable(await jobs.until(position))
    after = await usable(await jobs.after(position, runs=RUNS_AFTER))
    if not (before or after or left_out):
        return None
    history = replace(history, match=jobs.match, before=before, after=after)
    if left_out and not history.at_commit:
        history = replace(history, commit=replace(commit, problem=NOT_COMPARED))
    if not (failures := [each.position for each in shown if each.workflow == jobs.workflow]):
        return history
    # If the base has skipped or deleted the test, an update gets rid of the failure all the same.
    any_pass, last = replace(jobs, finding=replace(jobs.finding, runner=None)), max(failures)
    since = await any_pass.after(last, runs=RUNS_AFTER) or await any_pass.latest(last.run_at)
    passes = (each for each in await usable(since) if each.job.position > last)
    next_pass = next(filter(_passed_in_full, passes), None)
    return replace(history, next_pass=next_pass, still_fails=next_pass is None)


def _is_of_the_base(base: Base, result: BranchResult) -> bool:
    """Say whether a result is certainly of the base, and without the change."""
    if result.sha is None or result.sha == base.head:
        return False
    if base.merged_at and result.job.position.landed_at >= base.merged_at:
        return False
    return base.placements[result.sha] in (Placement.COMPARED, Placement.BY_CLOCK)


def _may_be_misplaced(base: Base, commit: BaseCommit, result: BranchResult) -> bool:
    """Say whether a failure's place is a guess. A pass may stay, since it can excuse nothing."""
    guessed = base.placements[result.sha or ""] is Placement.BY_CLOCK
    return guessed and result.present and result.sha != commit.sha


def _passed_in_full(result: BranchResult) -> bool:
    return not result.present and all(job.outcome in PASSED_OR_FAILED for job in result.jobs)
