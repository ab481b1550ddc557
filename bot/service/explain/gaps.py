"""Fills the gaps in history that could make an excuse seem true.

Two failures look isolated if the runs beside them are missing, and a pool looks sick if the jobs
that it passed are.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.search import Filter
from bot.history.tables import RunRow
from bot.models.facts import Sighting
from bot.models.runs import PASSED_OR_FAILED, Outcome, Run
from bot.models.verdict_facts import VerdictFacts
from bot.service.explain.head import earlier_runs
from bot.service.explain.inquiry import Inquiry
from bot.service.explain.recorder import Focus
from bot.service.explain.timeline import Timelines, may_have_failed, point_of
from bot.triage.excuses import failed_again, flakiness, widespread_pulls, without_the_change

MAX_SILENT_NEIGHBOURS = 4  # The assessor looks no further for a neighbour either.
RUNS_ALONGSIDE = 2  # On each side, this many runs show whether the machines failed others.
MAX_ROUNDS = 4  # An excuse that falls may give way to another, which is then checked too.


async def close_gaps(timelines: Timelines, head: Sequence[Run]) -> None:
    """Check each excuse that rests on what did not happen. `head` are the head's listed runs."""
    inquiry = timelines.inquiry
    for _ in range(MAX_ROUNDS):
        before = await inquiry.assessed()
        for facts in before.facts:
            match before.assessments[facts.finding.fingerprint].judgement.rule:
                case "known-flake":
                    await _check_isolated_failures(timelines, facts)
                case "fails-for-others":
                    await _check_the_others(timelines, facts)
                case "wandering-flake":  # The same test may have been struck on an earlier push.
                    for run in await earlier_runs(inquiry, head):
                        if may_have_failed(run):
                            await inquiry.recorder.visit(run, _failures_like(facts))
                case "sick-machines":
                    await visit_runs_alongside(inquiry, facts)
        if (await inquiry.assessed()).assessments == before.assessments:
            return


async def visit_neighbours(timelines: Timelines, sighting: Sighting) -> None:
    """Record the results just before and after a sighting on a tracked branch."""
    row = await _run_of(timelines.inquiry, sighting.run)
    sides = await timelines.sides(row.run, point_of(row, sighting.branch or ""))
    focus = Focus(names=frozenset([sighting.job]))
    for stops in (sides.before, sides.after):
        for stop in islice(stops, MAX_SILENT_NEIGHBOURS):
            found = (visit.row for visit in await timelines.visit(stop, row.run, focus))
            others = (each for each in found if each and each.sha != row.sha)
            if any(each.outcome in PASSED_OR_FAILED for each in others):
                break


async def visit_runs_alongside(inquiry: Inquiry, facts: VerdictFacts) -> None:
    """Record the runs that used the machines just before and after a machine fault."""
    hit = facts.streak[-1]
    row = await _run_of(inquiry, hit.run)
    if row.system != SYSTEM:
        return
    listed = await inquiry.around(Filter(workflow=row.run.workflow_file), row.created_at)
    others = [run for run in listed if run.id != row.key and run.sha != row.sha]
    before = [run for run in others if run.created_at <= row.created_at]
    after = [run for run in reversed(others) if run.created_at > row.created_at]
    focus = Focus(names=frozenset(each.name for each in facts.streak), any_family=True)
    for run in (*before[:RUNS_ALONGSIDE], *after[:RUNS_ALONGSIDE]):
        await inquiry.recorder.visit(run, focus)


async def _check_isolated_failures(timelines: Timelines, facts: VerdictFacts) -> None:
    flaky = flakiness(facts)
    for sighting in flaky.proof if flaky else ():
        if sighting.branch and not sighting.flip_url:
            await visit_neighbours(timelines, sighting)


async def _check_the_others(timelines: Timelines, facts: VerdictFacts) -> None:
    """Find out whether the other authors have it from a later base, or have since rerun it."""
    inquiry, focus = timelines.inquiry, _failures_like(facts)
    others = without_the_change(facts, facts.elsewhere)
    others = [each for each in others if each.author != inquiry.pull.author]
    for sighting in widespread_pulls(others, now=facts.now)[:2]:
        row = await _run_of(inquiry, sighting.run)
        if row.system != SYSTEM:
            continue
        point = point_of(row, inquiry.pull.base)
        bases = (each for base in facts.bases for each in (*base.before, *base.after))
        for workflow in dict.fromkeys([row.workflow, *(each.job.workflow for each in bases)]):
            listed = await timelines.runs(workflow, point)
            earlier = (run for run in listed if run.created_at <= row.created_at)
            for run in islice(earlier, MAX_SILENT_NEIGHBOURS):
                # A green job can hide a defect, and a run that is going may have failed a job.
                if run.outcome is not Outcome.PASSED or run.attempt > 1 or sighting.job_passed:
                    await inquiry.recorder.visit(run, Focus.on(facts.hits))
                if run.outcome in PASSED_OR_FAILED:
                    break
        if failed_again(facts):
            for run in await inquiry.around(Filter(workflow=row.workflow), row.created_at):
                if run.id == row.key:
                    await inquiry.recorder.visit(run, focus)


def _failures_like(facts: VerdictFacts) -> Focus:
    return replace(Focus.on(facts.hits), failures_only=True)


async def _run_of(inquiry: Inquiry, run: int) -> RunRow:
    async with inquiry.project.db.read() as session:
        return await session.get_one(RunRow, run)
