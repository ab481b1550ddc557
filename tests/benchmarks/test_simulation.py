"""The simulated world has the stated shape, its scores mean what they say, and Warpwatch helps."""

from dataclasses import replace

import pytest

from benchmarks.simulation import faults
from benchmarks.simulation.farm import Farm, Policy, Trial
from benchmarks.simulation.policies import AlwaysRerunOnce
from benchmarks.simulation.results import ALWAYS, NEVER, WARPWATCH, compare, pooled, table
from benchmarks.simulation.scoring import is_excused, score
from benchmarks.simulation.stand_ins import Ticket
from benchmarks.simulation.world import DAY, SCENARIOS, START, Commit, World
from bot.models.findings import Kind
from bot.models.repos import Issue, IssueState
from bot.models.verdicts import Verdict
from bot.render import markers

STANDARD = SCENARIOS["standard"]
SMALL = replace(STANDARD, pulls_a_day=8)


async def played(world, *, rerun=False):
    farm = Farm(world)
    await farm.play(AlwaysRerunOnce(farm) if rerun else Policy())
    return farm


def test_the_world_has_the_stated_shape():
    world = World(1, STANDARD)
    flakes = [fault for fault in world.faults if fault.is_flake]
    real = [f for change in world.changes for f in change.pushes[0].own if not f.is_flake]
    mimics = [f for f in real if any(f.fingerprints == flake.fingerprints for flake in flakes)]
    assert (len(world.changes), len(faults.JOBS), len(flakes), len(real)) == (2700, 24, 20, 270)
    assert all(0.002 <= flake.rate <= 0.05 and len(flake.jobs) == 1 for flake in flakes)
    assert len(mimics) == pytest.approx(27, abs=12)
    assert {fault.steady for fault in real if fault.merged_at} == {True, False}
    strikes = [world.strike([], str(sha), "job", 1) for sha in range(20_000)]
    assert sum(strike.fails for strike in strikes) == pytest.approx(200, rel=0.2)
    assert sum(not strike.has_log for strike in strikes) == pytest.approx(20, rel=0.5)


async def test_every_policy_meets_the_same_first_attempts():
    world = World(1, SMALL, days=10)
    never, always = await played(world), await played(world, rerun=True)
    assert {sha: trial.attempts[0].strikes for sha, trial in never.trials.items()} == {
        sha: trial.attempts[0].strikes for sha, trial in always.trials.items()
    }
    assert score(never).reruns == score(never).cleared == 0
    assert score(always).cleared > 0


FAULT = faults.Fault(name="real", findings=(faults.finding("real", Kind.CRASH),), jobs=("job",))
(KEY,) = FAULT.fingerprints
TOLD = {
    "it is blamed": (False, {KEY: Verdict.NEW}),
    "it is called flaky": (True, {KEY: Verdict.FLAKY}),
    "though another cause is blamed": (True, {KEY: Verdict.BROKEN_BASE, "other": Verdict.NEW}),
    "a machine fault hides it": (True, {"other": Verdict.INFRASTRUCTURE}),
    "a lost log hides it": (False, {"other": Verdict.UNKNOWN}),
    "nothing is said": (True, {}),
}


@pytest.mark.parametrize(("excused", "verdicts"), TOLD.values(), ids=TOLD)
def test_what_counts_as_excused(excused, verdicts):
    assert is_excused(Trial(Commit(sha="a", at=START), verdicts=verdicts), FAULT) == excused


async def test_a_second_issue_and_an_early_closing_count_against_it():
    farm = await played(World(1, SMALL, days=10))
    flake = next(each for each in farm.world.faults if each.is_on_main(farm.world.end))
    issue = Issue(number=1, state=IssueState.OPEN, body=markers.issue(min(flake.fingerprints)))
    states = [(farm.world.end - DAY, IssueState.OPEN), (farm.world.end, IssueState.COMPLETED)]
    result = score(farm, [Ticket(issue, states), Ticket(issue, states[:1])])
    assert (result.bugs, result.issues, result.closings, result.closed_too_soon) == (1, 2, 1, 1)


async def test_warpwatch_clears_blameless_pushes_for_less_than_always_rerunning():
    scores = await compare(World(1, SMALL, days=5))
    ours = scores[WARPWATCH]
    assert (ours.steady > 0, ours.steady_excused) == (True, 0)
    assert ours.cleared >= 0.7 * ours.blameless_red > 0
    assert ours.left_to_people < scores[NEVER].left_to_people
    assert ours.rerun_hours < scores[ALWAYS].rerun_hours
    assert f"({2 * ours.cleared} of {2 * ours.blameless_red})" in table(pooled([scores, scores]))
