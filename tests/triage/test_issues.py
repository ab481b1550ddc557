"""When an issue opens, and when the evidence lets it close."""

import pytest

from bot.models.findings import Kind
from bot.models.issues import AffectedJob, IssueFacts, Rate
from bot.triage.issues.closing import clean_runs_needed, close_decision, count_failed_runs
from bot.triage.issues.opening import why_open
from tests.support.facts import NOW, ago, finding, results, sighting


def facts(kind, *sightings, affected_jobs=(), **fields):
    return IssueFacts(
        finding=finding(kind),
        example=sightings[-1],
        first=sightings[-1],
        sightings=sightings,
        affected_jobs=tuple(
            AffectedJob(
                branch="main",
                job="test",
                finding=finding(kind),
                results=results(each or ""),
                retired=each is None,
            )
            for each in affected_jobs
        ),
        **fields,
    )


def main(**fields):
    return sighting(branch="main", **fields)


def pull(number, **fields):
    return sighting(pull=number, author=f"author-{number}", **fields)


TEST = Kind.TEST_FAILURE
OPENING = {
    "a defect at first sight": (True, facts(Kind.RACE, main())),
    "a build error at first sight": (True, facts(Kind.BUILD, main())),
    "a dependency too": (True, facts(Kind.DEPENDENCY, main())),
    "an assertion at first sight": (False, facts(TEST, main())),
    "in two jobs of one run": (False, facts(TEST, main(run=1), main(run=1))),
    "at its second sighting": (True, facts(TEST, main(), main())),
    "a flake of a tracked branch": (True, facts(TEST, main(flipped=True))),
    "a flake of two authors": (True, facts(TEST, pull(1, flipped=True), pull(2, flipped=True))),
    "a widespread failure": (True, facts(TEST, pull(1), pull(2), pull(3))),
    "two pull requests": (False, facts(Kind.RACE, pull(1), pull(2))),
    "a flip on one pull request": (False, facts(Kind.RACE, pull(1, flipped=True))),
    "a merged pull request that only failed": (False, facts(TEST, pull(1, merged_into="main"))),
    "a flip on a merged pull request": (
        True,
        facts(Kind.RACE, pull(1, flipped=True, merged_into="main")),
    ),
    "backfilled sightings alone": (False, facts(Kind.RACE, main(backfilled=True))),
    "a live one after them": (True, facts(TEST, main(), main(backfilled=True))),
    "infrastructure": (False, facts(Kind.INFRASTRUCTURE, main(), main())),
    "unknown, twice": (False, facts(Kind.UNKNOWN, main(), main())),
    "three times": (True, facts(Kind.UNKNOWN, main(), main(), main(), twice_in_a_row=True)),
    "scattered, with no output": (False, facts(Kind.UNKNOWN, main(), main(), main())),
    "over months": (
        False,
        facts(Kind.UNKNOWN, main(), main(), main(days_ago=40), twice_in_a_row=True),
    ),
    "a check": (False, facts(Kind.CHECK, main(), main())),
}


@pytest.mark.parametrize(("opens", "facts"), OPENING.values(), ids=OPENING)
def test_opening(opens, facts):
    assert bool(why_open(facts, None)) == opens


def steady(*affected_jobs, **fields):
    return facts(TEST, main(), main(), affected_jobs=affected_jobs, twice_in_a_row=True, **fields)


CLOSING = {
    "steady, after three clean runs": (True, steady("xx..."), 0, 3),
    "after two": (False, steady("xx.."), 30, 999),
    "while one job still has it": (False, steady("x...", "xx"), 0, 3),
    "two failures may be luck, while pull requests still show it": (
        False,
        facts(
            TEST, pull(1, days_ago=0), main(), main(), affected_jobs=["xx..."], twice_in_a_row=True
        ),
        0,
        3,
    ),
    "but not if they last did before the clean runs": (
        True,
        facts(TEST, pull(1), main(), main(), affected_jobs=["xx..."], twice_in_a_row=True),
        0,
        3,
    ),
    "after four failures such a pull request is stale": (
        True,
        facts(
            TEST,
            *(pull(1, days_ago=0), main(), main(), main(), main()),
            affected_jobs=["xxxx..."],
            twice_in_a_row=True,
        ),
        0,
        3,
    ),
    "two failures beside a pull request that passed, a run too few": (
        False,
        steady("xx...", passed_meanwhile=True),
        30,
        39,
    ),
    "two failures of a busy job, a run too few": (False, steady("xx...", is_busy=True), 0, 39),
    "the same, with enough": (True, steady("xx...", is_busy=True), 0, 40),
    "the same, seen since on a newer base": (
        False,
        facts(
            TEST,
            *(pull(1, base_landed_at=NOW), main(), main()),
            affected_jobs=["xx..."],
            twice_in_a_row=True,
            is_busy=True,
        ),
        0,
        40,
    ),
    "and with enough": (True, steady("xx...", passed_meanwhile=True), 0, 40),
    "a bug that came back needs its quiet week": (
        False,
        steady("xx...", returns=(ago(1),)),
        6,
        999,
    ),
    "unless it is a build error": (
        True,
        facts(Kind.BUILD, main(), main(days_ago=2), affected_jobs=["x.x..."], returns=(ago(1),)),
        0,
        3,
    ),
    "a job that is gone does not count": (True, steady("x...", None), 0, 3),
    "with every job gone there is no evidence": (False, steady(None), 30, 999),
    "a build error is steady at first sight": (
        True,
        facts(Kind.BUILD, main(), affected_jobs=["x..."]),
        0,
        3,
    ),
    "so is what failed again on its rerun": (
        True,
        facts(Kind.RACE, main(run=1), main(run=1), affected_jobs=["x..."]),
        0,
        3,
    ),
    "a defect seen once is not": (False, facts(Kind.RACE, main(), affected_jobs=["x..."]), 0, 3),
    "nor is anything that ever flipped": (False, steady("xx...", ever_flipped=True), 0, 3),
    "a flake, after enough quiet": (True, steady("x.", ever_flipped=True), 7, 82),
    "a run too few": (False, steady("x.", ever_flipped=True), 7, 81),
    "a job that runs seldom, after a long silence": (True, steady("x.", ever_flipped=True), 90, 10),
    "but not if it hardly ran": (False, steady("x.", ever_flipped=True), 90, 9),
    "what keeps returning is not steady": (False, steady("xx...", keeps_returning=True), 0, 3),
    "a day too few": (False, steady("x.", ever_flipped=True), 6, 999),
    "but not clean on its branch": (False, steady("x", ever_flipped=True), 7, 999),
}


@pytest.mark.parametrize(("closes", "facts", "days", "runs"), CLOSING.values(), ids=CLOSING)
def test_closing(closes, facts, days, runs):
    rate = Rate(hits=10, runs=100)
    outlook = close_decision(facts, rate=rate, clean_runs=runs, quiet_since=ago(days), now=NOW)
    assert outlook.fixed == closes


@pytest.mark.parametrize(
    ("hits", "runs", "lower_bound"), [(10, 100, 0.05523), (1, 1, 0.20654), (50, 100, 0.40383)]
)
def test_silence_must_be_unlikely_at_the_wilson_lower_bound(hits, runs, lower_bound):
    needed = clean_runs_needed(Rate(hits=hits, runs=runs))
    assert (1 - lower_bound) ** needed < 0.01 <= (1 - lower_bound) ** (needed - 1)


def test_a_burst_of_failures_does_not_make_a_flake_look_common():
    burst = [(NOW, False)] * 30
    assert count_failed_runs([(ago(9), True), (ago(5), True), *burst]) == 3
    assert count_failed_runs(burst) == 30
