"""One issue a bug: which failures share an issue, and what it is called."""

import pytest

from bot.demo.github import failed, passed
from tests.support.stories import (
    ON_SQLITE,
    OUT_OF_MEMORY,
    flip_on_main,
    gtest,
    on_main,
    on_pull,
    pytest_log,
    section,
    several_on_main,
    tracked,
    verdicts,
)

pytestmark = ON_SQLITE

NO_SOLVER = "RuntimeError: eigensolver is not available"
A, B, C = "tests/test_a.py::test_one", "tests/test_b.py::test_two", "tests/test_c.py::test_three"


def job(*fails, passes=(), error=NO_SOLVER):
    return failed(pytest_log(fails=fails, passes=passes, error=error))


def titles(repo):
    return sorted(issue.title for issue in repo.issues)


async def test_one_error_is_one_issue_whichever_tests_and_jobs_it_fails(bot, repo):
    await on_main(bot, repo, {"unit": job(A)})
    await on_main(bot, repo, {"unit": job(B, A)})
    await on_main(bot, repo, {"unit": job(A, B), "slow": job(C)})
    [issue] = repo.issues
    assert issue.title == NO_SOLVER
    assert section(issue, "Still has it") == [A, B, C]


async def test_errors_that_arrive_together_are_apart_and_close_apart_in_a_red_job(bot, repo):
    other = pytest_log(fails=[C], error="TypeError: cannot pass a list to a kernel")
    await several_on_main(bot, repo, 2, {"unit": failed(job(A, B).log + other)})
    first, second = sorted(repo.issues, key=lambda issue: issue.title)
    assert "same run as #" in first.body + second.body
    await several_on_main(bot, repo, 3, {"unit": failed(pytest_log(passes=[A, B]) + other)})
    assert (first.state, second.state) == ("closed", "open")


async def test_mismatches_go_by_their_test_file(bot, repo):
    sibling = "tests/test_a.py::test_other"
    await several_on_main(bot, repo, 2, {"unit": job(A, sibling, B, error="assert 3 == 4")})
    assert titles(repo) == [
        "Failed assertion in test_a.py: 3 == 4",
        "Failed assertion in test_b.py::test_two: 3 == 4",
    ]


async def test_checks_in_a_shared_helper_go_by_their_suite(bot, repo):
    log = gtest(fails=["Sort.Stable", "Sort.Empty", "Join.Left"])
    log = log.replace("runtime_tests.cpp", "column_utilities.cu")
    await several_on_main(bot, repo, 2, {"unit": failed(log)})
    assert sorted(len(tracked(issue)) for issue in repo.issues) == [1, 2]


async def test_the_body_follows_each_test(bot, repo):
    await on_main(bot, repo, {"unit": job(A)})
    await on_main(bot, repo, {"unit": job(A, B, C)})
    await on_main(bot, repo, {"unit": job(B, passes=[A])})
    [issue] = repo.issues
    assert (section(issue, "Still has it"), section(issue, "Mended")) == ([B, C], [A])
    assert f"pytest {B}" in issue.body, "the command is of a test that still fails"


async def test_a_test_with_a_second_bug_does_not_hold_the_issue_open(bot, repo):
    await several_on_main(bot, repo, 2, {"unit": job(A, B)})
    await several_on_main(bot, repo, 3, {"unit": job(B, passes=[A], error="assert 3 == 4")})
    assert [issue.state for issue in repo.issues] == ["closed", "open"]


async def test_a_pull_requests_own_failure_joins_no_issue(bot, repo):
    await several_on_main(bot, repo, 2, {"unit": job(A, passes=[B])})
    pull, _ = await on_pull(bot, repo, {"unit": job(B, passes=[A])})
    [issue] = repo.issues
    assert (len(tracked(issue)), verdicts(pull)) == (1, ["new"])
    assert B not in issue.body and f"#{issue.number}" not in pull.report


async def test_a_declined_issue_hides_its_error_but_no_new_mismatch_of_its_file(bot, repo):
    sibling = "tests/test_b.py::test_other"
    await several_on_main(bot, repo, 2, {"x": job(A), "y": job(B, error="assert 3 == 4")})
    for issue in repo.issues:
        await issue.close("not_planned")
    await several_on_main(bot, repo, 2, {"x": job(C), "y": job(sibling, error="assert 3 == 4")})
    assert [issue.title for issue in repo.issues if issue.state == "open"] == [
        "Failed assertion in test_b.py::test_other: 3 == 4"
    ]


async def test_a_wandering_fault_has_one_issue_from_its_first_flip(bot, repo):
    for test in (A, B, C):
        run = await on_main(bot, repo, {"unit": job(test, error=OUT_OF_MEMORY)})
        await bot.replay(run, {"unit": passed(pytest_log(passes=[A, B, C]))})
    [issue] = repo.issues
    assert issue.title.endswith("in whichever test is running")
    assert section(issue, "Seen in") == [A, B, C]


async def test_memory_that_runs_out_in_many_tests_is_one_bug_whichever_is_first(bot, repo):
    for order in ((A, B, C), (B, C, A), (C, A, B), (B, A, C)):
        await on_main(bot, repo, {"unit": job(*order, error=OUT_OF_MEMORY)})
    assert [len(tracked(issue)) for issue in repo.issues] == [3]


async def test_an_issue_is_edited_only_when_its_story_changes(bot, repo, github):
    await several_on_main(bot, repo, 2, {"unit": job(A)})
    for _ in range(3):  # The third makes the flake costly, which is news.
        await flip_on_main(bot, repo, job(C, error="assert 3 == 4"), job="flaky")
    before = [issue.body for issue in repo.issues]
    await several_on_main(bot, repo, 3, {"unit": job(A)})
    await on_pull(bot, repo, {"unit": job(A)})
    await flip_on_main(bot, repo, job(C, error="assert 3 == 4"), job="flaky")
    assert [issue.body for issue in repo.issues] == before
    await on_main(bot, repo, {"unit": job(A, B)})
    assert B in repo.issues[0].body


async def test_a_matrix_that_fails_job_by_job_costs_one_edit(bot, repo, github):
    await several_on_main(bot, repo, 2, {"unit (0)": job(A)})
    repo.push()
    names = [f"unit (cuda{number})" for number in range(4)]
    run = await repo.start_run("main", names)
    writes = len(github.writes)
    for name in names:
        await run.finish_job(name, job(A))
        await bot.settle()
    await run.finish()
    await bot.settle()
    assert len(github.writes) == writes + 1


@pytest.mark.parametrize("endings", [["stage one"] * 3, ["stage one", "its rig", "a probe"]])
async def test_a_job_that_keeps_failing_with_no_known_cause(bot, repo, endings):
    for ending in endings:
        assert repo.issues == []
        await on_main(bot, repo, {"bench": failed(f"bench: cannot go on after {ending}\n")})
    [issue] = repo.issues
    assert issue.title.startswith("bench keeps failing") and "cannot go on" in issue.body
    await several_on_main(bot, repo, 3, {"bench": failed("bench: cannot find its way\n")})
    assert repo.issues == [issue]
    await several_on_main(bot, repo, 3, {"bench": passed()})
    assert issue.state == "closed"


async def test_a_gate_gets_no_issue(bot, repo):
    jobs = {"unit": job(A), "summary": failed("Some jobs did not succeed\n", needs=["unit"])}
    await several_on_main(bot, repo, 3, jobs)
    assert len(repo.issues) == 1


async def test_a_flake_is_filed_when_its_pull_request_is_merged(bot, repo):
    pulls = []
    for test in (A, B):
        pull, run = await on_pull(bot, repo, {"unit": job(test, error="assert 3 == 4")})
        await bot.replay(run)
        pulls.append(pull)
    await pulls[0].close()
    await pulls[1].merge()
    await bot.settle()
    [issue] = repo.issues
    assert issue.title.startswith("Flaky: Failed assertion in test_b.py")
    assert f"on #{pulls[1].number}" in issue.body
