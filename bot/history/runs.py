"""Records runs and their jobs. A late or repeated snapshot never overwrites a newer one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache

from sqlalchemy import bindparam, case, func, literal, select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import clock
from bot.history.database import insert
from bot.history.issues import flag_changed
from bot.history.tables import JobRow, RunRow, SightingRow
from bot.logs.secrets import cut, redact
from bot.models.facts import LogState
from bot.models.privacy import private_to
from bot.models.repos import Pull, Repo
from bot.models.runs import PASSED_OR_FAILED, RED, Job, Outcome, Run, TestedCommit, Trigger
from bot.triage.families import family

MAX_NAME_LENGTH = 500  # PostgreSQL limits an index entry to 2,700 bytes.
MAX_RUNS_PER_COMMIT = 50
CANCELLED_WITHIN = timedelta(minutes=15)  # A run that a newer one cancels has ended by then.

_TO_READ = (LogState.NOT_NEEDED, LogState.WANTED, LogState.UNAVAILABLE)
_LOGS_BY_STATE = (
    select(JobRow.log, func.count())
    .where(JobRow.run_id == bindparam("run"), JobRow.log != LogState.NOT_NEEDED)
    .group_by(JobRow.log)
)


@dataclass(frozen=True)
class RunTarget:
    """The branch or pull request that a run tests. With neither, we ignore the run's jobs."""

    branch: str | None = None
    pull: Pull | None = None
    landed_at: datetime | None = None
    """When the run's own commit reached the branch."""


async def find_run(session: AsyncSession, repo_id: int, system: str, key: str) -> RunRow | None:
    return await session.scalar(
        select(RunRow).where(RunRow.repo_id == repo_id, RunRow.system == system, RunRow.key == key)
    )


async def save_run(
    session: AsyncSession, repo: Repo, run: Run, target: RunTarget, *, backfilled: bool = False
) -> RunRow:
    row = await find_run(session, repo.id, run.ref.system, run.id)
    at = max([run.started_at, *(job.ended_at for job in run.jobs if job.ended_at)])
    created_at = run.created_at
    if max(at, created_at) > clock.horizon():  # The run then counts from when we heard of it.
        at = max(filter(None, (clock.now(), await latest_activity(session, repo.id))))
        created_at = clock.trusted(created_at, otherwise=at)
    if row is None:
        row = RunRow(repo_id=repo.id, system=run.ref.system, key=run.id, sha=run.sha, attempt=0)
        row.workflow = _name(run.workflow_key)
        row.created_at, row.at, row.backfilled = created_at, at, backfilled
        row.outcome = Outcome.PENDING
        session.add(row)
    if row.backfilled and not backfilled:  # The run's sightings can now open issues.
        row.backfilled = False
        shown = select(SightingRow.fingerprint).where(SightingRow.run_id == row.id)
        await flag_changed(session, repo.id, set(await session.scalars(shown)))
    row.created_at, row.at = min(row.created_at, created_at), max(row.at, at)
    if row.branch is None and row.pull is None and row.tested is None:
        row.branch = target.branch
        if target.pull:
            row.pull = target.pull.number
            row.pull_head = target.pull.head_sha if run.trigger is Trigger.MERGE_QUEUE else run.sha
    if row.branch and row.tested is None:
        sha = None if run.trigger is Trigger.DISPATCH else run.sha
        row.tested = TestedCommit(sha=sha, landed_at=target.landed_at or row.created_at)
    if _progress(run.attempt, run.outcome) >= _progress(row.attempt, row.outcome):
        red = tuple(job for job in run.latest_jobs if job.outcome in RED)
        row.attempt, row.outcome = run.attempt, run.outcome
        row.run = replace(run, jobs=red, title=redact(run.title))
    await session.flush()
    return row


async def save_jobs(
    session: AsyncSession,
    repo: Repo,
    row: RunRow,
    jobs: Sequence[Job],
    wants_log: Callable[[Job], bool],
    *,
    claim: str | None = None,
) -> dict[int, Job]:
    """Record the job attempts, and return those whose logs are still to be read, by row id.

    With `claim`, leave out the logs that were returned under another claim and are still waiting.
    """
    columns = select(JobRow.key, JobRow.outcome, JobRow.log, JobRow.claim)
    known = (await session.execute(columns.where(JobRow.run_id == row.id))).all()
    settled = {job.key: job.log for job in known if job.outcome is not Outcome.PENDING}
    waiting = (job for job in known if job.log is LogState.WANTED)
    taken = {job.key for job in waiting if claim and job.claim not in (None, claim)}
    wanted = {job.id: job for job in jobs if job.outcome is not Outcome.PENDING and wants_log(job)}
    updates = {
        job.id: _columns(repo, row, job, wanted=job.id in wanted)
        for job in jobs
        if job.id not in settled
    }
    if updates:
        statement = insert(session, JobRow)
        changes = {name: statement.excluded[name] for name in next(iter(updates.values()))}
        await session.execute(
            statement.on_conflict_do_update(index_elements=["run_id", "key"], set_=changes),
            list(updates.values()),
            execution_options={"render_nulls": True},
        )
    unread = [key for key in wanted.keys() - taken if settled.get(key, LogState.WANTED) in _TO_READ]
    if not unread:
        return {}
    # A job that was judged without its log keeps that verdict while the log is asked for again.
    is_judged = JobRow.log == LogState.UNAVAILABLE
    state = case((is_judged, JobRow.log), else_=literal(LogState.WANTED, JobRow.log.type))
    marked = await session.execute(
        update(JobRow)
        .where(JobRow.run_id == row.id, JobRow.key.in_(unread))
        .values(log=state, clean=False, claim=claim or case((is_judged, JobRow.claim)))
        .returning(JobRow.id, JobRow.key)
    )
    return {job_id: wanted[key] for job_id, key in sorted(marked.all())}


async def reading_progress(session: AsyncSession, run_id: int) -> tuple[int, int]:
    """Return how many of a run's logs have been dealt with, and how many are still to be read."""
    counts = dict((await session.execute(_LOGS_BY_STATE, {"run": run_id})).all())
    waiting = counts.pop(LogState.WANTED, 0)
    return sum(counts.values()), waiting


async def failed_names(session: AsyncSession, row: RunRow) -> set[str]:
    """Return the names of the jobs that have failed in any attempt of the run."""
    query = select(JobRow.name).where(JobRow.run_id == row.id, JobRow.outcome == Outcome.FAILED)
    return set(await session.scalars(query))


async def abandon_pending_jobs(session: AsyncSession, row: RunRow) -> None:
    """Cancel the jobs that an ended run still lists as running, since they will never end."""
    await session.execute(
        update(JobRow)
        .where(JobRow.run_id == row.id, JobRow.outcome == Outcome.PENDING)
        .values(outcome=Outcome.CANCELLED)
    )


async def runs_of_pull(session: AsyncSession, repo_id: int, pull: Pull) -> list[RunRow]:
    """Return the runs of a pull request's current head, oldest first."""
    rows = await session.scalars(
        select(RunRow).where(
            RunRow.repo_id == repo_id, RunRow.pull == pull.number, RunRow.pull_head == pull.head_sha
        )
    )
    return sorted(rows, key=lambda row: (row.created_at, row.id))


async def runs_of_commit(
    session: AsyncSession, repo_id: int, sha: str, *, limit: int | None = MAX_RUNS_PER_COMMIT
) -> list[RunRow]:
    """Return a commit's latest runs. A quiet branch's tip can have hourly runs for months."""
    query = select(RunRow).where(RunRow.repo_id == repo_id, RunRow.sha == sha)
    query = query.order_by(RunRow.created_at.desc(), RunRow.id.desc())
    return list(await session.scalars(query.limit(limit)))


async def has_newer(session: AsyncSession, row: RunRow, *, as_it_ended: bool = False) -> bool:
    """Say whether we know of a later run of this workflow on the same branch or pull request.

    With `as_it_ended`, only one that may have cancelled this run counts.
    """
    target = RunRow.branch == row.branch if row.branch else RunRow.pull == row.pull
    if as_it_ended:
        target &= RunRow.created_at.between(row.at - CANCELLED_WITHIN, row.at)
    later = await session.scalars(
        select(RunRow.run)
        .where(RunRow.repo_id == row.repo_id, target, RunRow.workflow == row.workflow)
        .where(RunRow.created_at > row.created_at, RunRow.outcome != Outcome.SKIPPED)
        .limit(5)
    )
    # One push can start a run for each trigger, and those runs do not supersede each other.
    return any(run.sha != row.sha or run.trigger is row.run.trigger for run in later)


async def has_later_result(session: AsyncSession, run: RunRow) -> bool:
    """Say whether a later run of this workflow has passed or failed on the tracked branch."""
    later = select(RunRow.id).where(
        RunRow.repo_id == run.repo_id,
        RunRow.branch == run.branch,
        RunRow.workflow == run.workflow,
        RunRow.created_at > run.created_at,
        RunRow.outcome.in_(PASSED_OR_FAILED),
    )
    return await session.scalar(later.limit(1)) is not None


async def latest_activity(session: AsyncSession, repo_id: int) -> datetime | None:
    """Return the time of the latest run activity, which serves as "now" on the CI's clock."""
    trusted = (RunRow.repo_id == repo_id, RunRow.at <= clock.horizon())
    return await session.scalar(select(func.max(RunRow.at)).where(*trusted))


def _progress(attempt: int, outcome: Outcome) -> tuple[int, bool]:
    return attempt, outcome is not Outcome.PENDING


@lru_cache(maxsize=4096)  # Every run repeats the same job, runner and pool names.
def _name(text: str) -> str:
    return redact(cut(text, MAX_NAME_LENGTH))


def _columns(repo: Repo, row: RunRow, job: Job, *, wanted: bool) -> dict[str, object]:
    passed, name = job.outcome is Outcome.PASSED, _name(job.name)
    took = job.ended_at - job.started_at if job.ended_at and job.started_at else None
    if took and job.ended_at and job.ended_at > clock.horizon() and took > clock.MAX_SKEW:
        took = None  # The clock jumped while the job ran.
    return {
        "run_id": row.id,
        "key": job.id,
        "repo_id": repo.id,
        "installation": repo.installation,
        "run_at": row.created_at,
        "branch": row.branch,
        "pull": row.pull,
        "sha": row.tested.sha if row.tested else row.sha,
        "landed_at": row.tested.landed_at if row.tested else None,
        "name": name,
        "family": family(name),
        "attempt": job.attempt,
        "outcome": job.outcome,
        "url": job.url or row.run.url,
        "at": clock.trusted(job.ended_at or job.started_at or row.at, otherwise=row.at),
        "seconds": max(0, int(took.total_seconds())) if took else 0,
        "runner": job.runner and _name(job.runner),
        "pool": job.pool and _name(job.pool),
        "soft_failed": job.soft_failed,
        "steps": job.steps,
        "private_to": private_to(row.run),
        "machine_fault": False if passed else None,
        "clean": passed and not wanted,
        "log": LogState.WANTED if wanted else LogState.NOT_NEEDED,
    }
