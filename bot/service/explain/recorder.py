"""Records the runs that a verdict needs, reading only the logs that matter to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from bot.ci.actions import Actions
from bot.ci.actions.payloads import SYSTEM
from bot.history import job_attempts, runs
from bot.history.tables import RunRow
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.facts import JobAttempt, LogState
from bot.models.findings import Kind
from bot.models.runs import RED, Job, Outcome, Run, RunRef, Trigger
from bot.service.context import Project
from bot.service.ingest.inline import claimed_statuses, record_and_read
from bot.service.retries import SHORT_RETRIES, twice
from bot.triage.families import family, without_shard

AnyJob = Job | JobAttempt

MAX_STAND_INS = 3  # Jobs that fail together mostly share a cause, and each log costs calls.

_UNREAD = (LogState.WANTED, LogState.UNAVAILABLE)


@dataclass(frozen=True, kw_only=True)
class Focus:
    """Which of another run's jobs can speak about the jobs that failed here."""

    names: frozenset[str]
    failures_only: bool = False
    """We are looking for the same failure, so a pass tells nothing."""
    any_family: bool = False
    """If the run has no job of the same family, any that failed may stand in."""
    timeouts: bool = False
    """A cancelled job is read too, since GitHub lists one that timed out as cancelled."""

    @classmethod
    def on(cls, hits: Iterable[JobAttempt]) -> "Focus":
        kinds = {hit.name: [cause.kind for cause in hit.causes.values()] for hit in hits}
        timeouts = any(Kind.TIMEOUT in each for each in kinds.values())
        return cls(names=frozenset(kinds), timeouts=timeouts)

    def pick(self, jobs: Sequence[AnyJob]) -> set[str]:
        """Return the same jobs, and a few of their fellow shards or else of their families."""
        red = RED if self.timeouts else (Outcome.FAILED,)
        failed = {job.name for job in jobs if job.outcome in red}
        ran = failed | {job.name for job in jobs if job.outcome is Outcome.PASSED}
        families = defaultdict(list)
        for name in sorted(failed if self.failures_only else ran):
            families[family(name)].append(name)
        shards = set(map(without_shard, self.names))
        picked: set[str] = set()
        for kin in (families[key] for key in set(map(family, self.names))):
            same = self.names.intersection(kin)
            alike = [name for name in kin if without_shard(name) in shards] or kin
            others = sorted(set(alike) - same, key=lambda name: (name not in failed, name))
            picked |= same | set(() if same and self.failures_only else others[:MAX_STAND_INS])
        if self.any_family and not picked:
            picked = set(sorted(failed)[:MAX_STAND_INS])
        return picked


@dataclass(frozen=True, kw_only=True)
class Visit:
    """What a look at one run found."""

    row: RunRow | None = None
    """The stored run, if it has a job that matters."""
    listed: frozenset[str] = frozenset()
    """The names of all its jobs, whether or not they ran."""
    lacks_the_jobs: bool = False
    """The run passed and did not even skip such a job, so its workflow has none."""


@dataclass
class Recorder:
    """Records runs for one pull request's verdicts, and asks for each run and log only once."""

    project: Project
    show: Callable[[str], None]
    has_news: bool = False
    """Something has been recorded since this was last cleared."""
    _with_jobs: dict[RunRef, Run | None] = field(default_factory=dict)
    _builds: dict[str, list[RunRef]] = field(default_factory=dict)
    _asked: set[tuple[RunRef, str]] = field(default_factory=set)

    async def visit(self, run: Run, focus: Focus | None = None) -> Visit:
        """Record a listed run unless history has it as it is now. With no focus, read it all."""
        async with self.project.db.read() as session:
            row = await runs.find_run(session, self.project.repo.id, run.ref.system, run.id)
            known = await job_attempts.of_runs(session, [row.id]) if row else []
        if row and _is_current(row, run, known):
            names = _to_read(run, known, focus)
            if not any(job.name in names and job.log in _UNREAD for job in known):
                return _visit(run, known, focus, row if names or not focus else None)
        if (whole := await self._fetch(run)) is None:
            return Visit()
        names = _to_read(whole, whole.jobs, focus)
        if focus and not names and row is None:  # Placing its commit would cost calls for nothing.
            return _visit(run, whole.jobs, focus, None)
        return _visit(run, whole.jobs, focus, await self._record(whole, names))

    async def build(self, ref: RunRef) -> Run | None:
        """Fetch a build that a status names. Its server's errors are left to the caller."""
        if ref not in self._with_jobs:
            fetch = partial(self.project.ctx.systems[ref.system].fetch, self.project.repo, ref)
            self._with_jobs[ref] = await twice(fetch)
        return self._with_jobs[ref]

    async def builds_of(self, sha: str) -> list[Run]:
        """Return the builds that a commit's statuses name and that can be read, oldest first."""
        if sha not in self._builds:
            claimed = []
            with suppress(RefusedError):
                claimed = await twice(partial(claimed_statuses, self.project, sha))
            self._builds[sha] = list(dict.fromkeys(ref for _, ref in claimed if ref))
        for ref in self._builds[sha]:
            try:
                await self.build(ref)
            except (RefusedError, UnavailableError):  # It says nothing, as it would to a server.
                self._with_jobs[ref] = None
        return list(filter(None, (self._with_jobs[ref] for ref in self._builds[sha])))

    async def _fetch(self, run: Run) -> Run | None:
        actions = self.project.ctx.systems[SYSTEM]
        if run.ref not in self._with_jobs and isinstance(actions, Actions):
            try:
                whole = await twice(partial(actions.with_jobs, self.project.repo, run))
            except NotFoundError:  # The run has just been deleted.
                whole = None
            self._with_jobs[run.ref] = whole
        return self._with_jobs[run.ref]

    async def _record(self, run: Run, names: set[str]) -> RunRow | None:
        asked: set[tuple[RunRef, str]] = set()

        def reads(job: Job) -> bool:
            if job.name not in names or (run.ref, job.id) in self._asked:
                return False
            asked.add((run.ref, job.id))
            self.show(f"Reading {job.name} of {run.workflow} on {run.branch}")
            return True

        record = partial(record_and_read, self.project, run, backfilled=True, reads=reads)
        self.has_news = True
        try:
            row = await record(tries=0)
        except UnavailableError:
            row = await record(tries=SHORT_RETRIES)
        self._asked |= asked
        return row


def _is_current(row: RunRow, run: Run, jobs: Sequence[JobAttempt]) -> bool:
    """Say whether a stored run has ended as this one has. Each Jenkins build is one attempt."""
    if not (row.branch or row.pull or row.tested) or Outcome.PENDING in (row.outcome, run.outcome):
        return False
    if any(job.outcome is Outcome.PENDING for job in jobs):
        return False
    if row.attempt > run.attempt:
        return any(job.attempt == run.attempt for job in jobs)
    return (row.attempt, row.outcome) == (run.attempt, run.outcome)


def _to_read(run: Run, jobs: Sequence[AnyJob], focus: Focus | None) -> set[str]:
    """Return the names of the jobs whose logs should be read."""
    if focus is None:
        return {job.name for job in jobs}
    if not (names := focus.pick(jobs)):
        return names
    failed = [job for job in jobs if job.outcome is Outcome.FAILED]
    # A failure that has only moved to another job in a rerun has not flipped.
    first = min((job.attempt for job in failed if job.name in names), default=run.attempt)
    again = {job.name for job in failed if job.attempt > first}
    if run.trigger is Trigger.DISPATCH and not any(job.name in names for job in failed):
        return names | {job.name for job in failed[:1]}  # Only a log says which commit it tested.
    return names | again


def _visit(run: Run, jobs: Sequence[AnyJob], focus: Focus | None, row: RunRow | None) -> Visit:
    families = set(map(family, focus.names if focus else ()))
    listed = frozenset(job.name for job in jobs)
    lacks_them = run.outcome is Outcome.PASSED and families.isdisjoint(map(family, listed))
    return Visit(row=row, listed=listed, lacks_the_jobs=lacks_them)
