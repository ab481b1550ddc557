"""`warpwatch verify` says `fixed` only of a test that failed before, and now runs and passes."""

from functools import partial

import pytest

from bot.cli import lab
from bot.lab.budget import Budget
from tests.support.cli import warpwatch
from tests.support.histories import COUNTED_BUILD, TESTS, experiment


def verify(*options, tests=TESTS):
    return experiment("verify", "--before", "HEAD~", "--build", COUNTED_BUILD, *options, *tests)


def test_a_fix_is_proved_by_many_passes(history):
    commits = history.line("fails", "passes")
    history.git("checkout", "--quiet", "--detach")
    before = history.snapshot()
    result = verify()
    assert (result["status"], result["outcome"], result["test"]) == (0, "fixed", "Copy.Gathers")
    assert [(result[side]["failures"], result[side]["runs"]) for side in ("before", "after")] == [
        *((5, 5), (0, 100))
    ]
    assert (result["runs"], result["failures"]) == (105, 5)
    assert (history.builds, history.snapshot(), result["notes"]) == (commits, before, [])


@pytest.mark.parametrize(
    ("before", "after", "outcome", "says"),
    [
        ("fails", "fails", "not-fixed", "still there"),
        ("fails", "fails 1/20", "not-fixed", "still there"),
        ("fails 1/3", "fails 1/50", "not-fixed", "still there"),
        ("fails", "skipped", "inconclusive", "did not run, or was skipped"),
        ("fails 1/3", "skipped 1/3", "inconclusive", "did not run, or was skipped"),
        ("fails", "absent", "inconclusive", "did not run, or was skipped"),
        ("fails", "throws", "inconclusive", "failed another way"),
        ("fails", "throws 1/20", "inconclusive", "failed another way"),
        ("fails", "broken", "inconclusive", "the build failed"),
        ("broken", "passes", "inconclusive", "no fix can be shown"),
        ("absent", "passes", "inconclusive", "no fix can be shown"),
        ("passes", "passes", "inconclusive", "no fix can be shown"),
    ],
)
def test_nothing_else_is_a_fix(history, before, after, outcome, says):
    history.line(before, after)
    result = verify("--test", "Copy.Gathers")
    assert (result["status"], result["outcome"]) == (1, outcome)
    assert says in result["headline"]


def test_too_few_passes_prove_nothing(history):
    history.line("fails", "signals 1/40")
    result = verify(tests=("--", "env", "SIGNAL=TERM", "sh", "tests.sh"))
    assert (result["outcome"], result["stopped"]) == ("inconclusive", "signal")
    assert result["headline"].endswith("and proof takes 100.")
    assert result["after"]["runs"] == 34


def test_a_script_that_came_with_the_fix_proves_nothing_but_a_missing_one_is_an_error(history):
    history.commit()
    history.line("passes")
    assert verify()["outcome"] == "inconclusive"
    done = warpwatch("verify", "--before", "HEAD~", "--", "sh", "tsets.sh")
    assert (done.status, "tsets.sh" in done.err) == (2, True)


def test_one_commit_cannot_be_both(history):
    history.line("fails")
    done = warpwatch("verify", "--before", "main", *TESTS)
    assert (done.status, "the same commit" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("says", "outcome"), [("ok, 0 skipped", "fixed"), ("SKIPPED: too slow", "inconclusive")]
)
def test_a_script_that_names_no_test_is_not_fixed_by_skipping(history, says, outcome):
    history.commit({"tests.sh": "echo 'error: wrong sum'; exit 1"})
    history.commit({"tests.sh": f"echo '{says}'"})
    assert verify()["outcome"] == outcome


@pytest.mark.parametrize(("says", "outcome"), [("sum", "fixed"), ("scan", "inconclusive")])
def test_a_script_with_a_format_of_its_own_is_not_fixed_by_deleting(history, says, outcome):
    history.commit({"tests.sh": "echo 'FAIL: sum'; echo 'error: expected 4, got 3'; exit 1"})
    history.commit({"tests.sh": f"echo 'PASS: {says}'"})
    assert verify("--test", "sum")["outcome"] == outcome


@pytest.mark.parametrize(("runs", "outcome"), [(15, "inconclusive"), (40, "fixed")])
def test_a_slow_test_is_proved_with_the_passes_that_fit(history, monkeypatch, runs, outcome):
    history.line("fails", "passes")
    counter = history.counts / "runs"
    counter.touch()
    monkeypatch.setattr(lab, "Budget", partial(Budget, clock=lambda: 60 * counter.stat().st_size))
    result = verify("--minutes", runs)
    assert (result["outcome"], result["stopped"]) == (outcome, "time")
    assert ("flake of under 13%" in "".join(result["notes"])) == (outcome == "fixed")
