"""A tracking issue's whole life, and what people do to it."""

import pytest

from bot.demo.github import cancelled, failed, passed
from bot.history import issue_rates
from tests.support.stories import (
    CLEAN,
    COMPILE_ERROR,
    ONCE_ON_POSTGRESQL,
    RACE,
    READ,
    STICKY,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    on_main,
    on_pull,
    pytest_log,
)

BROKEN, MENDED = {"memcheck": failed(WRITE)}, {"memcheck": passed(CLEAN)}


@pytest.fixture
async def issue(bot, repo, no_reruns):
    """For a steady defect."""
    await on_main(bot, repo, BROKEN)
    await on_main(bot, repo, BROKEN)
    [issue] = repo.issues
    return issue


async def mend(bot, repo, results=MENDED, runs=3, **options):
    for _ in range(runs):
        await on_main(bot, repo, results, **options)


async def test_the_body_has_what_an_owner_needs(bot, repo):
    jobs = {"memcheck (amd64)": passed(CLEAN), "memcheck (arm64)": passed(CLEAN)}
    good = await on_main(bot, repo, jobs)
    await on_main(bot, repo, jobs, "release/2.4")
    bad = await on_main(bot, repo, jobs | {"memcheck (arm64)": passed(WRITE)})
    await on_main(bot, repo, jobs | {"memcheck (arm64)": passed(WRITE)})
    [issue] = repo.issues
    assert (issue.title, issue.labels) == ("Out-of-bounds write in fill_kernel", ["warpwatch"])
    for fact in (
        "Its job can pass all the same",
        "2 of 2 runs",
        "`memcheck (arm64)`",
        "`release/2.4` [is clean]",
        f"last good `{good.sha[:7]}`, first bad `{bad.sha[:7]}`",
        f"/blob/{bad.sha}/src/copying.cu#L14",
        "**Owner:** `@acme/kernels`",
        "compute-sanitizer --tool memcheck",
    ):
        assert fact in issue.body


async def test_owners_are_mentioned_on_request_and_no_range_is_made_up(bot, repo):
    configure(repo, "issues: {mention_owners: true}\n")
    await on_main(bot, repo, BROKEN)
    assert "**Owner:** @acme/kernels" in repo.issues[0].body
    assert "at least since" in repo.issues[0].body


async def test_a_dispatched_run_is_of_the_commit_that_it_checks_out(bot, repo):
    tested = repo.push()
    await on_main(bot, repo, {"a": failed(WRITE, checkout=tested)}, event="workflow_dispatch")
    await on_main(bot, repo, {"b": failed(READ)}, event="workflow_dispatch")
    assert [f"since `{tested[:7]}`" in issue.body for issue in repo.issues] == [True, False]
    assert "Began" not in repo.issues[1].body


async def test_other_branches_get_no_issue(bot, repo):
    await on_main(bot, repo, BROKEN, "experiment")
    await on_pull(bot, repo, BROKEN)
    assert repo.issues == []


async def test_it_closes_on_three_clean_runs_and_reopens(bot, repo, issue):
    await mend(bot, repo, runs=2)
    await on_main(bot, repo, {"memcheck": cancelled()})
    await on_main(bot, repo, {"memcheck": passed(None)})
    await on_main(bot, repo, {"docs": passed()}, workflow="Docs")
    assert issue.state == "open"
    await mend(bot, repo, runs=1)
    assert (issue.state, issue.state_reason) == ("closed", "completed")
    await on_main(bot, repo, BROKEN)
    assert (repo.issues, issue.state, "came back" in issue.body) == ([issue], "open", True)


async def test_a_bug_that_came_back_is_not_closed_so_easily_again(bot, repo, issue):
    await mend(bot, repo)
    await mend(bot, repo, BROKEN, runs=2)
    await mend(bot, repo, runs=9)
    assert (issue.state, "7 quiet days" in issue.body) == ("open", True)


async def test_a_bug_that_came_back_for_four_runs_is_steady_again(bot, repo, issue):
    await mend(bot, repo)
    await mend(bot, repo, BROKEN, runs=4)
    await mend(bot, repo)
    assert issue.state == "closed"


async def test_two_failures_may_be_luck_if_a_pull_request_passed_between_them(bot, repo):
    await on_main(bot, repo, BROKEN)
    await on_pull(bot, repo, MENDED)
    await on_main(bot, repo, BROKEN)
    await mend(bot, repo)
    [issue] = repo.issues
    assert (issue.state, "40 counting pull requests" in issue.body) == ("open", True)


async def test_old_code_reopens_nothing(bot, repo, issue):
    stale, old = await repo.open_pull(), repo.head()
    await mend(bot, repo)
    await bot.replay(await bot.run(repo, stale, BROKEN), MENDED)
    await bot.run(repo, "main", BROKEN, sha=old)
    assert issue.state == "closed"
    _, run = await on_pull(bot, repo, BROKEN)
    await bot.replay(run, MENDED)
    assert issue.state == "open", "it flipped on newer code"


async def test_each_active_branch_must_run_clean(bot, repo, github, issue):
    await on_main(bot, repo, BROKEN, "release/2.4")
    await mend(bot, repo)
    assert issue.state == "open"
    github.clock.advance(days=31)
    await mend(bot, repo)
    assert issue.state == "closed"


async def test_a_renamed_job_is_vouched_for_by_its_family(bot, repo):
    for _ in range(2):
        await on_main(
            bot, repo, {"memcheck (12.2)": failed(WRITE), "memcheck (13.0)": passed(CLEAN)}
        )
    await mend(bot, repo, {"memcheck (12.2)": cancelled(), "memcheck (13.0)": passed(CLEAN)})
    assert repo.issues[0].state == "open"
    await mend(bot, repo, {"memcheck (12.9)": passed(CLEAN)})
    assert repo.issues[0].state == "closed"


async def test_a_flake_needs_a_quiet_week_and_enough_runs(bot, repo, github):
    for _ in range(4):
        await flip_on_main(bot, repo, assertion())
    [issue] = repo.issues
    assert "7 quiet days and about " in issue.body and "1% of the time" in issue.body
    await mend(bot, repo, {"test": passed()})
    github.clock.advance(days=8)
    await on_pull(bot, repo, {"test": passed()})
    assert issue.state == "open"
    await mend(bot, repo, {"test": passed()})
    assert issue.state == "closed"


async def test_a_long_historys_rate_is_of_its_latest_results(bot, repo, github, monkeypatch):
    monkeypatch.setattr(issue_rates, "MAX_COUNTED", 2)
    await on_main(bot, repo, BROKEN)
    await on_main(bot, repo, MENDED)
    github.clock.advance(days=1)
    for _ in range(3):
        await on_main(bot, repo, BROKEN)
    [issue] = repo.issues
    await issue.say("maintainer", "/warpwatch explain")
    await bot.settle()
    assert "3 of 3 runs" in issue.body


async def test_five_come_from_one_run_worst_first_and_the_rest_wait(bot, repo, github):
    configure(repo, "rerun: {auto: false}\nissues: {per_day: 6}\n")
    jobs = {f"unit-{n}": failed(pytest_log(fails=[f"test_{n}.py::test_it"])) for n in "abc"}
    await on_main(bot, repo, jobs)
    jobs |= {"w": failed(WRITE), "x": failed(READ), "y": failed(STICKY), "z": failed(COMPILE_ERROR)}
    await on_main(bot, repo, jobs)
    assert len(repo.issues) == 5
    assert sum("assertion" in issue.title for issue in repo.issues) == 1
    await on_main(bot, repo, jobs)
    assert len(repo.issues) == 6
    github.clock.advance(hours=25)
    await on_pull(bot, repo, {"other": passed()})
    assert len(repo.issues) == 7


async def test_peoples_edits_survive(bot, repo, issue):
    body = f"Mine above.\n\n{issue.body}\n\nMine below.".replace("\n", "\r\n")
    await issue.edit(title="Our title", body=body)
    await on_main(bot, repo, MENDED)
    assert issue.title == "Our title"
    assert issue.body.startswith("Mine above.") and issue.body.endswith("Mine below.")
    assert (issue.body.count("**Rate:**"), "2 of 3 runs" in issue.body) == (1, True)


@ONCE_ON_POSTGRESQL
@pytest.mark.parametrize("action", ["not_planned", "duplicate", "delete", "transfer"])
@pytest.mark.parametrize("heard", [True, False], ids=["heard of", "not heard of"])
async def test_what_a_person_put_away_stays_away(bot, repo, github, issue, action, heard):
    github.webhooks.drop = lambda event: event.name == "issues" and not heard
    if action == "delete":
        await issue.delete()
    elif action == "transfer":
        await issue.transfer(github.add_repo("acme/other"))
    else:
        await issue.close(action)
    writes = len(github.writes)
    await on_main(bot, repo, BROKEN)
    assert len(github.writes) == writes


async def test_one_closed_as_mended_reopens_on_newer_code_only(bot, repo, issue):
    await issue.close()
    await bot.run(repo, "main", BROKEN, event="schedule")
    assert issue.state == "closed"
    await on_main(bot, repo, BROKEN)
    assert issue.state == "open"


async def test_one_that_a_person_reopened_needs_new_evidence(bot, repo, issue):
    await mend(bot, repo)
    await issue.reopen()
    await bot.settle()
    await mend(bot, repo, runs=2)
    assert issue.state == "open"
    await mend(bot, repo, runs=1)
    assert issue.state == "closed"


async def test_disabled_issues_are_no_error_and_may_be_enabled_later(bot, repo):
    repo.has_issues = False
    await on_main(bot, repo, {"racecheck": passed(RACE)})
    repo.has_issues = True
    await on_main(bot, repo, {"racecheck": passed(RACE)})
    assert len(repo.issues) == 1


async def test_the_config_can_turn_issues_off(bot, repo):
    configure(repo, "issues: {enabled: false}\n")
    await on_main(bot, repo, BROKEN)
    assert repo.issues == []


async def test_a_create_whose_answer_is_lost_is_not_repeated(bot, repo, github):
    github.faults.add("POST", "/issues$", after=True)
    await on_main(bot, repo, BROKEN)
    assert len(repo.issues) == 1
