"""Reading the run that a `sanitize` command started, and passing on what it found."""

from dataclasses import dataclass
from http import HTTPStatus

from bot.history import experiments, flakes, issues
from bot.history.tables.commands import ExperimentRow, Progress
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.experiments import SanitizerResult, SanitizerRun
from bot.models.findings import Kind, Reading
from bot.models.messages import Bullets, Message, Part
from bot.models.runs import Outcome, Run, RunRef, Trigger
from bot.reading.errors import ReadError
from bot.render import answers
from bot.service import outbox
from bot.service.context import Context, Project
from bot.service.work import SHORT_RETRIES, QueueName, SyncComment, SyncIssues, Work

TITLE = "warpwatch sanitize "
"""The workflow's `run-name`, before the request's id."""
TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
MAX_FINDINGS = 3


@dataclass(frozen=True, kw_only=True)
class ReadSanitizeRun(Work):
    kind = "read-sanitize-run"
    queue = QueueName.READS
    repo: int
    request: str
    ref: RunRef

    @property
    def key(self) -> str:
        return f"sanitize:{self.repo}"


async def notice(project: Project, run: Run) -> list[Work]:
    """A run of the sanitize workflow. One that we did not start is none of our business."""
    if run.trigger is not Trigger.DISPATCH:  # a pull request can give a run any file and title
        return []
    repo = project.repo.id
    async with project.db.write() as session:
        request = run.title.removeprefix(TITLE)
        row = await experiments.experiment_of_run(session, repo, run=run.id, request=request)
        if row is None:
            return []
        row.run, row.url, row.progress = run.id, run.url, Progress.SENT
    if run.outcome is Outcome.PENDING:
        return []
    return [ReadSanitizeRun(repo=repo, request=row.id, ref=run.ref)]


async def read_sanitize_run(ctx: Context, work: ReadSanitizeRun) -> list[Work]:
    project = await ctx.project(work.repo)
    run = await ctx.systems[work.ref.system].fetch(project.repo, work.ref)
    async with ctx.db.read() as session:
        row = await session.get(ExperimentRow, work.request)
    if row is None or run is None or run.outcome is Outcome.PENDING:
        return []
    if row.attempt < run.attempt:
        row.attempt, row.result = run.attempt, await _result(project, run, tries=work.tries)
        async with ctx.db.write(lock=project.lock) as session:
            await experiments.update_experiment(
                session, row.id, attempt=row.attempt, result=row.result
            )
            concerned = await flakes.fingerprints_of_test(session, work.repo, row.test)
            if row.issue and (issue := await issues.issue_by_number(session, work.repo, row.issue)):
                concerned += [bug.fingerprint for bug in await issues.members(session, issue)]
            await issues.flag_changed(session, work.repo, concerned)
    key = f"sanitize:{row.id}:{row.attempt}"
    return [
        await outbox.post(ctx, key, row.requester.news, _news(row), repo=work.repo),
        SyncIssues(repo=work.repo),
        *([SyncComment(repo=work.repo, pull=row.pull)] if row.pull else []),
    ]


async def _result(project: Project, run: Run, *, tries: int) -> SanitizerResult:
    """A copy of the workflow may have been split into several jobs."""
    system = project.ctx.systems[run.ref.system]
    readings = []
    try:
        for job in run.latest_jobs:
            chunks = system.log(project.repo, run.ref, job)
            readings.append(
                await project.ctx.readers.read(
                    chunks,
                    signatures=project.config.signatures,
                    failed=job.outcome is not Outcome.PASSED,
                )
            )
    except (RefusedError, UnavailableError, ReadError) as error:
        not_there_yet = isinstance(error, NotFoundError) and error.status != HTTPStatus.GONE
        if (not_there_yet or isinstance(error, UnavailableError)) and tries < SHORT_RETRIES:
            raise UnavailableError("The sanitizer run's log is not there yet") from None
        return SanitizerResult(problem="Its log could not be read.")
    return _judge(run, readings)


def _judge(run: Run, readings: list[Reading]) -> SanitizerResult:
    """Clean only if the run passed and its log shows that every tool checked the test."""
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


def _news(row: ExperimentRow) -> Message:
    run = SanitizerRun(test=row.test, sha=row.sha, url=row.url, result=row.result)
    parts: list[Part] = [answers.sanitizer_summary(run)]
    if row.result and row.result.findings:
        parts.append(Bullets(tuple(map(answers.located, row.result.findings))))
    return Message(tuple(parts))
