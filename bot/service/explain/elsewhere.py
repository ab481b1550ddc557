"""Looks for a cause in other runs: where it flipped, or where it failed for other authors."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.search import Filter
from bot.history.tables import RunRow
from bot.models.runs import Outcome, Run, Trigger
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Judgement, Verdict
from bot.service.explain.gaps import visit_neighbours, visit_runs_alongside
from bot.service.explain.recorder import Focus
from bot.service.explain.timeline import Point, Stop, Timelines, is_on, may_have_failed
from bot.triage.excuses import WIDESPREAD_WINDOW, is_specific
from bot.triage.flakes import FLAKY_WINDOW
from bot.triage.flips import can_flip

MAX_PAGES = 5  # A page costs one call, and shows which of a hundred runs were rerun.
MAX_COMMITS = 15  # On another CI system, each commit's builds cost a call to find.
# Two failures have four neighbours. Each costs its jobs, a log, and two comparisons to place it.
NEIGHBOUR_CALLS = 16
# No amount of history changes the verdicts that these rules give.
_FINAL_RULES = ("read-in-part", "edits-the-file", "flake-fails-repeatedly")

Stops = AsyncIterator[Stop | Literal[False]]
"""False ends a turn with nothing to look at, so that listing cannot use up the calls."""


def may_be_excused(judgement: Judgement) -> bool:
    """Say whether more history could excuse a cause."""
    return judgement.verdict.blames and judgement.rule not in _FINAL_RULES


@dataclass(eq=False)
class _Lead:
    """One kind of run in which a cause of the head's `run` may show."""

    run: RunRow
    stops: Stops
    calls: int = 0
    """What it has cost since it last showed a cause."""


async def search_elsewhere(timelines: Timelines) -> None:
    """Share the calls among the kinds of run, and keep to one for as long as it shows a cause."""
    inquiry = timelines.inquiry
    for any_family in (False, True):
        leads = [
            _Lead(run, stops)
            for run in (await inquiry.assessed()).runs
            for stops in _leads(timelines, run, await _open_causes(timelines, run))
        ]
        while leads:
            lead, spent = min(leads, key=lambda each: each.calls), inquiry.budget.spent
            causes = await _open_causes(timelines, lead.run)
            if not causes or (stop := await anext(lead.stops, None)) is None:
                leads.remove(lead)
                continue
            focus = Focus.on(hit for facts in causes for hit in facts.hits)
            focus = replace(focus, failures_only=True, any_family=any_family)
            if stop and await _shows_a_cause(timelines, stop, lead.run, focus):
                lead.calls = 0
            else:
                lead.calls += max(1, inquiry.budget.spent - spent)


async def search_machines(timelines: Timelines) -> None:
    """Find out whether machines that failed this change again and again failed others too."""
    causes = await timelines.inquiry.causes(lambda each: each.verdict is Verdict.NEW)
    for facts in causes:
        if facts.finding.kind.is_machine:
            await visit_runs_alongside(timelines.inquiry, facts)


async def _shows_a_cause(timelines: Timelines, stop: Stop, run: RunRow, focus: Focus) -> bool:
    """Record a run. If a branch's run shows a cause, its neighbours say if that came and went."""
    inquiry = timelines.inquiry
    rows = {visit.row.id for visit in await timelines.visit(stop, run.run, focus) if visit.row}
    causes = await _open_causes(timelines, run)
    causes = [facts for facts in causes if any(each.run in rows for each in facts.elsewhere)]
    for facts in causes:
        on_branches = {each.run: each for each in facts.elsewhere if each.branch}
        may_come_and_go = len(on_branches) > 1 and not (facts.flips or rows.isdisjoint(on_branches))
        if may_come_and_go and inquiry.budget.spent + NEIGHBOUR_CALLS <= inquiry.limit:
            with inquiry.budget.up_to(inquiry.limit):  # The calls were kept back for such a check.
                for sighting in islice(on_branches.values(), 2):
                    await visit_neighbours(timelines, sighting)
    return bool(causes)


async def _open_causes(timelines: Timelines, run: RunRow) -> list[VerdictFacts]:
    return [
        facts
        for facts in await timelines.inquiry.causes(may_be_excused)
        if facts.finding.kind.is_about_the_code and any(hit.run == run.id for hit in facts.hits)
    ]


def _leads(timelines: Timelines, run: RunRow, causes: Sequence[VerdictFacts]) -> list[Stops]:
    may_flake = any(can_flip(facts.finding.kind) for facts in causes)
    if run.system != SYSTEM:
        return [_commits_of_the_base(timelines, run)] if may_flake else []
    may_be_widespread = any(is_specific(facts.finding) for facts in causes)
    leads = {
        _reruns_of_the_base: may_flake,
        _failures_of_the_base: may_flake,
        _failures_of_others: may_be_widespread,
        _reruns_of_others: may_flake,
    }
    return [lead(timelines, run) for lead, may_help in leads.items() if may_help]


async def _reruns_of_the_base(timelines: Timelines, run: RunRow) -> Stops:
    branch = timelines.inquiry.pull.base
    for workflow in await _workflows_on_the_base(timelines, run):
        async for each in _recent(timelines, run, Filter(workflow=workflow, branch=branch)):
            if each is False or (each.attempt > 1 and is_on(each, branch)):
                yield each


async def _failures_of_the_base(timelines: Timelines, run: RunRow) -> Stops:
    branch = timelines.inquiry.pull.base
    for workflow in await _workflows_on_the_base(timelines, run):
        listed = (await timelines.inquiry.page(Filter(workflow=workflow, branch=branch))).runs
        ours = [each for each in listed if is_on(each, branch) and _is_recent(each, run)]
        for each in ours:
            if may_have_failed(each):
                yield each
                for again in ours:  # A pass in another run of the commit is a flip.
                    if again.sha == each.sha and again.created_at > each.created_at:
                        yield again


async def _failures_of_others(timelines: Timelines, run: RunRow) -> Stops:
    listed = await timelines.inquiry.around(Filter(workflow=run.run.workflow_file), run.at)
    near = [
        each
        for each in listed
        if may_have_failed(each) and _is_anothers(each, run)
        if abs(each.started_at - run.at) <= WIDESPREAD_WINDOW
    ]
    near.sort(key=lambda each: abs(each.started_at - run.at))
    # Two authors are needed, so each branch is tried once before any is tried again.
    first = {(each.fork, each.branch): each for each in reversed(near)}.values()
    for each in sorted(near, key=lambda each: each not in first):
        yield each


async def _reruns_of_others(timelines: Timelines, run: RunRow) -> Stops:
    async for each in _recent(timelines, run, Filter(workflow=run.run.workflow_file)):
        if each is False or (each.attempt > 1 and _is_anothers(each, run)):
            yield each


async def _commits_of_the_base(timelines: Timelines, run: RunRow) -> Stops:
    point = Point(branch=timelines.inquiry.pull.base, sha=None, at=run.created_at)
    for stop in islice(await timelines.latest(run.run, point), MAX_COMMITS):
        yield stop


async def _recent(
    timelines: Timelines, run: RunRow, wanted: Filter
) -> AsyncIterator[Run | Literal[False]]:
    """Yield the ended runs that are recent enough to show a flake, and False after each page."""
    for number in range(1, MAX_PAGES + 1):
        listed = await timelines.inquiry.page(wanted, number)
        for each in listed.runs:
            if not _is_recent(each, run):
                return
            if each.outcome is not Outcome.PENDING and timelines.inquiry.may_count(each):
                yield each
        if listed.is_whole:
            return
        yield False


async def _workflows_on_the_base(timelines: Timelines, run: RunRow) -> list[str]:
    """Return the files of the workflows that run the failed jobs on the base."""
    bases = (base for facts in await _open_causes(timelines, run) for base in facts.bases)
    found = (each.job.workflow for base in bases for each in (*base.before, *base.after))
    return list(dict.fromkeys([*found, run.workflow]))


def _is_recent(other: Run, run: RunRow) -> bool:
    return other.created_at >= run.at - FLAKY_WINDOW


def _is_anothers(other: Run, run: RunRow) -> bool:
    is_ours = other.pull == run.pull or (other.fork, other.branch) == (run.run.fork, run.run.branch)
    return other.trigger in (Trigger.PULL, Trigger.MERGE_QUEUE) and not is_ours
