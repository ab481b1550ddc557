import pytest

from bot.models.facts import LogState, LogSummary, PassedTests
from bot.models.findings import Kind
from bot.models.runs import Outcome
from bot.triage.flips import find_flip, find_other_order
from bot.triage.passes import is_absent
from tests.support.facts import execution, finding

ASSERTION = finding()
LISTED = finding(runner="gtest")
RACE = finding(Kind.RACE, tool="racecheck")
OTHER = finding(Kind.TIMEOUT, test="Join.Large")


def again(*causes, **fields):
    return execution(*causes, attempt=2, **fields)


def listing(*tests):
    return {"summary": LogSummary(listed_by=("gtest",)), "passed": PassedTests.of(tests)}


def seeded(seed):
    return {"summary": LogSummary(seed=seed)}


CASES = {
    "the job passed": (True, ASSERTION, {}, [again()]),
    "its test passed in a job that failed": (
        True,
        ASSERTION,
        {},
        [again(OTHER, passed=PassedTests.of(["Sort.Stable"]))],
    ),
    "its test never ran": (
        False,
        ASSERTION,
        {},
        [again(OTHER, passed=PassedTests.of(["Sort.Stable2"]))],
    ),
    "it failed again": (False, ASSERTION, {}, [again(ASSERTION)]),
    "the job was cancelled": (False, ASSERTION, {}, [again(outcome=Outcome.CANCELLED)]),
    "another job passed": (False, ASSERTION, {}, [again(name="other")]),
    "it passed first": (False, ASSERTION, {"attempt": 3}, [again()]),
    "a job of the same name passed beside it": (False, ASSERTION, {}, [execution()]),
    "one of two such jobs failed again": (False, ASSERTION, {}, [again(), again(ASSERTION)]),
    "an in-job retry passed": (True, finding(passed_on_retry=True), {}, []),
    "it passed under the same seed": (True, ASSERTION, seeded(1), [again(**seeded(1))]),
    "it passed under another seed": (False, ASSERTION, seeded(1), [again(**seeded(2))]),
    "a clean sanitizer log": (True, RACE, {}, [again(summary=LogSummary(tools=("racecheck",)))]),
    "a green job that still reports it": (False, RACE, {}, [again(RACE, outcome=Outcome.PASSED)]),
    "a sanitizer log that is missing": (False, RACE, {}, [again(log=LogState.MISSING)]),
    "or is not read yet": (False, RACE, {}, [again(log=LogState.WANTED)]),
    "or was cut by its print limit": (False, RACE, {}, [again(summary=LogSummary(partial=True))]),
    "or is another tool's": (False, RACE, {}, [again(summary=LogSummary(tools=("memcheck",)))]),
    "a job of its name passed in another workflow": (False, ASSERTION, {}, [again(workflow="b")]),
    "the log lists the tests, and not this one": (False, LISTED, {}, [again(**listing("A.B"))]),
    "or this one too": (True, LISTED, {}, [again(**listing("Sort.Stable"))]),
    "it moved to a shard that passed it": (
        True,
        LISTED,
        {"name": "test 1/2"},
        [again(name="test 1/2", **listing()), again(name="test 2/2", **listing("Sort.Stable"))],
    ),
    "it moved to a shard that failed it": (
        False,
        ASSERTION,
        {"name": "test 1/2"},
        [again(name="test 1/2"), again(ASSERTION, name="test 2/2")],
    ),
    "or that crashed first": (
        False,
        ASSERTION,
        {"name": "test 1/2"},
        [again(name="test 1/2"), again(OTHER, name="test 2/2")],
    ),
    "unknown never flips": (False, finding(Kind.UNKNOWN), {}, [again()]),
    "nor does a check": (False, finding(Kind.CHECK), {}, [again()]),
}


@pytest.mark.parametrize(("flips", "cause", "first", "others"), CASES.values(), ids=CASES)
def test_flip(flips, cause, first, others):
    assert (find_flip(cause, execution(cause, **first), others) is not None) == flips


def test_a_pass_under_another_seed_shows_that_order_matters():
    passed = again(**seeded(2))
    assert find_other_order(ASSERTION, execution(ASSERTION, **seeded(1)), [passed]) is passed


def test_a_sibling_job_vouches_for_a_sanitizer_finding_only_if_it_ran_the_tool():
    assert not is_absent(RACE, execution(), same_job=False)
    assert is_absent(RACE, execution(summary=LogSummary(tools=("racecheck",))), same_job=False)
