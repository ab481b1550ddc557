"""The simulated world has the stated shape, its scores mean what they say, and Warpwatch helps."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from benchmarks.simulation import faults, project
from benchmarks.simulation.changes import DAY, MEMBERS, START, Commit
from benchmarks.simulation.farm import Farm, Policy, Trial
from benchmarks.simulation.faults import Shape
from benchmarks.simulation.findings import GATE_FAILED, finding
from benchmarks.simulation.logs import Readers
from benchmarks.simulation.policies import AlwaysRerunOnce
from benchmarks.simulation.project import GATE, NIGHTLY, TOLERATED
from benchmarks.simulation.results import ALWAYS, NEVER, WARPWATCH, compare, pooled, table
from benchmarks.simulation.scoring import is_excused, score
from benchmarks.simulation.stand_ins import GitHub, Ticket
from benchmarks.simulation.world import SCENARIOS, World
from bot.config import Config
from bot.github.code import Ancestry
from bot.models.errors import NotFoundError
from bot.models.findings import Kind
from bot.models.repos import Issue, IssueState
from bot.models.runs import Outcome
from bot.models.verdicts import Verdict
from bot.render import markers

STANDARD = SCENARIOS["standard"]
SMALL = replace(STANDARD, pulls_a_day=8)


async def played(world, *, rerun=False):
    farm = Farm(world)
    await farm.play(AlwaysRerunOnce(farm) if rerun else Policy())
    return farm


@pytest.fixture(scope="module")
def world():
    return World(1, STANDARD)


@pytest.fixture(scope="module")
def farm():
    return asyncio.run(played(World(1, SMALL, days=16)))


def of_shape(world, *shapes):
    return [fault for fault in world.faults if fault.shape in shapes]


def extent(fault):
    tests = {test for each in fault.findings for test in each.failed_tests}
    return tests | {site for each in fault.findings for site in each.sites} | set(fault.jobs)


def test_the_world_has_the_stated_shape(world):
    flakes = of_shape(world, Shape.FLAKE)
    real = [f for change in world.changes for f in change.pushes[0].own if f.is_real]
    assert (len(world.changes), len(project.JOBS), len(flakes), len(real)) == (2700, 31, 20, 270)
    assert all(0.002 <= flake.rate <= 0.05 and len(flake.jobs) == 1 for flake in flakes)
    assert len(of_shape(world, Shape.MIMIC)) == pytest.approx(27, abs=12)
    assert {fault.steady for fault in real if fault.merged_at} == {True, False}
    assert all(change.innocent for change in world.changes if change.docs_only)
    strikes = [world.strike([], str(run), TOLERATED, 1, layout=0) for run in range(20_000)]
    assert sum(strike.fails for strike in strikes) == pytest.approx(200, rel=0.2)
    assert sum(not strike.has_log for strike in strikes) == pytest.approx(20, rel=0.5)


def test_a_widening_shows_all_that_its_model_does_and_more(world):
    ways = (Shape.MORE_PARAMETERS, Shape.MORE_TESTS, Shape.MORE_SITES, Shape.MORE_JOBS)
    widenings = of_shape(world, *ways)
    assert widenings
    assert all(each.steady and extent(each) > extent(each.model) for each in widenings)


def test_a_wandering_fault_strikes_one_test_at_a_time(world):
    fault = replace(of_shape(world, Shape.WANDERING)[0], rate=1, jobs=project.TESTS)
    job = project.TESTS[0]
    shown = [world.strike([fault], "run", job, attempt, layout=0).causes for attempt in range(9)]
    assert max(map(len, shown)) == 1
    assert len({each.fingerprint for causes in shown for each in causes}) > 3
    assert {(each.parts[:-1], each.parts[-1][0]) for each in fault.findings} == {
        ((("kind", fault.findings[0].kind),), "test")
    }


def test_a_copied_branch_keeps_a_fault_that_main_has_mended(world):
    fault = next(each for each in world.faults if each.is_real and each.merged_at)
    push = Commit(sha="a", at=fault.mended_at + DAY, pull=1, cut_at=fault.merged_at)
    assert fault not in world.faults_in(push)
    assert fault in world.faults_in(replace(push, copied=True))


def test_only_the_nightly_shows_its_own_faults(world):
    fault = of_shape(world, Shape.NIGHTLY_ONLY)[0]
    tip = world.graph.tip(fault.merged_at)
    assert fault in set(world.faults_in(tip, NIGHTLY)) - set(world.faults_in(tip))


def test_each_test_runs_in_one_shard_but_not_always_the_same(farm):
    readers, shards = Readers(farm), project.jobs_of(project.SHARDED[0])
    green = [each for each in farm.trials.values() if not each.attempts[0].strikes][:5]
    whole = readers.reading(green[0], 1, project.TESTS[0]).passed
    splits = [[readers.reading(trial, 1, job).passed for job in shards] for trial in green]
    assert all(one | other == whole and not one & other for one, other in splits)
    assert len({one for one, _ in splits}) > 1


def test_the_gate_comes_last_and_fails_with_the_jobs_that_must_pass(farm):
    seen = Counter()
    for trial in farm.trials.values():
        *others, gate = trial.attempts[0].jobs
        if trial.workflow != NIGHTLY:
            assert gate.name == GATE
            assert gate.started_at > max(job.ended_at for job in others)
            failed = {job.name for job in others if job.outcome is Outcome.FAILED}
            seen[TOLERATED in failed, bool(failed - {TOLERATED}), gate.outcome] += 1
    assert set(seen) == {
        (tolerated, red, Outcome.FAILED if red else Outcome.PASSED)
        for tolerated in (True, False)
        for red in (True, False)
    }
    assert not Config().is_gate(GATE)


async def test_commits_compare_as_on_github(farm):
    code, graph = GitHub(farm).code, farm.world.graph
    trial = next(
        each
        for each in farm.trials.values()
        if each.commit.is_tested_merged
        and graph.tip(each.commit.cut_at) is not graph.tip(each.commit.at)
    )
    push, checkout = trial.commit, Readers(farm).reading(trial, 1, TOLERATED)
    stale = await code.compare("main", push.sha)
    assert (stale.status, stale.merge_base) == (Ancestry.DIVERGED, graph.tip(push.cut_at).sha)
    for parent in (checkout.merge.base, checkout.merge.head):
        merged = await code.compare(parent, checkout.commit)
        assert (merged.status, merged.merge_base) == (Ancestry.AHEAD, parent)
    assert (await code.compare(graph.main[1].sha, graph.main[4].sha)).total_commits == 3
    assert (await code.compare("main", graph.main[1].sha)).status is Ancestry.BEHIND
    with pytest.raises(NotFoundError):
        await code.compare("main", graph.main[-1].sha)  # It is not made yet.


async def test_strangers_plant_a_flake_that_a_real_fault_then_shares(farm):
    github, forged = GitHub(farm), of_shape(farm.world, Shape.FORGED)[0]
    authors = {each.author for each in farm.world.changes if forged in each.pushes[0].own}
    assert len(authors) == 2
    for author, is_trusted in (*((each, False) for each in authors), (MEMBERS[0], True)):
        assert (await github.permission(author)).can_write == is_trusted
        assert await github.pulls.has_merged(author) == is_trusted
    assert of_shape(farm.world, Shape.ACCOMPLICE)[0].fingerprints == forged.fingerprints
    issue = Issue(number=1, state=IssueState.OPEN, body=markers.issue(min(forged.fingerprints)))
    assert score(farm).forged_filed == 0
    assert score(farm, [Ticket(issue, [(START, IssueState.OPEN)])]).forged_filed == 1


async def test_an_innocent_pull_request_is_told_to_fix_once_whatever_its_colour():
    farm = await played(World(1, SMALL, days=4))
    for trial in farm.trials.values():
        trial.headline = "**Fix the crash.**"
    result = score(farm)
    assert result.told_to_fix == result.innocent < len(farm.pulls)
    assert 0 < result.red_told_to_fix == result.innocent_red < result.innocent


async def test_every_policy_meets_the_same_first_attempts():
    world = World(1, SMALL, days=10)
    never, always = await played(world), await played(world, rerun=True)
    assert {run: trial.attempts[0].strikes for run, trial in never.trials.items()} == {
        run: trial.attempts[0].strikes for run, trial in always.trials.items()
    }
    assert score(never).reruns == score(never).cleared == 0
    assert score(always).cleared > 0


FAULT = faults.Fault(name="real", findings=(finding("real", Kind.CRASH),), jobs=("job",))
(KEY,) = FAULT.fingerprints
TOLD = {
    "it is blamed": (False, {KEY: Verdict.NEW}),
    "it is called flaky": (True, {KEY: Verdict.FLAKY}),
    "though another cause is blamed": (True, {KEY: Verdict.BROKEN_BASE, "other": Verdict.NEW}),
    "a machine fault hides it": (True, {"other": Verdict.INFRASTRUCTURE}),
    "a lost log hides it": (False, {"other": Verdict.UNKNOWN}),
    "the gate fails too": (
        True,
        {"other": Verdict.INFRASTRUCTURE, GATE_FAILED.fingerprint: Verdict.UNKNOWN},
    ),
    "nothing is said": (True, {}),
}


@pytest.mark.parametrize(("excused", "verdicts"), TOLD.values(), ids=TOLD)
def test_what_counts_as_excused(excused, verdicts):
    assert is_excused(Trial("run", Commit(sha="a", at=START), verdicts=verdicts), FAULT) == excused


def test_a_second_issue_and_an_early_closing_count_against_it(farm):
    flake = next(each for each in farm.world.faults if each.is_on_main(farm.world.end))
    issue = Issue(number=1, state=IssueState.OPEN, body=markers.issue(min(flake.fingerprints)))
    states = [(farm.world.end - DAY, IssueState.OPEN), (farm.world.end, IssueState.COMPLETED)]
    result = score(farm, [Ticket(issue, states), Ticket(issue, states[:1])])
    assert (result.bugs, result.issues, result.closings, result.closed_too_soon) == (1, 2, 1, 1)


async def test_warpwatch_clears_blameless_pushes_for_less_than_always_rerunning():
    scores = await compare(World(7, SMALL, days=2))
    ours = scores[WARPWATCH]
    assert (ours.steady > 0, ours.steady_excused) == (True, 0)
    assert ours.cleared >= 0.7 * ours.blameless_red > 0
    assert ours.left_to_people < scores[NEVER].left_to_people
    assert ours.rerun_hours < scores[ALWAYS].rerun_hours
    assert f"({2 * ours.cleared} of {2 * ours.blameless_red})" in table(pooled([scores, scores]))
