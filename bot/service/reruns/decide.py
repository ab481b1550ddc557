"""Decides whether to rerun a failed run, and has the rerun sent exactly once."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bot.ci.protocol import CISystem, Granularity
from bot.history import decisions, issues, machines, pulls, reruns, runs
from bot.history.tables import RerunRow, RunRow
from bot.models.decisions import OBSERVED, Choice, Decision, IntentState
from bot.models.repos import IssueState
from bot.models.runs import Job, Outcome
from bot.service.alerts import alert_work
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.ingest.targets import why_outdated
from bot.service.pulls import fresh_pull
from bot.service.reruns.requests import accept_requests, report_requests
from bot.service.reruns.send import NEWER_RUN, send_rerun
from bot.service.restore.hold import wait_for_catch_up
from bot.service.verdicts.assess import assess_run
from bot.service.work import Work, declare
from bot.triage.checks.reruns import only_job_in_the_way
from bot.triage.holds import RERUN_HOLDS, why_no_rerun
from bot.triage.job_status import has_ended, job_statuses
from bot.triage.reruns import FailedCause, RerunFacts, advise, decide_rerun, probed_causes

# A rerun waits at most this long for a pool or an issue. By then, people have moved on.
RERUN_WITHIN = timedelta(days=2)


@declare("consider-rerun", key="rerun:{run}")
class DecideRerun(Work):
    """Decide whether to rerun a run's latest attempt, and send any rerun that is intended."""

    repo: int
    run: int
    again: bool = False
    """A verdict may have changed, so a rerun that was withheld is considered once more."""

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        await wait_for_catch_up(project, run=self.run)
        return await self.decide(project)

    async def decide(self, project: Project) -> list[Work]:
        ctx = project.ctx
        async with ctx.db.write() as session:
            run = await session.get(RunRow, self.run)
            if run is None or run.run.ref.system not in ctx.systems:
                return []
            await decisions.stop_waiting(session, run)
        system = ctx.systems[run.run.ref.system]
        await accept_requests(project, system, run)  # People's requests come first.
        async with ctx.db.read() as session:
            decision = await decisions.rerun_decision(session, run, run.attempt)
            intended = await session.get(RerunRow, (run.id, run.attempt))
        is_open = (
            not decision or decision.choice is Choice.WAITING or decision.reason in RERUN_HOLDS
        )
        if is_open or (self.again and not intended):
            await _decide(project, system, run)
        async with ctx.db.read() as session:
            intents = await reruns.intents(session, [run.id])
        for intent in intents:
            if intent.state in (IntentState.INTENDED, IntentState.SENDING):
                await send_rerun(project, system, run, intent)
        return [
            *([SyncComment(repo=self.repo, pull=run.pull)] if run.pull else []),
            *await report_requests(project, run),
            *alert_work(project, run),
        ]


async def reconsider_after_change(project: Project, pull: int) -> list[Work]:
    """Decide again on a pull request's waiting and held reruns, which its change may have ended."""
    async with project.db.read() as session:
        undecided = await decisions.open_reruns_of_pull(session, project.repo.id, pull)
    return [DecideRerun(repo=project.repo.id, run=run) for run in undecided]


async def _decide(project: Project, system: CISystem, run: RunRow) -> None:
    await _confirm_hold(project, run)
    facts = await _gather_facts(project, system, run)
    if facts is None:
        return
    async with project.db.write(lock=project.lock) as session:
        facts = replace(
            facts,
            reruns_of_commit=await reruns.reruns_of_commit(session, run),
            reruns_today=await reruns.reruns_today(session, run),
        )
        decision = decide_rerun(facts, project.config)
        advice, reason = advise(facts, project.config)
        observed = run.observed or not project.writes_enabled
        if observed:
            decision = _as_observed(decision)
        if decision.choice is Choice.MADE:
            jobs = _jobs_to_rerun(project, system, run, only=facts.only_job)
            probed = [cause.assessment.finding.fingerprint for cause in probed_causes(facts)]
            if not await reruns.intend_rerun(session, run, run.run, jobs, probes=probed):
                return  # A person has already requested this attempt's rerun.
            if run.branch:
                await issues.update_bugs(session, run.repo_id, probed, probed=True)
        await decisions.save_rerun_decision(session, run, run.attempt, decision)
        await reruns.save_advice(session, run, advice, reason, observed=observed)


def _as_observed(decision: Decision) -> Decision:
    """Withhold a rerun for good, in words that stay true once the mode is `active`."""
    if decision.choice is Choice.MADE:
        return Decision(
            Choice.WITHHELD, (*OBSERVED, "; otherwise it would rerun: ", *decision.reason)
        )
    if decision.choice is Choice.WAITING or decision.reason in RERUN_HOLDS:
        return Decision(Choice.WITHHELD, OBSERVED)
    return decision


async def _confirm_hold(project: Project, run: RunRow) -> None:
    """Ask GitHub about a draft or a label that we know of, since a later event may be lost."""
    async with project.db.read() as session:
        pull = await pulls.get_pull(session, run.repo_id, run.pull) if run.pull else None
    if pull and why_no_rerun(pull, project.config):
        await fresh_pull(project, pull.number)


async def _gather_facts(project: Project, system: CISystem, run: RunRow) -> RerunFacts | None:
    """Gather the facts for a rerun, or None unless the run has ended, is read, and has failed."""
    repo, commit = project.repo, await assess_run(project, run)
    own = commit.jobs_of(run)
    current = job_statuses(own, project.config)
    if not has_ended(run.outcome, own) or not any(each.failed for each in current):
        return None
    only = None
    if project.config.check.enabled and system.granularity is Granularity.ONE_OR_FAILED:
        only = only_job_in_the_way(current, commit.assessments if run.pull else {}, project.config)
    failed = [only] if only else [each.job for each in current if each.fails_the_run]
    outdated = await why_outdated(project, run, commit.pull)
    async with project.db.read() as session:
        sick_pool = await machines.sick_pool(session, repo.installation, failed)
        if not outdated and await runs.has_newer(session, run):
            outdated = NEWER_RUN
        if (await runs.latest_activity(session, repo.id) or run.at) - run.at > RERUN_WITHIN:
            outdated = outdated or f"it ended over {RERUN_WITHIN.days} days ago"
    causes = tuple(
        FailedCause(
            assessment=commit.assessments[key],
            jobs=tuple(job for job in failed if key in job.causes),
            has_open_issue=key in commit.issues and commit.issues[key].state is IssueState.OPEN,
            probed=commit.bugs[key].probed,
        )
        for key in dict.fromkeys(key for job in failed for key in job.causes)
    )
    # A timeout also lists a run as cancelled, but reading that job recorded it as failed.
    listed = sum(job.outcome is Outcome.CANCELLED for job in run.run.jobs)
    recorded = sum(job.outcome is Outcome.CANCELLED and job.attempt == run.attempt for job in own)
    attempts = {job.attempt for job in own if job.outcome is not Outcome.SKIPPED}
    return RerunFacts(
        causes=causes,
        on_pull=run.pull is not None,
        first=not run.run.is_rerun and len(attempts) == 1,
        cancelled=run.outcome is Outcome.CANCELLED and (recorded > 0 or listed == 0),
        outdated=outdated,
        held=why_no_rerun(commit.pull, project.config),
        sick_pool=sick_pool,
        only_job=only.name if only else None,
    )


def _jobs_to_rerun(
    project: Project, system: CISystem, run: RunRow, *, only: str | None
) -> Sequence[Job] | None:
    """Choose the jobs whose failures are rerun: where the CI allows, only those that must pass."""
    if system.granularity is Granularity.WHOLE_RUN:
        return None
    if system.granularity is Granularity.ONE_OR_FAILED:
        return [job for job in run.run.jobs if only in (None, job.name)]
    config = project.config
    return [job for job in run.run.jobs if config.requires(job.name) and not job.soft_failed]
