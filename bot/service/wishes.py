"""Reruns that people have asked for: granted when their run has ended, and followed to its end.

A wish shares its attempt's one intent with the automatic rerun and with other wishes.
"""

from dataclasses import replace

from bot.ci.protocol import CISystem, Granularity
from bot.history import commands as history
from bot.history import decisions
from bot.history.tables import RerunRow, RunRow
from bot.history.tables.commands import WishRow
from bot.models.commands import Rerun, RerunScope
from bot.models.decisions import Choice, Decision, IntentState
from bot.models.errors import RefusedError
from bot.models.messages import Message, RerunButton, ToThread
from bot.models.runs import Outcome, Run
from bot.models.text import Code, Link, Number, Text, commit
from bot.service.context import Project
from bot.service.placing import why_outdated
from bot.service.posts import SendPosts, digest
from bot.service.pulls import fresh_pull
from bot.service.work import Work
from bot.triage import asked_reruns
from bot.triage.asked_reruns import Selection

_NOT_MADE = (IntentState.DROPPED, IntentState.DOUBTFUL)


def select(command: Rerun, system: CISystem, run: Run) -> Selection:
    return asked_reruns.select(
        command,
        run,
        any_jobs=system.granularity is Granularity.ANY_JOBS,
        only_whole=system.granularity is Granularity.WHOLE_RUN,
    )


def named(row: RunRow) -> Text:
    place = Number(row.pull) if row.pull else Code(row.run.branch)
    return (Link(row.run.workflow, row.run.url), " on ", place, " at ", commit(row.sha))


async def grant_wishes(project: Project, system: CISystem, row: RunRow) -> None:
    """Turn those that waited for this attempt's end into its intent."""
    if row.outcome is Outcome.PENDING:
        return
    async with project.db.read() as session:
        wishes = await history.wishes(session, row.id)
    for wish in wishes:
        if not (wish.granted or wish.settled) and wish.attempt <= row.attempt:
            await _grant(project, system, row, wish)


async def report_wishes(project: Project, row: RunRow) -> list[Work]:
    """Tell whoever asked that their rerun was refused, or how it ended."""
    async with project.db.read() as session:
        wishes = await history.wishes(session, row.id)
        if not wishes:
            return []
        intents = {each.attempt: each for each in await decisions.intents(session, [row.id])}
    for wish in wishes:
        if not wish.granted or wish.settled:
            continue
        if row.attempt > wish.attempt:
            if row.outcome is not Outcome.PENDING:
                await _settle(project, row, wish, _result(row), shown_in_report=True)
        elif (intent := intents.get(wish.attempt)) and intent.state in _NOT_MADE:
            async with project.db.read() as session:
                decision = await decisions.rerun_decision(session, row, wish.attempt)
            await _refuse(project, row, wish, decision.reason if decision else ())
    async with project.db.read() as session:
        return [SendPosts(topic=each) for each in await history.unsent_topics(session, _topic(row))]


async def _grant(project: Project, system: CISystem, row: RunRow, wish: WishRow) -> None:
    try:
        pull = await fresh_pull(project, row.pull) if row.pull else None
        run = await system.fetch(project.repo, row.run.ref)
    except RefusedError as error:
        return await _refuse(project, row, wish, ("it was refused: ", Code(str(error))))
    if run is None or run.outcome is Outcome.PENDING or run.attempt != row.attempt:
        return await _follow_anothers(project, row, wish)
    if outdated := why_outdated(row, pull):
        return await _refuse(project, row, wish, (outdated,))
    selection = select(wish.command, system, run)
    if selection.objection:
        return await _refuse(project, row, wish, selection.objection)
    if selection.jobs == () and wish.command.scope is RerunScope.GLOB:
        return await _refuse(project, row, wish, ("the glob matches none of its jobs",))
    if selection.jobs == ():
        passed = Message(((*named(row), " ended with no failed job, so it was not rerun."),))
        return await _settle(project, row, wish, passed, shown_in_report=True)
    run = replace(run, jobs=run.latest_jobs, title=row.run.title)
    login = wish.asker.login
    async with project.db.write(lock=project.lock) as session:
        if await decisions.intend_rerun(session, row, run, selection.jobs, asked_by=login):
            decision = Decision(Choice.MADE, (Code(login), " asked for it"))
            await decisions.save_rerun_decision(session, row, run.attempt, decision)
        elif not _covers(await session.get_one(RerunRow, (row.id, run.attempt)), selection):
            return await history.update_wish(session, wish.key, attempt=run.attempt + 1)
        return await history.update_wish(session, wish.key, attempt=run.attempt, granted=True)


async def _follow_anothers(project: Project, row: RunRow, wish: WishRow) -> None:
    """It has just been rerun. That serves a wish for the failed jobs; any other waits on."""
    if wish.command.scope is RerunScope.FAILED:
        async with project.db.write() as session:
            await history.update_wish(session, wish.key, attempt=row.attempt, granted=True)


def _covers(intent: RerunRow, selection: Selection) -> bool:
    if intent.jobs is None or selection.jobs is None:
        return intent.jobs is None
    return {job.name for job in selection.jobs} <= {job.name for job in intent.jobs}


def _result(row: RunRow) -> Message:
    subject = ("The rerun of ", *named(row))
    if row.outcome is Outcome.PASSED:
        return Message(((*subject, " passed."),))
    failed = [job for job in row.run.jobs if job.outcome is Outcome.FAILED]
    ending: Text = (" was cancelled.",) if row.outcome is Outcome.CANCELLED else (" failed.",)
    if failed:
        ending = (" failed, in ", *asked_reruns.some_names(failed), ".")
    return Message(((*subject, *ending),), RerunButton(row.repo_id, row.id, row.attempt))


async def _refuse(project: Project, row: RunRow, wish: WishRow, reason: Text) -> None:
    await _settle(project, row, wish, Message(((*named(row), " was not rerun: ", *reason, "."),)))


async def _settle(
    project: Project, row: RunRow, wish: WishRow, news: Message, *, shown_in_report: bool = False
) -> None:
    """One person hears one piece of news once, however often they asked."""
    to = wish.asker.news
    in_their_thread = isinstance(to, ToThread) and to.number == row.pull
    key = f"{_topic(row)}{row.attempt}:{digest(to, news)}"
    async with project.db.write() as session:
        await history.update_wish(session, wish.key, settled=True)
        if not (shown_in_report and in_their_thread):
            await history.add_post(session, key, to, news, topic=key, repo_id=row.repo_id)


def _topic(row: RunRow) -> str:
    return f"wish:{row.id}:"
