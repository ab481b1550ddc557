"""Sends a rerun exactly once, storing each step of its intent first."""

from bot.ci.protocol import CISystem, Granularity
from bot.history import decisions, reruns
from bot.history.tables import RerunRow, RunRow
from bot.models.decisions import OBSERVED, Choice, Decision, IntentState
from bot.models.errors import RefusedError, ThrottledError
from bot.models.text import Code, Text
from bot.service.context import Project
from bot.service.ingest.targets import why_outdated
from bot.service.pulls import fresh_pull
from bot.triage.holds import why_no_rerun

NEWER_RUN = "its branch has a newer run, which a rerun could cancel"


async def send_rerun(project: Project, system: CISystem, run: RunRow, intent: RerunRow) -> None:
    async def move(state: IntentState, reason: Text = ()) -> None:
        async with project.db.write() as session:
            await reruns.set_intent_state(session, run.id, intent.attempt, state)
            if reason:
                decision = Decision(Choice.WITHHELD, reason)
                await decisions.save_rerun_decision(session, run, intent.attempt, decision)

    in_doubt = intent.state is IntentState.SENDING
    try:
        # If jobs are rerun one by one, an earlier try may have sent only some, so send the rest.
        job_by_job = system.granularity is Granularity.ANY_JOBS and intent.jobs is not None
        if not job_by_job and await system.was_rerun(project.repo, intent.run):
            if in_doubt:
                return await move(IntentState.SENT)
            return await move(IntentState.DROPPED, ("it has been rerun already",))
        if in_doubt and not system.can_resend:
            doubt = "the request may not have arrived, and a second could start a second build"
            return await move(IntentState.DOUBTFUL, (doubt,))
        if reason := await _last_objection(project, system, run, intent):
            return await move(IntentState.DROPPED, reason)
        await move(IntentState.SENDING)
        try:
            await system.rerun(project.repo, intent.run, intent.jobs)
        except ThrottledError:
            await move(IntentState.INTENDED)
            raise
    except RefusedError as error:
        return await move(IntentState.DROPPED, ("it was refused: ", Code(str(error))))
    return await move(IntentState.SENT)


async def _last_objection(
    project: Project, system: CISystem, run: RunRow, intent: RerunRow
) -> Text:
    """Return any reason not to rerun after all. Events may lag, so GitHub and the CI are asked."""
    if not project.writes_enabled:
        return project.observing if intent.asked_by else OBSERVED
    if intent.asked_by is not None:
        return ()
    if run.observed:
        return OBSERVED
    pull = await fresh_pull(project, run.pull) if run.pull else None
    if outdated := await why_outdated(project, run, pull):
        return (outdated,)
    if held := why_no_rerun(pull, project.config):
        return held
    return (NEWER_RUN,) if await system.has_newer(project.repo, intent.run) else ()
