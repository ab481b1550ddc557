"""`explain` and `flaky`, which only read."""

from collections.abc import Sequence

from bot.history import flakes, issues, job_attempts, runs
from bot.history.flakes import Offender, TestFailure
from bot.history.tables import PullRow
from bot.models.commands import Explain, Flaky
from bot.models.findings import Finding
from bot.models.messages import Bullets, Part
from bot.models.repos import Pull
from bot.models.runs import RunRef
from bot.models.text import Code, Link, Number, Piece, Text, counted, listed, times
from bot.models.verdicts import Judgement
from bot.render import comment, naming
from bot.render.answers import located
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.comment.sync import SyncComment
from bot.service.comment.view import build_comment
from bot.service.context import Project
from bot.service.issues.sync import SyncIssues
from bot.service.pulls import remember
from bot.service.verdicts.assess import judge_causes
from bot.triage.comment import jobs_by_cause
from bot.triage.job_status import job_statuses
from bot.triage.verdicts import FLAKY_WINDOW

MAX_LINES = 10
_LATELY = f"in the last {FLAKY_WINDOW.days} days"


async def explain(given: CommandContext, command: Explain) -> CommandResult:
    if given.pull:
        return await _explain_pull(given.project, given.pull)
    if given.run:
        return await _explain_run(given.project, given.run)
    repo = given.project.repo.id
    if not (bugs := await given.tracked_bugs()):
        raise DeclinedError("This issue tracks no failure. Ask on a pull request instead.")
    async with given.project.db.write() as session:
        await issues.flag_changed(session, repo, [bug.fingerprint for bug in bugs])
    lines = tuple((*located(bug.finding), " ", Code(bug.fingerprint)) for bug in bugs[:MAX_LINES])
    receipt: list[Part] = [("The issue's evidence is being refreshed. It tracks:",), Bullets(lines)]
    return CommandResult(receipt=receipt, work=[SyncIssues(repo=repo)])


async def flaky(given: CommandContext, command: Flaky) -> CommandResult:
    project = given.project
    repo, since = project.repo.id, await project.now() - FLAKY_WINDOW
    async with project.db.read() as session:
        if command.test is None:
            offenders = await flakes.worst(session, repo, since=since, most=MAX_LINES)
            found = "The failures that most often passed on a retry"
            lead: Text = (
                f"{found if offenders else 'No failure has passed on a retry'} {_LATELY}.",
            )
        else:
            names = await flakes.tests_like(session, repo, command.test, since=since, most=6)
            if len(names) > 1 and names[0].lower() != command.test.lower():
                several = listed(map(Code, names), last=" or ")
                return CommandResult(
                    says=[("Several tests match. Name one, such as ", *several, ".")]
                )
            test = names[0] if names else command.test
            offenders = (await flakes.of_test(session, repo, test, since=since))[:MAX_LINES]
            failures = await flakes.failures(session, repo, test, since=since)
            lead = _history(test, failures, has_findings=bool(offenders))
        trackers = await issues.trackers(session, [each.bug for each in offenders])
    numbers = {key: row.number for key, row in trackers.items()}
    lines = tuple(_offence(each, numbers.get(each.bug.fingerprint)) for each in offenders)
    return CommandResult(says=[lead, Bullets(lines)] if lines else [lead])


async def _explain_pull(project: Project, pull: Pull) -> CommandResult:
    await remember(project, pull)
    async with project.db.write() as session:
        row = await session.get_one(PullRow, (project.repo.id, pull.number))
        row.explain_sha = pull.head_sha
        # So that the report is written again, even if someone has edited or deleted it.
        row.comment_digest = None if row.comment_id else row.comment_digest
    report = await build_comment(project, pull, explain=True)
    lead = (Number(pull.number), ": ", *comment.headline(report), " ", *comment.summary(report))
    verdicts = _verdicts([(entry.finding, entry.judgement) for entry in report.entries])
    return CommandResult(
        receipt=[lead, *verdicts], work=[SyncComment(repo=project.repo.id, pull=pull.number)]
    )


async def _explain_run(project: Project, ref: RunRef) -> CommandResult:
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, ref.system, ref.locator)
        if row is None or row.branch is None:
            raise DeclinedError("That is not a known run of a pull request or a tracked branch.")
        jobs = await job_attempts.of_runs(session, [row.id], with_tests=True)
    keys = list(jobs_by_cause(job_statuses(jobs, project.config)))
    judged = await judge_causes(project, keys, commit=jobs, pull=None, own_flips={})
    lead = (Link(row.run.workflow, row.run.url), f" shows {counted(len(keys), 'cause')}.")
    verdicts = _verdicts([(judged[key].facts.finding, judged[key].judgement) for key in keys])
    return CommandResult(says=[lead, *verdicts])


def _verdicts(causes: Sequence[tuple[Finding, Judgement]]) -> list[Part]:
    lines: list[Text] = [
        (
            *(f"{comment.verdict_label(finding, judgement.verdict)}: ", *located(finding)),
            *(" (", Code(finding.fingerprint), "). ", *judgement.evidence),
        )
        for finding, judgement in causes[:MAX_LINES]
    ]
    if len(causes) > MAX_LINES:
        lines.append((f"And {counted(len(causes) - MAX_LINES, 'more cause')}.",))
    return [Bullets(tuple(lines))] if lines else []


def _history(test: str, failures: Sequence[TestFailure], *, has_findings: bool) -> Text:
    own = [each for each in failures if not each.victim]
    victims = len(failures) - len(own)
    aside = f" It failed {times(victims)} only because of an earlier test." if victims else ""
    if not own:
        findings = ", but it shows these findings" if has_findings else ""
        return (Code(test), f" has no failure of its own on record {_LATELY}{findings}.{aside}")
    pulls = len({each.pull for each in own} - {None})
    places: list[Piece] = [
        *map(Code, sorted({each.branch for each in own if each.branch})),
        *([counted(pulls, "pull request")] if pulls else []),
    ]
    return (
        *(Code(test), f" failed {times(len(own))} {_LATELY}, on ", *listed(places)),
        *(", most recently on ", Link(str(own[0].at.date()), own[0].url), f".{aside}"),
    )


def _offence(offender: Offender, issue: int | None) -> Text:
    bug = offender.bug
    flips = (
        f"passed on a retry {times(offender.flips)}"
        if offender.flips
        else "never passed on a retry"
    )
    return (
        *(*naming.name(bug.finding), " (", Code(bug.fingerprint), ")"),
        f": seen {times(offender.failures)}, {flips}",
        *((", tracked in ", Number(issue)) if issue else ()),
        ".",
    )
