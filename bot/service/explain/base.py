"""Records the base's results around the base commit, nearest first, until they decide.

History that skips runs could make an old failure look like the nearest result. So a result counts
here only once every run between it and the base commit has been looked at.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.search import Filter
from bot.history.branches import RUNS
from bot.history.tables import RunRow
from bot.history.verdict_bases import RUNS_AFTER
from bot.models.facts import BranchResult, JobAttempt
from bot.models.runs import Outcome, Run, Trigger
from bot.models.verdict_facts import BaseHistory, BaseMatch, VerdictFacts
from bot.models.verdicts import Judgement, Verdict
from bot.service.commits import NotComparedError, landed_at, record_tip
from bot.service.explain.inquiry import Inquiry
from bot.service.explain.recorder import Focus
from bot.service.explain.timeline import Point, Timelines, may_have_failed
from bot.service.verdicts.base_commits import base_sha_of

MAX_SILENT_STOPS = 6  # A job that says nothing this often is not run on each push.
MAX_OTHER_WORKFLOWS = 8  # Looking into one costs a call, and the likeliest come first.

Cause = tuple[VerdictFacts, BaseHistory]


@dataclass
class BaseWalk:
    """The search of the base for one run of the head."""

    inquiry: Inquiry
    timelines: Timelines
    run: RunRow
    point: Point
    focus: Focus
    seen: set[int] = field(default_factory=set)
    """The stored runs that have been reached without skipping a nearer one of their workflow."""

    @classmethod
    async def begin(
        cls, timelines: Timelines, run: RunRow, jobs: Sequence[JobAttempt]
    ) -> "BaseWalk | None":
        """Begin the search, or return None if none of the run's causes is about the code."""
        inquiry, branch = timelines.inquiry, timelines.inquiry.pull.base
        failed = [j for j in jobs if any(c.kind.is_about_the_code for c in j.causes.values())]
        if not failed:
            return None
        sha = None
        with suppress(NotComparedError):
            sha = await base_sha_of(inquiry.project, inquiry.pull, run, jobs)
        is_exact = sha is None or any(job.summary.merge for job in jobs)
        point = Point(branch=branch, sha=sha, at=run.created_at, is_exact=is_exact)
        return cls(inquiry, timelines, run, point, Focus.on(failed))

    async def place_the_base_commit(self) -> None:
        """Store the base commit at the time that it landed, before the assessor guesses one."""
        project, point = self.inquiry.project, self.point
        if point.sha is None:  # No log names it, so the assessor takes the tip when the run began.
            runs = await self.timelines.runs(None, point)
            tips = [run for run in runs if run.created_at <= point.at]
        elif self.run.system == SYSTEM:
            runs = await self.timelines.runs(self.run.run.workflow_file, point)
            tips = [run for run in reversed(runs) if run.sha == point.sha]
        else:
            runs = tips = []
        if tip := next((run for run in tips if run.trigger is Trigger.BRANCH), None):
            await record_tip(project, point.branch, tip.sha, at=tip.created_at)
        elif point.sha:
            near = await self.timelines.moment_of(point, runs)
            with suppress(NotComparedError):
                await landed_at(project, point.branch, point.sha, near=min(near, point.at))

    async def find_results(self) -> None:
        """Find the nearest results in the run's own workflow, or else in those that stand in."""
        await self._walk(self.run.run, _any, limit=MAX_SILENT_STOPS)
        if await self._has_results():
            return
        async for other in self._other_workflows():
            wider = replace(self.focus, any_family=True)
            visits = await self.timelines.visit(other, other, wider)
            if any(visit.row for visit in visits) and await self._speaks(other):
                await self._walk(other, _any, limit=MAX_SILENT_STOPS)
                if await self._has_results():
                    return

    async def confirm(self) -> None:
        """Close the gaps around each result that excuses a cause."""
        if not await self._causes(blames_the_base):
            return
        await self._walk(self.run.run, blames_the_base)
        walked = {self.run.workflow}
        while others := await self._sources(blames_the_base, besides=walked):
            walked.add(others[0].workflow)
            await self._walk(others[0].run, blames_the_base)

    async def find_the_latest(self, where: Callable[[Judgement], bool]) -> None:
        """Record the base's latest result, which says whether to wait for a fix or to update."""
        for source in await self._sources(where):
            stops = await self.timelines.latest(source.run, self.point)
            for stop in islice(stops, MAX_SILENT_STOPS):
                focus = self._focus(await self._causes(where))
                visits = await self.timelines.visit(stop, source.run, focus)
                rows = [visit.row for visit in visits if visit.row]
                if rows and all(_is_latest(each, rows) for each in await self._causes(where)):
                    break

    async def _walk(
        self, like: Run, where: Callable[[Judgement], bool], *, limit: int | None = None
    ) -> None:
        """Visit a workflow's runs on each side of the base commit, until the causes are decided."""
        sides = await self.timelines.sides(like, self.point)
        listed: set[str] = set()
        for stops, is_before in ((sides.before, True), (sides.after, False)):
            left = RUNS if is_before else RUNS_AFTER  # The assessor looks no further either.
            for index, stop in enumerate(islice(stops, limit)):
                causes = await self._causes(where)
                exact = sides.in_commit_order
                is_decided = all(self._is_decided(each, is_before, exact=exact) for each in causes)
                if is_decided and not (index < MAX_SILENT_STOPS and _was_skipped(causes, listed)):
                    break
                visits = await self.timelines.visit(stop, like, self._focus(causes))
                listed.update(*(visit.listed for visit in visits))
                self.seen.update(visit.row.id for visit in visits if visit.row)
                left -= any(visit.row and visit.row.branch for visit in visits)
                if not left:
                    break
                if any(visit.lacks_the_jobs for visit in visits) and not any(
                    each.job.workflow == like.workflow_key for each in _results(causes)
                ):
                    break

    def _is_decided(self, cause: Cause, is_before: bool, *, exact: bool) -> bool:
        """Say whether one side of the base commit has enough results to judge a cause."""
        facts, base = cause
        nearest = [base.at_commit] if base.at_commit else [*base.before[-1:], *base.after[:1]]
        comes_and_goes = facts.flips or facts.isolated_failures or _has_flipped(facts)
        # A failure that comes and goes counts only in two results in a row.
        in_doubt = comes_and_goes or not (exact or base.at_commit)
        depth = 2 if in_doubt and any(each.present for each in nearest) else 1
        if base.at_commit and not is_before and depth == 1:
            return base.at_commit.job.run in self.seen
        results = base.before[::-1] if is_before else base.after
        return sum(each.job.run in self.seen for each in results) >= depth

    def _focus(self, causes: Sequence[Cause]) -> Focus:
        """Add the jobs of other families that stand in for ours."""
        unlike = [each for each in causes if each[1].match is BaseMatch.FINGERPRINT]
        names = self.focus.names | {each.job.name for each in _results(unlike)}
        return replace(self.focus, names=names)

    async def _causes(self, where: Callable[[Judgement], bool]) -> list[Cause]:
        return [
            (facts, base)
            for facts in await self.inquiry.causes(where)
            for base in facts.bases
            if base.hits[-1].run == self.run.id and base.commit.landed_at
        ]

    async def _has_results(self) -> bool:
        """Say whether each cause's job has a result. A test that the change adds has none."""
        return all(
            base.match is not BaseMatch.FINGERPRINT
            and any(each.job.run in self.seen for each in (*base.before, *base.after))
            for _, base in await self._causes(_any)
        )

    async def _speaks(self, other: Run) -> bool:
        """Say whether another workflow has given any result for the causes."""
        results = _results(await self._causes(_any))
        return any(each.job.workflow == other.workflow_key for each in results)

    async def _sources(
        self, where: Callable[[Judgement], bool], *, besides: Iterable[str] = ()
    ) -> list[RunRow]:
        """Return a run of each workflow that the base's results come from."""
        by_workflow = {r.job.workflow: r.job.run for r in _results(await self._causes(where))}
        async with self.inquiry.project.db.read() as session:
            wanted = sorted(by_workflow.keys() - set(besides))
            return [await session.get_one(RunRow, by_workflow[each]) for each in wanted]

    async def _other_workflows(self) -> AsyncIterator[Run]:
        """Yield each other workflow's nearest run. Among many runs, a nightly must be asked for."""
        tried, branch = {self.run.workflow}, self.point.branch
        is_crowded = not (await self.inquiry.page(Filter(branch=branch))).is_whole
        for event in ("schedule", "workflow_dispatch", None) if is_crowded else (None,):
            runs = await self.timelines.runs(None, self.point, event)
            for run in _likeliest((r for r in runs if r.workflow_key not in tried), self.point):
                if len(tried) > MAX_OTHER_WORKFLOWS and run.workflow_key not in tried:
                    return
                tried.add(run.workflow_key)
                yield run


def _likeliest(runs: Iterable[Run], point: Point) -> list[Run]:
    """Take one of each workflow's two runs beside a point, and the failed one if there is one."""
    ended = [run for run in runs if run.outcome is Outcome.PASSED or may_have_failed(run)]
    ended.sort(key=lambda run: (run.sha != point.sha, abs(run.created_at - point.at)))
    nearest = {(run.workflow_key, run.created_at > point.at): run for run in reversed(ended)}
    chosen = sorted(nearest.values(), key=lambda run: (may_have_failed(run), run.created_at))
    return sorted(
        {run.workflow_key: run for run in chosen}.values(),
        key=lambda run: (not may_have_failed(run), run.workflow),
    )


def _is_latest(cause: Cause, rows: Sequence[RunRow]) -> bool:
    """Say whether these runs have shown the failure, or that it is gone."""
    facts, base = cause
    if base.still_fails:
        return any(each.run == row.id for each in facts.elsewhere for row in rows)
    return any(row.outcome is not Outcome.PENDING for row in rows)


def _was_skipped(causes: Iterable[Cause], listed: set[str]) -> bool:
    """Say whether another job stands in for one that the base has, and that has yet to run."""
    stood_in = (base for _, base in causes if base.match is not BaseMatch.JOB)
    return any(hit.name in listed for base in stood_in for hit in base.hits)


def _results(causes: Iterable[Cause]) -> Iterator[BranchResult]:
    return (each for _, base in causes for each in (*base.before, *base.after))


def _has_flipped(facts: VerdictFacts) -> bool:
    return any(each.flip_url for seen in facts.same_symptom.values() for each in seen)


def _any(_judgement: Judgement) -> bool:
    return True


def blames_the_base(judgement: Judgement) -> bool:
    return judgement.verdict is Verdict.BROKEN_BASE
