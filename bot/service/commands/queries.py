"""`explain` and `flaky`: the commands that answer questions."""

from collections.abc import Sequence

from bot.history import issues, runs
from bot.history.health import failed_tests, failures
from bot.history.health.failed_tests import TestFailure
from bot.history.health.failures import Failure, Show
from bot.history.health.scope import scope_of
from bot.history.tables import PullRow
from bot.history.tables.daily_counts import Measure
from bot.models.commands import Explain, Flaky, Medium
from bot.models.comment import CommentEntry
from bot.models.messages import Bullets, Part
from bot.models.repos import Pull
from bot.models.runs import RunRef
from bot.models.text import Code, Link, Number, Piece, Text, counted, listed, times
from bot.models.verdicts import Assessment
from bot.render import comment, naming
from bot.render.naming import located
from bot.service.commands.context import CommandContext, CommandResult, DeclinedError
from bot.service.comment.sync import SyncComment
from bot.service.comment.view import whole_comment
from bot.service.context import Project
from bot.service.issues.sync import SyncIssues
from bot.service.privacy.posts import withheld_from_posts
from bot.service.pulls import store_pull
from bot.service.verdicts.assess import assess_run
from bot.triage import holds
from bot.triage.comment import jobs_by_cause
from bot.triage.flakes import FLAKY_WINDOW
from bot.triage.job_status import job_statuses
from bot.triage.privacy.views import for_the_public

MAX_LINES = 10
_WORST_FLAKES = "The flaky failures that most often passed on a retry"
_NO_FLAKES = "No failure has passed on a retry often enough to count as flaky"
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
        await issues.refresh(session, bugs[0].issue_id)
    lines = tuple((*located(bug.finding), " ", Code(bug.fingerprint)) for bug in bugs[:MAX_LINES])
    receipt: list[Part] = [("The issue's evidence is being refreshed. It tracks:",), Bullets(lines)]
    return CommandResult(receipt=receipt, work=[SyncIssues(repo=repo)])


async def flaky(given: CommandContext, command: Flaky) -> CommandResult:
    """List the repository's worst flakes, or give the history of one test."""
    project, in_slack = given.project, given.medium is Medium.SLACK
    withheld = frozenset() if in_slack else await withheld_from_posts(project)
    async with project.db.read() as session:
        scope = await scope_of(session, project.repo, days=FLAKY_WINDOW.days, withheld=withheld)
        if command.test is None:
            found = await failures.worst(scope, Show.FLAKY, limit=MAX_LINES, by=Measure.FLIPS)
            lead: Text = (f"{_WORST_FLAKES if found else _NO_FLAKES} {_LATELY}.",)
        else:
            names = await failed_tests.names_like(scope, command.test, limit=6)
            if len(names) > 1 and names[0].lower() != command.test.lower():
                several = listed(map(Code, names), last=" or ")
                return CommandResult(
                    says=[("Several tests match. Name one, such as ", *several, ".")]
                )
            test = names[0] if names else command.test
            found = (await failures.of_test(scope, test))[:MAX_LINES]
            history = await failed_tests.failures(scope, test)
            lead = _history(test, history, has_findings=bool(found))
    found = for_the_public(found, withheld)
    return CommandResult(says=[lead, Bullets(tuple(map(_line, found)))] if found else [lead])


async def _explain_pull(project: Project, pull: Pull) -> CommandResult:
    await store_pull(project, pull)
    if holds.is_ignored(pull, project.config):
        raise DeclinedError("No comment is written while ", *holds.IGNORED, ".")
    async with project.db.write() as session:
        row = await session.get_one(PullRow, (project.repo.id, pull.number))
        row.explain_sha = pull.head_sha
        # Clear the digest, so that the comment is rewritten even if it was edited or deleted.
        row.comment_digest = None if row.comment_id else row.comment_digest
    view = await whole_comment(project, pull, explain=True)
    lead = (Number(pull.number), ": ", *comment.headline(view), " ", *comment.summary(view))
    verdicts = _verdicts(view.entries)
    return CommandResult(
        receipt=[lead, *verdicts], work=[SyncComment(repo=project.repo.id, pull=pull.number)]
    )


async def _explain_run(project: Project, ref: RunRef) -> CommandResult:
    async with project.db.read() as session:
        row = await runs.find_run(session, project.repo.id, ref.system, ref.locator)
    if row is None or row.branch is None:
        raise DeclinedError("That is not a known run of a pull request or a tracked branch.")
    commit = await assess_run(project, row)
    keys = jobs_by_cause(job_statuses(commit.jobs_of(row), project.config))
    lead = (Link(row.run.workflow, row.run.url), f" shows {counted(len(keys), 'cause')}.")
    verdicts = _verdicts([commit.assessments[key] for key in keys])
    return CommandResult(says=[lead, *verdicts])


def _verdicts(causes: Sequence[Assessment | CommentEntry]) -> list[Part]:
    lines: list[Text] = [
        (
            *(
                f"{comment.verdict_label(each.finding, each.judgement.verdict)}: ",
                *located(each.finding),
            ),
            *(" (", Code(each.finding.fingerprint), "). ", *each.judgement.evidence),
        )
        for each in causes[:MAX_LINES]
    ]
    if len(causes) > MAX_LINES:
        lines.append((f"And {counted(len(causes) - MAX_LINES, 'more cause')}.",))
    return [Bullets(tuple(lines))] if lines else []


def _history(test: str, history: Sequence[TestFailure], *, has_findings: bool) -> Text:
    own = [each for each in history if not each.victim]
    victims = len(history) - len(own)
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


def _line(failure: Failure) -> Text:
    flips = failure.flips
    passes = f"passed on a retry {times(flips)}" if flips else "never passed on a retry"
    return (
        *(*naming.name(failure.finding), " (", Code(failure.fingerprint), ")"),
        f": seen {times(failure.sightings)}, {passes}",
        *((", tracked in ", Number(failure.issue.number)) if failure.issue else ()),
        ".",
    )
