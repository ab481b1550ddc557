"""What the steps of learning about one pull request share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot.ci.actions.search import Filter, Listed, RunSearch
from bot.github.budget import CallBudget
from bot.models.repos import Pull
from bot.models.runs import Outcome, Run
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Judgement
from bot.service.context import Project
from bot.service.explain.recorder import Recorder
from bot.service.retries import twice
from bot.service.verdicts.assess import AssessedCommit, assess_pull
from bot.triage.flakes import FLAKY_WINDOW

MAX_CALLS = 40  # At this many, a workflow's token can explain 25 pull requests an hour.
USUAL_HEAD_CALLS = 25  # This reads five failed jobs with their annotations and reports.
# The search stops this many calls early: to check an excuse that it found, or else to find a file.
CALLS_KEPT_BACK = 7


@dataclass
class Inquiry:
    project: Project
    pull: Pull
    budget: CallBudget
    recorder: Recorder
    search: RunSearch
    limit: int = MAX_CALLS
    _assessed: AssessedCommit | None = None

    @classmethod
    def begin(
        cls, project: Project, pull: Pull, budget: CallBudget, show: Callable[[str], None]
    ) -> "Inquiry":
        return cls(project, pull, budget, Recorder(project, show), RunSearch(project.github))

    def allow_for_the_head(self) -> None:
        """Raise the limit for a larger head, by its extra calls and as many for the base."""
        self.limit = MAX_CALLS + 2 * max(0, self.budget.spent - USUAL_HEAD_CALLS)

    def while_calls_last(self) -> AbstractContextManager[None]:
        """Leave the block once the calls are used up. What it seeks must be safe to do without."""
        return self.budget.up_to(self.limit - CALLS_KEPT_BACK)

    async def assessed(self) -> AssessedCommit:
        """Return the head's verdicts by all that has been recorded so far."""
        if self._assessed is None or self.recorder.has_news:
            self._assessed = await assess_pull(self.project, self.pull)
            self.recorder.has_news = False
        return self._assessed

    async def causes(self, where: Callable[[Judgement], bool]) -> list[VerdictFacts]:
        commit = await self.assessed()
        judged = ((each, commit.assessments[each.finding.fingerprint]) for each in commit.facts)
        return [facts for facts, assessment in judged if where(assessment.judgement)]

    async def page(self, wanted: Filter, number: int = 1) -> Listed:
        return await twice(partial(self.search.page, wanted, number))

    async def around(self, wanted: Filter, at: datetime) -> list[Run]:
        listed = await twice(partial(self.search.around, wanted, at, since=at - FLAKY_WINDOW))
        return list(filter(self.may_count, listed))

    def may_count(self, run: Run) -> bool:
        return self.project.watches(run) and run.outcome is not Outcome.SKIPPED
