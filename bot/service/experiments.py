"""Reads the run that a `sanitize` command started, and reports what it found."""

from dataclasses import replace

from bot.ci.job_reader import JobReading
from bot.history import experiments, issues
from bot.history.tables.commands import ExperimentRow
from bot.models.decisions import WriteState
from bot.models.experiments import SanitizerResult, SanitizerRun
from bot.models.facts import LogState
from bot.models.findings import Kind, Reading
from bot.models.messages import Bullets, Message, Part
from bot.models.runs import Outcome, Run, RunRef, Trigger
from bot.render import answers
from bot.service import outbox
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.issues.sync import SyncIssues
from bot.service.reminders import after
from bot.service.retries import late_log_wait, retry_job_briefly
from bot.service.work import QueueName, Work, declare

TITLE = "warpwatch sanitize "
"""The start of the workflow's `run-name`. The request's id follows it."""
TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
MAX_FINDINGS = 3
ISOLATED_BRANCH = "warpwatch-sanitize"
"""The branch that the workflow runs from where it cannot turn the cache off."""

_UNREAD = SanitizerResult(problem="Its log could not be read.")


async def track_run(project: Project, run: Run) -> list[Work]:
    """Match a sanitize run to its request, and have it read once it ends. Ignore any other run."""
    if run.trigger is not Trigger.DISPATCH:  # A pull request could fake the run's file and title.
        return []
    repo = project.repo.id
    async with project.db.write() as session:
        request = run.title.removeprefix(TITLE)
        row = await experiments.experiment_of_run(session, repo, run=run.id, request=request)
        if row is None:
            return []
        row.run, row.url, row.progress = run.id, run.url, WriteState.SENT
    if run.outcome is Outcome.PENDING:
        return []
    return [ReadSanitizeRun(repo=repo, request=row.id, ref=run.ref)]


@declare("read-sanitize-run", key="sanitize:{repo}", queue=QueueName.READS)
class ReadSanitizeRun(Work):
    """Read a sanitizer run that has ended, and report what it found."""

    repo: int
    request: str
    ref: RunRef
    asks: int = 0
    """How often the run's log has been asked for again, since it was reported as unread."""

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        run = await ctx.systems[self.ref.system].fetch(project.repo, self.ref)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None or run is None or run.outcome is Outcome.PENDING:
            return []
        again: list[Work] = []
        if row.attempt < run.attempt or row.result == _UNREAD:
            reads = await self._read(project, run)
            row.attempt, row.result = run.attempt, _result(run, reads)
            if row.result == _UNREAD and (wait := late_log_wait(reads[-1], self.asks)):
                again = [after(wait, replace(self, asks=self.asks + 1, tries=0, waits=0))]
            async with ctx.db.write(lock=project.lock) as session:
                await experiments.update_experiment(
                    session, row.id, attempt=row.attempt, result=row.result
                )
                concerned = await issues.fingerprints_of_test(session, self.repo, row.test)
                if row.issue and (
                    issue := await issues.issue_by_number(session, self.repo, row.issue)
                ):
                    concerned += [bug.fingerprint for bug in await issues.members(session, issue)]
                await issues.flag_changed(session, self.repo, concerned)
        key = f"sanitize:{row.id}:{row.attempt}{':unread' if row.result == _UNREAD else ''}"
        return [
            await outbox.post(ctx, key, row.requester.news, _result_message(row), repo=self.repo),
            SyncIssues(repo=self.repo),
            *([SyncComment(repo=self.repo, pull=row.pull)] if row.pull else []),
            *again,
        ]

    async def _read(self, project: Project, run: Run) -> list[JobReading]:
        """Read the run's jobs up to the first that has no log. A repository may have added some."""
        reads = []
        for job in run.latest_jobs:
            reads.append(read := await project.job_reader(run.ref).read(job))
            if not self.asks:
                retry_job_briefly(read, self.tries)
            if read.log is not LogState.READ:
                break
        return reads


def _result(run: Run, reads: list[JobReading]) -> SanitizerResult:
    if any(read.log is not LogState.READ for read in reads):
        return _UNREAD
    return _conclude(run, [read.reading for read in reads])


def _conclude(run: Run, readings: list[Reading]) -> SanitizerResult:
    """Sum up a run. It is clean only if it passed and every tool's result is in its log."""
    causes = [cause for reading in readings for cause in reading.causes]
    # Once memcheck has named a bad access, the other tools only see the error that it leads to.
    faults = [cause for cause in causes if cause.kind.from_sanitizer] or [
        cause for cause in causes if cause.kind.is_defect or cause.kind is Kind.TEST_FAILURE
    ]
    if faults:
        return SanitizerResult(findings=tuple(faults[:MAX_FINDINGS]))
    if run.outcome is Outcome.CANCELLED:
        return SanitizerResult(problem="The run was cancelled, or ran out of time.")
    if known := [cause for cause in causes if cause.kind is not Kind.UNKNOWN]:
        return SanitizerResult(problem=f"The run failed: {known[0].title}.")
    ran = {tool for reading in readings for tool in reading.tools}
    if not ran and any(ISOLATED_BRANCH in (cause.excerpt or "") for cause in causes):
        return SanitizerResult(problem=f"This server needs the branch {ISOLATED_BRANCH} for it.")
    if not ran:
        return SanitizerResult(
            problem="No tool checked it. Give the test's whole name, with no wildcards, "
            "and see the run's log."
        )
    if missing := [tool for tool in TOOLS if tool not in ran]:
        return SanitizerResult(problem=f"Its log shows no result from {', '.join(missing)}.")
    if run.outcome is not Outcome.PASSED or any(reading.partial for reading in readings):
        return SanitizerResult(problem="A tool did not finish its check; see the run's log.")
    return SanitizerResult()


def _result_message(row: ExperimentRow) -> Message:
    run = SanitizerRun(test=row.test, sha=row.sha, url=row.url, result=row.result)
    parts: list[Part] = [answers.sanitizer_summary(run)]
    if row.result and row.result.findings:
        parts.append(Bullets(tuple(map(answers.located, row.result.findings))))
    return Message(tuple(parts))
