"""Decides where a comment offers `verify`, and an issue `bisect`."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues
from bot.models.experiments import Experiment, ExperimentKind
from bot.models.findings import Finding
from bot.models.issues import RegressionRange
from bot.models.repos import IssueState, Pull, PullState
from bot.service.commits import NotComparedError, compare
from bot.service.context import Project

MAX_OFFERS = 3


async def issues_to_verify(
    session: AsyncSession, project: Project, pull: Pull, tried: Sequence[Experiment] = ()
) -> tuple[int, ...]:
    """Return our open issues that a pull request says it fixes, until `verify` has been tried."""
    if project.config.experiments.workflow is None or pull.state is not PullState.OPEN:
        return ()
    verified = {
        each.fingerprint
        for each in tried
        if each.kind is ExperimentKind.VERIFY and not (each.result and each.result.problem)
    }
    numbers = []
    for number in pull.fixes:
        issue = await issues.issue_by_number(session, project.repo.id, number)
        if issue and issue.state is IssueState.OPEN:
            bugs = await issues.members(session, issue)
            if bugs and bugs[0].kind.is_from_a_run and bugs[0].fingerprint not in verified:
                numbers.append(number)
    return tuple(numbers[:MAX_OFFERS])


async def can_bisect(project: Project, finding: Finding, began: RegressionRange | None) -> bool:
    """Say whether a bug's range has several commits. If GitHub will not count them, it may."""
    if project.config.experiments.workflow is None or not finding.kind.is_from_a_run:
        return False
    good, bad = (began.last_good, began.first_bad.sha) if began else (None, None)
    if good is None or bad is None or good == bad:
        return False
    with suppress(NotComparedError):
        return (await compare(project, good, bad)).total_commits > 1
    return True
