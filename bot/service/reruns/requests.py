"""Rerun requests: each is accepted when its run ends, and its requester is told the result.

An attempt has only one rerun intent, which all its requests share with the automatic rerun.
"""

from dataclasses import replace

from bot.ci.protocol import CISystem, Granularity
from bot.history import decisions, outbox, rerun_requests, reruns
from bot.history.tables import RerunRow, RunRow
from bot.history.tables.commands import RerunRequestRow
from bot.models.commands import Rerun, RerunScope
from bot.models.decisions import GIVEN_UP, Choice, Decision
from bot.models.errors import RefusedError
from bot.models.messages import Message, RerunButton, ToThread
from bot.models.runs import Outcome, Run
from bot.models.text import Code, Link, Number, Text, commit
from bot.service.context import Project
from bot.service.digests import digest
from bot.service.ingest.targets import why_outdated
from bot.service.outbox import SendOutbox
from bot.service.pulls import fresh_pull
from bot.service.work import Work
from bot.triage import rerun_requests as rules
from bot.triage.rerun_requests import Selection


def select(command: Rerun, system: CISystem, run: Run) -> Selection:
    return rules.select(
        command,
        run,
        any_jobs=system.granularity is Granularity.ANY_JOBS,
        only_whole=system.granularity is Granularity.WHOLE_RUN,
    )


def describe_run(row: RunRow) -> Text:
    place = Number(row.pull) if row.pull else Code(row.run.branch)
    return (Link(row.run.workflow, row.run.url), " on ", place, " at ", commit(row.sha))


async def accept_requests(project: Project, system: CISystem, row: RunRow) -> None:
    """Turn the requests that waited for this attempt to end into its rerun intent."""
    if row.outcome is Outcome.PENDING:
        return
    async with project.db.read() as session:
        requests = await rerun_requests.of_run(session, row.id)
    for request in requests:
        if not (request.accepted or request.reported) and request.attempt <= row.attempt:
            await _accept(project, system, row, request)


async def report_requests(project: Project, row: RunRow) -> list[Work]:
    """Tell whoever asked that their rerun was refused, or how it ended."""
    async with project.db.read() as session:
        requests = await rerun_requests.of_run(session, row.id)
        if not requests:
            return []
        intents = {each.attempt: each for each in await reruns.intents(session, [row.id])}
    for request in requests:
        if not request.accepted or request.reported:
            continue
        if row.attempt > request.attempt:
            if row.outcome is not Outcome.PENDING:
                await _report(project, row, request, _result(row), shown_in_comment=True)
        elif (intent := intents.get(request.attempt)) and intent.state in GIVEN_UP:
            async with project.db.read() as session:
                decision = await decisions.rerun_decision(session, row, request.attempt)
            await _refuse(project, row, request, decision.reason if decision else ())
    async with project.db.read() as session:
        return [SendOutbox(topic=each) for each in await outbox.unsent_topics(session, _topic(row))]


async def _accept(
    project: Project, system: CISystem, row: RunRow, request: RerunRequestRow
) -> None:
    try:
        pull = await fresh_pull(project, row.pull) if row.pull else None
        run = await system.fetch(project.repo, row.run.ref)
    except RefusedError as error:
        return await _refuse(project, row, request, ("it was refused: ", Code(str(error))))
    if run is None or run.outcome is Outcome.PENDING or run.attempt != row.attempt:
        return await _join_running_rerun(project, row, request)
    if rules.was_served(request.command, run, since=request.attempt):
        async with project.db.write() as session:
            return await rerun_requests.update_request(session, request.key, accepted=True)
    if outdated := await why_outdated(project, row, pull):
        return await _refuse(project, row, request, (outdated,))
    selection = select(request.command, system, run)
    if selection.objection:
        return await _refuse(project, row, request, selection.objection)
    if selection.jobs == () and request.command.scope is RerunScope.GLOB:
        return await _refuse(project, row, request, ("the glob matches none of its jobs",))
    if selection.jobs == ():
        passed = Message(((*describe_run(row), " ended with no failed job, so it was not rerun."),))
        return await _report(project, row, request, passed, shown_in_comment=True)
    run = replace(run, jobs=run.latest_jobs, title=row.run.title)
    login = request.requester.login
    async with project.db.write(lock=project.lock) as session:
        if await reruns.intend_rerun(session, row, run, selection.jobs, asked_by=login):
            decision = Decision(Choice.MADE, (Code(login), " asked for it"))
            await decisions.save_rerun_decision(session, row, run.attempt, decision)
        elif not _covers(await session.get_one(RerunRow, (row.id, run.attempt)), selection):
            return await rerun_requests.update_request(
                session, request.key, attempt=run.attempt + 1
            )
        return await rerun_requests.update_request(
            session, request.key, attempt=run.attempt, accepted=True
        )


async def _join_running_rerun(project: Project, row: RunRow, request: RerunRequestRow) -> None:
    """Let a rerun that just began serve a request for the failed jobs. Other requests wait."""
    if request.command.scope is RerunScope.FAILED:
        async with project.db.write() as session:
            await rerun_requests.update_request(
                session, request.key, attempt=row.attempt, accepted=True
            )


def _covers(intent: RerunRow, selection: Selection) -> bool:
    if intent.jobs is None or selection.jobs is None:
        return intent.jobs is None
    return {job.name for job in selection.jobs} <= {job.name for job in intent.jobs}


def _result(row: RunRow) -> Message:
    subject = ("The rerun of ", *describe_run(row))
    if row.outcome is Outcome.PASSED:
        return Message(((*subject, " passed."),))
    failed = [job for job in row.run.jobs if job.outcome is Outcome.FAILED]
    ending: Text = (" was cancelled.",) if row.outcome is Outcome.CANCELLED else (" failed.",)
    if failed:
        ending = (" failed, in ", *rules.some_names(failed), ".")
    return Message(((*subject, *ending),), RerunButton(row.repo_id, row.id, row.attempt))


async def _refuse(project: Project, row: RunRow, request: RerunRequestRow, reason: Text) -> None:
    await _report(
        project, row, request, Message(((*describe_run(row), " was not rerun: ", *reason, "."),))
    )


async def _report(
    project: Project,
    row: RunRow,
    request: RerunRequestRow,
    news: Message,
    *,
    shown_in_comment: bool = False,
) -> None:
    """Mark a request as reported, and store its reply. Repeated requests share one reply."""
    to = request.requester.news
    in_their_thread = isinstance(to, ToThread) and to.number == row.pull
    # The reply's marker comes from its key, which must not change if the history is lost.
    key = f"rerun:{row.repo_id}:{digest(row.system, row.key, row.attempt, to, news.parts)}"
    async with project.db.write() as session:
        await rerun_requests.update_request(session, request.key, reported=True)
        if not (shown_in_comment and in_their_thread):
            await outbox.add_message(
                session, key, to, news, topic=_topic(row) + key, repo_id=row.repo_id
            )


def _topic(row: RunRow) -> str:
    """Name the outbox topic of a run's replies. Stored messages have this prefix."""
    return f"wish:{row.id}:"
