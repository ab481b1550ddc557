"""Reads the run that a `sanitize` command started, and reports what it found."""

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
from bot.service.retries import LATE_LOG_RETRIES, retry_briefly
from bot.service.work import QueueName, Work, declare

TITLE = "warpwatch sanitize "
"""The start of the workflow's `run-name`. The request's id follows it."""
TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
MAX_FINDINGS = 3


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

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        run = await ctx.systems[self.ref.system].fetch(project.repo, self.ref)
        async with ctx.db.read() as session:
            row = await session.get(ExperimentRow, self.request)
        if row is None or run is None or run.outcome is Outcome.PENDING:
            return []
        if row.attempt < run.attempt:
            row.attempt, row.result = run.attempt, await _result(project, run, tries=self.tries)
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
        key = f"sanitize:{row.id}:{row.attempt}"
        return [
            await outbox.post(ctx, key, row.requester.news, _result_message(row), repo=self.repo),
            SyncIssues(repo=self.repo),
            *([SyncComment(repo=self.repo, pull=row.pull)] if row.pull else []),
        ]


async def _result(project: Project, run: Run, *, tries: int) -> SanitizerResult:
    """Read every job of the run, since a repository may have split the workflow into several."""
    readings = []
    for job in run.latest_jobs:
        read = await project.job_reader(run.ref).read(job, wait_for_log=tries < LATE_LOG_RETRIES)
        retry_briefly(read.error, tries)
        if read.log is not LogState.READ:
            return SanitizerResult(problem="Its log could not be read.")
        readings.append(read.reading)
    return _conclude(run, readings)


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
