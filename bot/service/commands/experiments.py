"""`sanitize`, `reproduce`, `bisect` and `verify`: reserve the minutes, and start the workflow."""

from datetime import UTC, datetime
from urllib.parse import quote

from bot.config import CONFIG_PATH
from bot.history import clock, experiments
from bot.history.tables import FingerprintRow
from bot.history.tables.commands import ExperimentRow
from bot.models.commands import ExperimentCommand, Sanitize, Verify
from bot.models.decisions import WriteState
from bot.models.experiments import ExperimentKind
from bot.models.findings import GPU_TOOLS
from bot.models.text import Code, Link, Number, counted
from bot.render import experiments as wording
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.commands.experiment_commits import commits_to_test
from bot.service.commands.subjects import bugs_meant, primary_bug
from bot.service.comment.sync import SyncComment
from bot.service.digests import digest
from bot.service.experiments.start import start_run
from bot.triage.experiments import budget
from bot.triage.experiments.runs import workflow_for
from bot.triage.privacy.views import for_the_public


async def experiment(given: CommandContext, command: ExperimentCommand) -> CommandResult:
    project, kind = given.project, ExperimentKind(command.name)
    async with project.db.read() as session:
        row = await session.get(ExperimentRow, digest(given.key))
    workflow = (row and row.workflow) or workflow_for(kind, project.config)
    if workflow is None:
        raise DeclinedError(
            "This repository has no workflow for experiments. Copy Warpwatch's ",
            *(Code("deploy/warpwatch-experiments.yml"), " into ", Code(".github/workflows/")),
            *(", and name it in ", Code("experiments.workflow"), " of ", Code(CONFIG_PATH), "."),
        )
    row = row or await _reserve(given, await _plan(given, command, workflow))
    work = [] if row.progress is WriteState.SENT else await start_run(given, row, workflow)
    if row.pull:
        work.append(SyncComment(repo=row.repo_id, pull=row.pull))
    receipt = wording.started(experiments.as_experiment(row, project.repo))
    return CommandResult(receipt=[receipt], work=work)


async def _plan(given: CommandContext, command: ExperimentCommand, workflow: str) -> ExperimentRow:
    """Choose an experiment's bug, test and commits, and return its row, which is not yet stored."""
    project, kind, tool = given.project, ExperimentKind(command.name), None
    if isinstance(command, Sanitize):
        test = command.test
        bug = next((bug for bug in await given.tracked_bugs() if bug.finding.test == test), None)
    else:
        bug = await _bug(given, command)
        # The run's log shows its inputs, so a name that only a private log has is left out.
        public = for_the_public(bug.finding, project.ctx.unpublished)
        is_its_test = public.test == bug.finding.test and not bug.finding.test_is_incidental
        test = (bug.finding.test or "") if is_its_test else ""
        tool = bug.finding.tool if bug.finding.tool in GPU_TOOLS else None
    commits = await commits_to_test(given, kind, bug)
    return ExperimentRow(
        id=digest(given.key),
        repo_id=project.repo.id,
        at=datetime.now(UTC),
        asked_at=clock.trusted(given.at),
        kind=kind,
        workflow=workflow,
        test=test,
        fingerprint=bug.fingerprint if bug else None,
        tool=tool,
        sha=commits.sha,
        before_sha=commits.before,
        pull=given.pull.number if given.pull else None,
        fork=given.pull is not None and given.pull.fork,
        issue=given.issue,
        requester=given.requester,
        progress=WriteState.DUE,
        url=f"{project.repo.url}/actions/workflows/{quote(workflow)}",
    )


async def _reserve(given: CommandContext, row: ExperimentRow) -> ExperimentRow:
    """Store the intent with its minutes. The lock keeps two commands from taking the same ones."""
    project, per_day = given.project, given.project.config.experiments.minutes_per_day
    async with project.db.write(lock=project.lock) as session:
        for other in await experiments.unfinished(session, row.repo_id):
            if _subject(other) == _subject(row):
                raise DeclinedError("That experiment is ", Link("already running", other.url), ".")
        since = clock.trusted(given.at) - budget.DAY
        spent = await experiments.minutes_spent(session, row.repo_id, since=since)
        row.minutes = budget.minutes_for(row.kind, per_day=per_day, spent=spent)
        if not row.minutes:
            raise DeclinedError(
                *("Nothing was started: the budget, ", Code("experiments.minutes_per_day")),
                f", is {counted(per_day, 'minute')}, and the last 24 hours have used or reserved "
                f"{spent:,}. An experiment needs at least {budget.MIN_MINUTES}.",
            )
        session.add(row)
    return row


def _subject(row: ExperimentRow) -> tuple[object, ...]:
    """Return what makes two experiments the same. A bug's latest commit moves with each run."""
    if row.kind is ExperimentKind.SANITIZE:
        return row.kind, row.test, row.sha
    return row.kind, row.fingerprint, row.pull and row.sha


async def _bug(given: CommandContext, command: ExperimentCommand) -> FingerprintRow:
    if isinstance(command, Verify) and command.issue:
        async with given.project.db.read() as session:
            bugs = await primary_bug(session, given, command.issue)
        if not bugs:
            raise DeclinedError(Number(command.issue), " is no issue that tracks a failure.")
    else:
        named = None if isinstance(command, Sanitize) else command.fingerprint
        bugs = await bugs_meant(given, named, is_a_fix=isinstance(command, Verify))
    if not bugs[0].kind.is_from_a_run:
        raise DeclinedError(
            Code(bugs[0].fingerprint), " is no known failure of a running test, so nothing was run."
        )
    return bugs[0]
