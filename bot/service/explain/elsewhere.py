"""Looks for a cause in other runs: where it flipped, or where it failed for other authors."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from itertools import islice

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


def may_be_excused(judgement: Judgement) -> bool:
    """Say whether more history could excuse a cause."""
    return judgement.verdict.blames and judgement.rule not in _NOT_FOR_WANT_OF_HISTORY


_NOT_FOR_WANT_OF_HISTORY = ("read-in-part", "edits-the-file", "flake-fails-repeatedly")


async def search_elsewhere(timelines: Timelines) -> None:
    """Look at the likeliest runs, one of each kind in turn, while any cause is not excused."""
    inquiry = timelines.inquiry
    for any_family in (False, True):
        leads = [
            (run, lead)
            for run in (await inquiry.assessed()).runs
            for lead in _leads(timelines, run, await _open_causes(timelines, run))
        ]
        while leads:
            run, lead = leads.pop(0)
            causes = await _open_causes(timelines, run)
            if causes and (stop := await anext(lead, None)):
                focus = Focus.on(hit for facts in causes for hit in facts.hits)
                focus = replace(focus, failures_only=True, any_family=any_family)
                await _look_at(timelines, stop, run, focus)
                leads.append((run, lead))


async def search_machines(timelines: Timelines) -> None:
    """Find out whether machines that failed this change again and again failed others too."""
    causes = await timelines.inquiry.causes(lambda each: each.verdict is Verdict.NEW)
    for facts in causes:
        if facts.finding.kind.is_machine:
            await visit_runs_alongside(timelines.inquiry, facts)


async def _look_at(timelines: Timelines, stop: Stop, run: RunRow, focus: Focus) -> None:
    """Record a run. If a branch's run shows a cause, its neighbours say if that came and went."""
    rows = {visit.row.id for visit in await timelines.visit(stop, run.run, focus) if visit.row}
    for facts in await _open_causes(timelines, run):
        shown = [each for each in facts.elsewhere if each.branch]
        if rows.intersection(each.run for each in shown) and len({each.run for each in shown}) > 1:
            for sighting in () if facts.flips else shown[:2]:
                await visit_neighbours(timelines, sighting)


async def _open_causes(timelines: Timelines, run: RunRow) -> list[VerdictFacts]:
    return [
        facts
        for facts in await timelines.inquiry.causes(may_be_excused)
        if facts.finding.kind.is_about_the_code and any(hit.run == run.id for hit in facts.hits)
    ]


def _leads(
    timelines: Timelines, run: RunRow, causes: Sequence[VerdictFacts]
) -> list[AsyncIterator[Stop]]:
    may_flake = any(can_flip(facts.finding.kind) for facts in causes)
    if run.system != SYSTEM:
        return [_commits_of_the_base(timelines, run)] if may_flake else []
    leads = [_reruns_of_the_base(timelines, run)] if may_flake else []
    if any(is_specific(facts.finding) for facts in causes):
        leads.append(_failures_of_others(timelines, run))
    if may_flake:
        leads += [_reruns_of_others(timelines, run), _failures_of_the_base(timelines, run)]
    return leads


async def _reruns_of_the_base(timelines: Timelines, run: RunRow) -> AsyncIterator[Stop]:
    branch = timelines.inquiry.pull.base
    for workflow in await _workflows_on_the_base(timelines, run):
        async for each in _recent(timelines, run, Filter(workflow=workflow, branch=branch)):
            if each.attempt > 1 and is_on(each, branch):
                yield each


async def _failures_of_the_base(timelines: Timelines, run: RunRow) -> AsyncIterator[Stop]:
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


async def _failures_of_others(timelines: Timelines, run: RunRow) -> AsyncIterator[Stop]:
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


async def _reruns_of_others(timelines: Timelines, run: RunRow) -> AsyncIterator[Stop]:
    async for each in _recent(timelines, run, Filter(workflow=run.run.workflow_file)):
        if each.attempt > 1 and _is_anothers(each, run):
            yield each


async def _commits_of_the_base(timelines: Timelines, run: RunRow) -> AsyncIterator[Stop]:
    point = Point(branch=timelines.inquiry.pull.base, sha=None, at=run.created_at)
    for stop in islice(await timelines.latest(run.run, point), MAX_COMMITS):
        yield stop


async def _recent(timelines: Timelines, run: RunRow, wanted: Filter) -> AsyncIterator[Run]:
    """Yield the ended runs that are recent enough to show a flake, a page at a time."""
    for number in range(1, MAX_PAGES + 1):
        listed = await timelines.inquiry.page(wanted, number)
        for each in listed.runs:
            if not _is_recent(each, run):
                return
            if each.outcome is not Outcome.PENDING and timelines.inquiry.may_count(each):
                yield each
        if listed.is_whole:
            return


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
