"""`rerun`: stores a request on each run that it means, for `DecideRerun` to carry out."""

from collections.abc import Sequence
from datetime import UTC, datetime

from bot.history import clock, rerun_requests, runs
from bot.history.tables.commands import RerunRequestRow
from bot.models.commands import Medium, Rerun
from bot.models.messages import Message, Part, ToThread
from bot.models.runs import Outcome, Run
from bot.models.text import Code, Text
from bot.render import naming
from bot.service import outbox
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.commands.rerun_runs import FetchedRun, attempt_meant, runs_meant
from bot.service.context import Project
from bot.service.digests import digest
from bot.service.ingest.targets import why_outdated
from bot.service.privacy.posts import withheld_from_posts
from bot.service.reruns import requests
from bot.service.reruns.decide import DecideRerun
from bot.service.reruns.send import NEWER_RUN
from bot.service.verdicts.assess import assess_run
from bot.service.work import Work
from bot.triage import rerun_requests as rules
from bot.triage.experiments.runs import is_experiment
from bot.triage.job_status import job_statuses
from bot.triage.privacy.views import for_the_public


async def rerun(given: CommandContext, command: Rerun) -> CommandResult:
    found, work = await runs_meant(given, command)
    says: list[Part] = []
    receipt: list[Part] = []
    for each in found:
        try:
            if outlook := await _request_rerun(given, command, each):
                receipt.append((*requests.describe_run(each.row), *outlook))
                work.append(DecideRerun(repo=each.row.repo_id, run=each.row.id))
                work += await _warn(given, command, each)
        except DeclinedError as error:
            says.append((*requests.describe_run(each.row), " was not rerun: ", *error.reason, "."))
    if not (receipt or says):
        says.append(_why_nothing(command, found))
    return CommandResult(says=says, receipt=receipt, work=work, obeyed=bool(receipt))


async def _request_rerun(given: CommandContext, command: Rerun, found: FetchedRun) -> Text:
    """Store a rerun request and say what will happen. Return () if the command matches no job."""
    project, row, run = given.project, found.row, found.run
    key = f"{given.key}:{row.id}"
    running = run.outcome is Outcome.PENDING
    async with project.db.read() as session:
        earlier = await rerun_requests.of_run(session, row.id)
        superseded = given.pull is None and await runs.has_newer(session, row)
    if any(request.key == key for request in earlier):
        return (" will be rerun.",)
    if given.was_answered and (run.is_rerun or run.created_at > given.at):
        return ()
    joined = _repeated_attempt(given, command, run, earlier)
    meant = attempt_meant(given, run)
    if joined is None and meant is None:
        await _require_rerunnable(given, found, superseded=superseded)
        if not _matches_a_job(project, command, run):
            return ()
    async with project.db.write() as session:
        session.add(
            RerunRequestRow(
                key=key,
                run_id=row.id,
                attempt=joined or meant or run.attempt,
                accepted=joined is not None,
                at=datetime.now(UTC),
                command=command,
                requester=given.requester,
            )
        )
    if joined is not None:
        return (" is being rerun already.",)
    return (" is still going, and will be rerun when it ends." if running else " will be rerun.",)


def _repeated_attempt(
    given: CommandContext, command: Rerun, run: Run, earlier: Sequence[RerunRequestRow]
) -> int | None:
    """If the command repeats a rerun that is running, return the attempt that was rerun."""
    if run.outcome is not Outcome.PENDING:
        return None
    if given.button and given.button.attempt < run.attempt:
        return given.button.attempt
    if any(job.attempt == run.attempt and job.outcome is Outcome.FAILED for job in run.jobs):
        return None
    same = (
        request.attempt
        for request in earlier
        if request.accepted and not request.reported and request.attempt < run.attempt
        if (request.command.scope, request.command.glob) == (command.scope, command.glob)
    )
    return max(same, default=None)


async def _require_rerunnable(
    given: CommandContext, found: FetchedRun, *, superseded: bool
) -> None:
    """Raise `DeclinedError`, with the reason, if this command may not rerun the run."""
    run = found.run
    if is_experiment(run, given.project.config):
        raise DeclinedError("it is an experiment, which only its own command starts")
    if outdated := await why_outdated(given.project, found.row, given.pull):
        raise DeclinedError(outdated)
    if given.button and given.button.attempt < run.attempt:
        raise DeclinedError("it has been rerun since that message")
    if superseded and (given.button or given.issue):  # The requester may mean the newer run.
        raise DeclinedError(NEWER_RUN)
    by_comment = given.pull is not None and given.medium is Medium.GITHUB
    if given.in_doubt and by_comment and given.at < run.created_at <= clock.horizon():
        raise DeclinedError("it began after you asked")
    limit = given.project.ctx.systems[run.ref.system].reruns_for
    if given.at - run.created_at > limit:
        raise DeclinedError(f"it is over {limit.days} days old, which is too old to rerun")


def _matches_a_job(project: Project, command: Rerun, run: Run) -> bool:
    if run.outcome is Outcome.PENDING:
        return command.glob is None or not run.jobs or bool(rules.matching(command, run))
    selection = requests.select(command, project.ctx.systems[run.ref.system], run)
    if selection.objection:
        raise DeclinedError(*selection.objection)
    return selection.jobs != ()


def _why_nothing(command: Rerun, found: Sequence[FetchedRun]) -> Text:
    if command.glob is None:
        return ("Nothing was rerun: no job has failed. ", Code("rerun all"), " reruns them all.")
    jobs = [job for each in found for job in each.run.latest_jobs]
    jobs.sort(key=lambda job: job.outcome is not Outcome.FAILED)
    known = (" The jobs are ", *rules.some_names(jobs), ".") if jobs else ()
    return ("Nothing was rerun: no job matches ", Code(command.glob), ".", *known)


async def _warn(given: CommandContext, command: Rerun, found: FetchedRun) -> list[Work]:
    """Warn that a steady defect will probably fail again, once for each thread or Slack user."""
    project, row = given.project, found.row
    assessed = await assess_run(project, row)
    meant = {job.name for job in rules.matching(command, found.run)}
    failed = [
        each.job for each in job_statuses(assessed.jobs_of(row), project.config) if each.failed
    ]
    for cause in dict.fromkeys(key for job in failed if job.name in meant for key in job.causes):
        assessment = assessed.assessments[cause]
        finding, verdict = assessment.finding, assessment.judgement.verdict
        if rules.will_fail_again(finding, verdict, ever_flipped=assessed.bugs[cause].ever_flipped):
            to = given.requester.news
            audience = to.number if isinstance(to, ToThread) else (to.channel, row.pull)
            key = f"steady:{row.repo_id}:{digest(audience, finding.fingerprint)}"
            if isinstance(to, ToThread):
                finding = for_the_public(finding, await withheld_from_posts(project))
            warning = (
                "Rerunning as asked, but it will probably fail again: nothing shows that the ",
                *naming.in_sentence(finding),
                " comes and goes.",
            )
            return [await outbox.post(project.ctx, key, to, Message((warning,)), repo=row.repo_id)]
    return []
