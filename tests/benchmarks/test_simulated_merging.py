"""The simulated `warpwatch run` follows its rules, and the check's scores mean what they say."""

from dataclasses import replace

import pytest

from benchmarks.simulation import faults, project
from benchmarks.simulation.changes import START
from benchmarks.simulation.farm import Policy
from benchmarks.simulation.faults import Fault, Shape
from benchmarks.simulation.findings import finding, merged
from benchmarks.simulation.merging.farm import RetryingFarm
from benchmarks.simulation.merging.logs import RetryReaders
from benchmarks.simulation.merging.policy import CONFIG, play
from benchmarks.simulation.merging.results import goals, pooled, table
from benchmarks.simulation.merging.retries import retry
from benchmarks.simulation.merging.scoring import Blocked, Count, Spent, score
from benchmarks.simulation.stand_ins import Checks
from benchmarks.simulation.world import SCENARIOS, Strike, World
from bot.config import Quarantine
from bot.models.checks import CheckOutput
from bot.models.findings import Kind
from bot.models.quarantine import Quarantined
from bot.models.runs import Outcome

SMALL = replace(SCENARIOS["standard"], pulls_a_day=8)


def planted(name, kind=Kind.TEST_FAILURE, rate=0.1):
    return Fault(name=name, findings=(finding(name, kind),), jobs=project.TESTS[:1], rate=rate)


FLAKE, CRASH, OTHER = planted("flake"), planted("crash", Kind.CRASH), planted("other")
LISTED = [Quarantined(fingerprint=min(each.fingerprints)) for each in (FLAKE, CRASH)]
RETRIES = {
    "a flake passes at once": ([FLAKE], 1, True, 1),
    "a flake passes at the last retry": ([FLAKE], 3, True, 3),
    "there is no fourth retry": ([FLAKE], 4, False, 3),
    "a steady fault has its fingerprint": ([faults.sharing("x", FLAKE, Shape.MIMIC)], 1, False, 3),
    "another failure stands": ([FLAKE, OTHER], 1, False, 1),
    "a crash leaves half of the job to run": ([CRASH], 1, True, 31),
}


@pytest.mark.parametrize(("struck", "lucky", "passes", "minutes"), RETRIES.values(), ids=RETRIES)
def test_what_a_retry_forgives_and_costs(struck, lucky, passes, minutes):
    strike = Strike(tuple(struck), merged(each.findings[0] for each in struck))

    def draw(fault, test, number):
        return 0.99 if number == lucky else 0

    retried = retry(strike, LISTED, draw, job_hours=1)
    assert (retried.passes, retried.hours * 60) == (passes, pytest.approx(minutes))
    assert retry(strike, [], draw, job_hours=1) is None


@pytest.mark.parametrize("is_listed", [True, False])
async def test_a_crash_leaves_tests_unrun_unless_it_is_forgiven(is_listed):
    world = World(1, SMALL, days=2)
    world.faults.append(CRASH)
    world.faults_in = lambda *_: [replace(CRASH, rate=0.3)]
    farm = RetryingFarm(world)
    farm.quarantined = lambda: LISTED * is_listed
    await farm.play(Policy())
    readers = RetryReaders(farm)
    readings = (readers.reading(trial, 1, CRASH.jobs[0]) for trial in farm.trials.values())
    reading = next(each for each in readings if each.causes and each.causes[0].kind is Kind.CRASH)
    (cause,) = reading.causes
    assert {cause.forgiven, cause.passed_on_retry, cause.test in reading.passed} == {is_listed}
    assert reading.tests_left_unrun != is_listed


async def test_a_failed_build_skips_its_tests_and_only_the_build_is_charged_for_its_rerun():
    farm = RetryingFarm(World(1, SMALL, days=4))
    await farm.play(Policy())
    one_build = [[build] for build in project.BUILDS]
    trial = next(each for each in farm.trials.values() if [*each.attempts[0].strikes] in one_build)
    skipped = [job.name for job in trial.attempts[0].jobs if job.outcome is Outcome.SKIPPED]
    (build,) = trial.attempts[0].strikes
    assert [project.build_of(job) for job in skipped] == [build] * 4
    farm.rerun_failed_jobs(farm.run(trial.id))
    again = trial.attempts[1].jobs
    assert [job.name for job in again[:5]] == [build, *skipped]
    took = again[0].ended_at - again[0].started_at
    assert score(farm, Checks(farm)).hours == pytest.approx(took.total_seconds() / 3600)


async def test_a_pass_that_is_taken_back_counts_against_the_check_and_lets_nobody_merge():
    farm = RetryingFarm(World(1, SMALL, days=6))
    await farm.play(Policy())
    checks = Checks(farm)
    for trial in farm.trials.values():
        check = CheckOutput(sha="", outcome=Outcome.PASSED, digest="", title="", summary="", url="")
        taken_back = replace(check, outcome=Outcome.FAILED)
        checks.written[trial.commit.sha] = [(START, check), (START, taken_back)]
    result = score(farm, checks)
    of = result.of
    assert of[Count.STEADY_PASSED] == of[Count.STEADY] > 0
    assert of[Count.PASSED_EARLY] > of[Count.BLAMELESS] == sum(of[why] for why in Blocked) > 0
    assert not any(met for goal, met in goals(result).items() if "job-hours" not in goal)


async def test_a_flake_is_quarantined_forgiven_and_quarantined_again_once_that_lapses():
    world = World(3, replace(SMALL, pulls_a_day=2), days=4)
    flake = replace(FLAKE, rate=0.4, shape=Shape.FLAKE)
    world.faults.append(flake)
    world.faults_in = lambda commit, *_: [*commit.own, flake]
    farm, github = await play(world, CONFIG.model_copy(update={"quarantine": Quarantine(days=1)}))
    result = score(farm, github.check_runs)
    (ticket,) = github.issues.tickets
    assert len(github.comments.reactions) > 1
    assert f"until {world.end.date()}" in ticket.issue.body
    assert result.of[Count.FORGIVEN] > 0 < result.of[Spent.RETRIES]
    assert result.of[Count.STRUCK_MERGEABLE] > 0 == result.of[Count.PASSED_EARLY]
    assert f"| {2 * result.of[Count.FORGIVEN]:.0f} |" in table(pooled([result, result]))
