"""Alerts once when a runner or pool falls sick, and releases waiting reruns when it recovers."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from sqlalchemy.ext.asyncio import AsyncSession

from bot.github.issues import IssuesDisabledError
from bot.history import decisions, job_attempts, observed, privacy, runs
from bot.history import machines as history
from bot.history.outbox import add_message
from bot.history.tables import OutageRow, RunRow
from bot.models.machines import Machines, RunnerJob
from bot.models.messages import Message, ToChannel
from bot.models.repos import IssueState
from bot.render import alerts, markers
from bot.render import machines as wording
from bot.service import outbox
from bot.service.alerts import channel_of
from bot.service.context import Context, Project, UninstalledError
from bot.service.digests import digest
from bot.service.privacy.posts import withheld_from_posts
from bot.service.reruns.decide import DecideRerun
from bot.service.work import Work, declare
from bot.service.write_once import open_issue_once
from bot.triage.machines import is_sick, onset

MAX_FAULTS_SHOWN = 5


@declare("check-machines", key="machines:{installation}")
class CheckMachines(Work):
    """See whether the runners and pools of a run have fallen sick, or recovered."""

    installation: int
    run: int

    async def handle(self, ctx: Context) -> list[Work]:
        async with ctx.db.read() as session:
            known = {row.machines: row for row in await history.outages(session, self.installation)}
            waiting = await decisions.waiting_runs(session, self.installation)
            sick = await self._sick_machines(session, known, waiting)
            latest_runs = {streak[0].run for streak in sick.values()}
            from_observe_mode = await observed.among(session, latest_runs)
            superseded = await _superseded(session, waiting, by=self.run)
        # The first runs that an outage hit were refused a rerun too early, so decide them again.
        new_pools = [each for each in sick if each.scope == "pool" and each not in known]
        hit_runs = {(fault.repo, fault.run) for pool in new_pools for fault in sick[pool]}
        if hit_runs:
            async with ctx.db.write() as session:
                await decisions.reopen_withheld(session, [run for _, run in hit_runs])
        for machines in sorted({*sick, *known}, key=lambda each: each.key):
            row = known.get(machines)
            if machines not in sick:
                await _end_outage(ctx, known[machines])
            elif sick[machines][0].run in from_observe_mode:
                continue  # It is alerted on if it fails again after the switch to `active`.
            elif row is not None or not _is_in_a_sick_pool(machines, sick):
                row = row or await _save_outage(ctx, self.installation, machines, sick[machines])
                with suppress(UninstalledError):
                    await _alert(ctx, row)
        released = {
            (run.repo_id, run.id)
            for run in waiting
            if run.id in superseded or _pools_of(run).isdisjoint(sick)
        }
        return [DecideRerun(repo=repo, run=run) for repo, run in sorted(released | hit_runs)]

    async def _sick_machines(
        self, session: AsyncSession, known: Iterable[Machines], waiting: Sequence[RunRow]
    ) -> dict[Machines, list[RunnerJob]]:
        """Check the machines that failed this run, that were sick, or that a rerun waits for."""
        suspects = {*known, *(pool for run in waiting for pool in _pools_of(run))}
        for job in await job_attempts.of_runs(session, [self.run]):
            if any(cause.kind.is_machine for cause in job.causes.values()):
                suspects.update(history.machines_of(job))
        streaks = {
            each: await history.current_faults(session, self.installation, each)
            for each in suspects
        }
        return {each: streak for each, streak in streaks.items() if is_sick(streak)}


def _pools_of(run: RunRow) -> set[Machines]:
    """Return the pools of a run's failed and cancelled jobs."""
    return {Machines("pool", job.pool) for job in run.run.jobs if job.pool}


async def _superseded(session: AsyncSession, waiting: Sequence[RunRow], *, by: int) -> set[int]:
    """Return the waiting runs on the same branch or pull request that a newer run has overtaken."""
    if not waiting or (new := await session.get(RunRow, by)) is None:
        return set()
    place = (new.repo_id, new.branch, new.pull)
    alike = [run for run in waiting if (run.repo_id, run.branch, run.pull) == place]
    return {run.id for run in alike if await runs.has_newer(session, run)}


def _is_in_a_sick_pool(machines: Machines, sick: dict[Machines, list[RunnerJob]]) -> bool:
    """Say whether this is a runner in a sick pool, so that the pool's alert covers it."""
    pools = [streak for each, streak in sick.items() if each.scope == "pool"]
    return machines.scope == "runner" and any(sick[machines][0] in streak for streak in pools)


async def _save_outage(
    ctx: Context, installation: int, machines: Machines, faults: list[RunnerJob]
) -> OutageRow:
    row = new_outage(installation, machines, faults)
    async with ctx.db.write() as session:
        session.add(row)
    return row


def new_outage(installation: int, machines: Machines, streak: list[RunnerJob]) -> OutageRow:
    """An outage is known by its onset, so a lost history finds its issue and its alert again."""
    faults = onset(streak)
    # Show only one repository's jobs, since the others' may be private.
    shown = [fault for fault in faults if fault.repo == faults[0].repo][:MAX_FAULTS_SHOWN]
    return OutageRow(
        installation=installation, key=machines.key, machines=machines, faults=tuple(shown)
    )


async def _alert(ctx: Context, row: OutageRow) -> None:
    project = await ctx.project(row.faults[0].repo)
    if row.alerted or not project.writes_enabled:
        return
    message = alerts.sick(project.repo, row.machines, row.faults)
    if not await _tell_channel(project, row, "sick", message):
        if not project.config.issues.enabled:
            return
        with suppress(IssuesDisabledError):
            issue = await open_issue_once(project, *await outage_issue(project, row))
            row.issue = issue.number
    row.alerted = True
    async with ctx.db.write() as session:
        await session.merge(row)


async def outage_issue(project: Project, row: OutageRow) -> tuple[str, str, str]:
    """Return the marker, title and body of an outage's issue."""
    repo, withheld = project.repo.id, await withheld_from_posts(project)
    async with project.db.read() as session:
        named = await privacy.may_name(session, repo, row.installation, row.machines, withheld)
    shown = row.machines if named else Machines(row.machines.scope, "")
    marker = markers.outage(row.machines, since=row.faults[0].at)
    return marker, wording.title(shown), wording.body(shown, row.faults, marker)


async def _tell_channel(project: Project, row: OutageRow, event: str, message: Message) -> bool:
    """Post to the Slack channel. Return False if there is none, or it refuses our messages."""
    if (channel := channel_of(project)) is None:
        return False
    topic = f"sick:{digest(row.installation, row.key, row.faults[0].at.timestamp())}"
    async with project.db.write() as session:
        to, repo = ToChannel(channel=channel), project.repo.id
        await add_message(session, f"{topic}:{event}", to, message, topic=topic, repo_id=repo)
    return await outbox.send_topic(project.ctx, topic)


async def _end_outage(ctx: Context, row: OutageRow) -> None:
    with suppress(UninstalledError):
        project = await ctx.project(row.faults[0].repo)
        if row.issue is not None and project.writes_enabled:
            issue = await project.github.issues.get(row.issue)
            if issue.state is IssueState.OPEN:
                await project.github.issues.close(row.issue)
        elif row.alerted:
            await _tell_channel(project, row, "recovered", alerts.recovered(row.machines))
    async with ctx.db.write() as session:
        await history.end_outage(session, row)
