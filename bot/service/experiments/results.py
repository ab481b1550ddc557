"""Reads the run that an experiment started, and reports what it found."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from functools import partial

from bot.ci.job_reader import Chunks, JobReading
from bot.github.code import Ancestry
from bot.history import experiments, issues
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.errors import NotFoundError
from bot.models.experiments import ExperimentKind, ExperimentResult
from bot.models.facts import LogState
from bot.models.runs import Outcome, Run, RunRef, Trigger
from bot.render import experiments as wording
from bot.service import outbox
from bot.service.comment.sync import SyncComment
from bot.service.commits import COMPARE_SECONDS
from bot.service.context import Context, Project
from bot.service.issues.sync import SyncIssues
from bot.service.optional import optional
from bot.service.reminders import after
from bot.service.retries import late_log_wait, retry_job_briefly
from bot.service.work import QueueName, Work, declare
from bot.triage.experiments import results, sanitizers
from bot.triage.experiments.budget import had_a_runner, minutes_taken
from bot.triage.experiments.runs import is_experiment, is_of_workflow, request_of, workflow_for

UNREAD = ExperimentResult(problem="Its log could not be read.")
DELETED = ExperimentResult(problem="Its run was deleted.")


async def track_run(project: Project, run: Run) -> list[Work]:
    """Match an experiment's run to its request, and have it read once it ends. Ignore any other."""
    if run.trigger is not Trigger.DISPATCH or not is_experiment(run, project.config):
        return []
    repo = project.repo.id
    async with project.db.write() as session:
        row = await experiments.experiment_of_run(
            session, repo, run=run.id, request=request_of(run)
        )
        if row is None:
            return []
        workflow = row.workflow or workflow_for(row.kind, project.config)
        if row.run is None and not is_of_workflow(run, workflow):  # Any workflow can take a title.
            return []
        row.run, row.url, row.progress = run.id, run.url, WriteState.SENT
    if run.outcome is Outcome.PENDING:
        return []
    return [ReadExperiment(repo=repo, request=row.id, ref=run.ref)]


@declare("read-sanitize-run", key="sanitize:{repo}", queue=QueueName.READS)
class ReadExperiment(Work):
    """Read an experiment's run that has ended, and report what it found."""

    repo: int
    request: str
    ref: RunRef
    asks: int = 0
    """How often the run's log has been asked for again, since it was reported as unread."""

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None:
            return []
        try:
            run = await ctx.systems[self.ref.system].fetch(project.repo, self.ref)
        except NotFoundError:
            row.result = row.result or DELETED
            return await report(project, row)
        if run is None or run.outcome is Outcome.PENDING:
            return []
        again: list[Work] = []
        if row.attempt < run.attempt or row.result == UNREAD:
            line = results.ResultLine(row.id)
            reads = await self._read(project, run, line)
            row.attempt, row.minutes = run.attempt, minutes_taken(run.jobs)
            row.result = await _checked(project, row, _result(row, run, reads, line))
            if row.result == UNREAD and (wait := late_log_wait(reads[-1], self.asks)):
                again = [after(wait, replace(self.with_fresh_tries(), asks=self.asks + 1))]
        return [*await report(project, row), *again]

    async def _read(self, project: Project, run: Run, line: results.ResultLine) -> list[JobReading]:
        """Read the run's jobs up to the first that has no log. A repository may have added some."""
        reads = []
        for job in filter(had_a_runner, run.latest_jobs):
            read = await project.job_reader(run.ref).read(job, watch=partial(_watched, line))
            reads.append(read)
            if not self.asks:
                retry_job_briefly(read, self.tries)
            if read.log is not LogState.READ:
                break
        return reads


async def report(project: Project, row: ExperimentRow) -> list[Work]:
    """Store a row's result and its minutes, and return the work that tells people."""
    repo = project.repo.id
    async with project.db.write(lock=project.lock) as session:
        await experiments.update_experiment(
            session, row.id, attempt=row.attempt, result=row.result, minutes=row.minutes
        )
        concerned = [row.fingerprint] if row.fingerprint else []
        if row.kind is ExperimentKind.SANITIZE:
            concerned += await issues.fingerprints_of_test(session, repo, row.test)
        if row.issue and (issue := await issues.issue_by_number(session, repo, row.issue)):
            concerned += [bug.fingerprint for bug in await issues.members(session, issue)]
        await issues.flag_changed(session, repo, [] if row.fork else concerned)
    key = f"{row.kind}:{row.id}:{row.attempt}{':unread' if row.result == UNREAD else ''}"
    message = wording.message(experiments.as_experiment(row, project.repo))
    return [
        await outbox.post(project.ctx, key, row.requester.news, message, repo=repo),
        SyncIssues(repo=repo),
        *([SyncComment(repo=repo, pull=row.pull)] if row.pull else []),
    ]


async def _watched(line: results.ResultLine, chunks: Chunks) -> Chunks:
    try:
        async for chunk in chunks:
            line.feed(chunk)
            yield chunk
    finally:
        if isinstance(chunks, AsyncGenerator):
            await chunks.aclose()


def _result(
    row: ExperimentRow, run: Run, reads: Sequence[JobReading], line: results.ResultLine
) -> ExperimentResult:
    if not reads:
        was_cancelled = run.outcome is Outcome.CANCELLED
        how = "was cancelled before a runner took it" if was_cancelled else "never started"
        return ExperimentResult(problem=f"The run {how}. Its page says why.")
    readings = [read.reading for read in reads]
    causes = [cause for reading in readings for cause in reading.causes]
    if any(read.log is not LogState.READ for read in reads):
        lost = [cause for cause in causes if cause.kind.is_machine]
        return ExperimentResult(problem=results.why_stopped(run, lost)) if lost else UNREAD
    if row.kind is ExperimentKind.SANITIZE:
        return sanitizers.conclude(run, readings)
    return results.conclude(row.kind, row.fingerprint, line, results.why_stopped(run, causes))


async def _checked(
    project: Project, row: ExperimentRow, result: ExperimentResult
) -> ExperimentResult:
    """Refuse a culprit that GitHub knows not to lie between the good commit and the bad one."""
    if result.culprit is None or row.before_sha is None:
        return result

    async def is_between(good: str, culprit: str) -> bool:
        compare, within = project.github.code.compare, (Ancestry.AHEAD, Ancestry.IDENTICAL)
        try:
            in_bad, in_good = await compare(culprit, row.sha), await compare(culprit, good)
        except NotFoundError:
            return False
        return in_bad.status in within and in_good.status not in within

    check = partial(is_between, row.before_sha, result.culprit)
    between = await optional(project, "culprit", row.id, check, seconds=2 * COMPARE_SECONDS)
    return results.NOT_OURS if between is False else result
