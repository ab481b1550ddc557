"""A failure is quarantined by a command or by the label, and only by someone with write access."""

import pytest

from bot.config import CONFIG_PATH
from bot.demo.github import failed
from bot.demo.github.world import MAINTAINER
from bot.models.quarantine import LABEL
from tests.polling.test_lost_history import lose_history
from tests.support.quarantine import (
    TRIAGER,
    broken_main,
    known_flake,
    listed,
    quarantine,
    toggle,
)
from tests.support.stories import (
    COMPILE_ERROR,
    EVERY_WAY_IN,
    ON_SQLITE,
    assertion,
    configure,
    findings,
    on_main,
    on_pull,
    pytest_log,
    several_on_main,
    success,
    tracked,
    verdicts,
)


def line(issue):
    return next((each for each in issue.body.splitlines() if "**Quarantine:**" in each), "")


@EVERY_WAY_IN
async def test_the_command_labels_the_issue_and_says_who_why_and_until_when(bot, github, repo):
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue, "ask @acme/kernels --> <b>soon</b>")
    assert listed(issue) == {tracked(issue)[0]: False}
    until = github.clock.advance(days=30).date()
    assert f"until {until}" in line(issue)
    assert "`maintainer`" in line(issue)
    assert "`ask @acme/kernels" in line(issue)
    assert issue.body.count("@acme/kernels") == 1
    await issue.say(MAINTAINER, "/warpwatch unquarantine")
    await bot.settle()
    assert (issue.labels, "lifted" in line(issue)) == (["warpwatch"], True)


@ON_SQLITE
@EVERY_WAY_IN
async def test_the_label_starts_and_ends_a_quarantine(bot, repo):
    issue = await known_flake(bot, repo)
    await toggle(bot, issue)
    assert listed(issue) == {tracked(issue)[0]: False}
    await toggle(bot, issue, by=TRIAGER)
    assert "warpwatch:quarantined" not in issue.body
    assert "lifted" in line(issue)


@ON_SQLITE
@EVERY_WAY_IN
@pytest.mark.parametrize("who", [TRIAGER, "github-actions[bot]"])
async def test_a_label_from_someone_without_write_access_quarantines_nothing(bot, repo, who):
    repo.permissions[TRIAGER] = "triage"
    issue = await known_flake(bot, repo)
    await toggle(bot, issue, by=who)
    assert LABEL not in issue.labels
    assert "warpwatch:quarantined" not in issue.body
    assert "write access" in line(issue)
    await quarantine(bot, issue)
    assert listed(issue)


@ON_SQLITE
@EVERY_WAY_IN
async def test_a_triager_cannot_put_back_a_label_before_we_see_that_it_was_off(bot, repo):
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    await issue.toggle_label(LABEL)
    await toggle(bot, issue, by=TRIAGER)
    assert LABEL not in issue.labels
    assert "warpwatch:quarantined" not in issue.body


@ON_SQLITE
async def test_a_strangers_command_quarantines_nothing(bot, repo):
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue, by="passer-by")
    assert (listed(issue), line(issue)) == ({}, "")
    assert "needs write access" in issue.bot_comments[-1].body


@ON_SQLITE
async def test_a_pull_requests_own_config_does_not_lengthen_a_quarantine(bot, github, repo):
    issue = await known_flake(bot, repo)
    files = {CONFIG_PATH: "quarantine: {days: 3000}"}
    pull, _ = await on_pull(bot, repo, {"test": assertion()}, files=files)
    await quarantine(bot, pull)
    assert f"until {github.clock.advance(days=30).date()}" in line(issue)


@ON_SQLITE
@EVERY_WAY_IN
async def test_it_lapses_and_the_label_renews_it(bot, github, repo):
    configure(repo, "quarantine: {days: 2}")
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    github.clock.advance(days=3)
    await on_main(bot, repo, {"test": success()})
    assert (LABEL in issue.labels, "lapsed on" in line(issue)) == (False, True)
    assert "warpwatch:quarantined" not in issue.body
    await toggle(bot, issue)
    assert listed(issue)


@ON_SQLITE
@pytest.mark.parametrize("by_us", [True, False])
async def test_it_ends_with_its_issue_and_does_not_return_with_it(bot, repo, by_us):
    issue = await broken_main(bot, repo)
    await quarantine(bot, issue)
    assert listed(issue) == {tracked(issue)[0]: True}
    if by_us:
        await several_on_main(bot, repo, 3, {"test": success()})
    else:
        await issue.close()
        await bot.settle()
    assert (issue.state, LABEL in issue.labels) == ("closed", False)
    await on_main(bot, repo, {"test": assertion()})
    assert (issue.state, LABEL in issue.labels) == ("open", False)
    assert "warpwatch:quarantined" not in issue.body


@ON_SQLITE
async def test_a_failure_that_joins_the_issue_later_is_not_covered(bot, repo):
    def fails(*names):
        tests = [f"tests/test_io.py::{name}" for name in names]
        return failed(pytest_log(fails=tests, error="KeyError: 'the stride table is missing'"))

    issue = await broken_main(bot, repo, fails("test_read"))
    await quarantine(bot, issue)
    [first] = tracked(issue)
    await on_main(bot, repo, {"test": fails("test_read"), "other": fails("test_write")})
    assert (len(tracked(issue)), list(listed(issue))) == (2, [first])
    assert "not covered" in line(issue)
    await quarantine(bot, issue)
    assert set(listed(issue)) == set(tracked(issue))


@ON_SQLITE
async def test_a_failure_with_no_issue_gets_one_and_its_rerun(bot, repo):
    await on_main(bot, repo, {"test": success()})
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), run.reruns, repo.issues) == (["new"], [], [])
    await quarantine(bot, pull)
    assert listed(repo.issues[0]) == {findings(pull.report)[0][0]: False}
    assert (verdicts(pull), len(run.reruns)) == (["flaky"], 1)
    for _ in range(2):
        await bot.replay(run, {"test": assertion()})
    assert verdicts(pull) == ["new"]


@ON_SQLITE
async def test_what_cannot_be_quarantined_is_answered_with_the_reason(bot, repo):
    await on_main(bot, repo, {"build": failed(COMPILE_ERROR)})
    await quarantine(bot, repo.issues[0])
    assert "running test" in repo.issues[0].bot_comments[-1].body
    issue = await known_flake(bot, repo)
    theirs = await repo.open_issue("Sorting is odd", by="passer-by")
    await issue.say(MAINTAINER, f"/warpwatch link {tracked(issue)[0]} #{theirs.number}")
    await bot.settle()
    await quarantine(bot, theirs)
    assert "lacks write access" in theirs.bot_comments[-1].body
    await toggle(bot, theirs)
    assert not any(listed(each) or LABEL in each.labels for each in repo.issues)


@ON_SQLITE
async def test_the_issue_of_a_costly_flake_offers_the_command(bot, repo):
    issue = await known_flake(bot, repo)
    assert "/warpwatch quarantine" not in issue.body
    for author in ("author-1", "author-2"):
        _, run = await on_pull(
            bot, repo, {"test": failed(assertion().log, minutes=45)}, author=author
        )
        await bot.replay(run, {"test": success()})
    assert "failed 3 jobs, on 2 pull requests, and cost 1.5 job-hours" in issue.body
    assert f"`/warpwatch quarantine {tracked(issue)[0]} REASON`" in issue.body
    await quarantine(bot, issue)
    assert "/warpwatch quarantine" not in issue.body


@ON_SQLITE
async def test_work_that_is_repeated_labels_once(bot, repo):
    bot.queue.repeat = True
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    assert listed(issue)
    assert len(issue.timeline) == 1


@ON_SQLITE
@pytest.mark.parametrize("way_in", ["workflow"])
async def test_a_lost_history_gets_the_quarantine_back_from_the_issue(bot, repo):
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue, "the cause is in the driver")
    before = line(issue)
    await lose_history(bot)
    await on_pull(bot, repo, {"test": assertion()})
    assert (line(issue), len(issue.timeline), len(repo.issues)) == (before, 1, 1)
    await issue.say(MAINTAINER, "/warpwatch unquarantine")
    await bot.settle()
    assert LABEL not in issue.labels


@ON_SQLITE
async def test_a_label_write_that_fails_is_made_again(bot, github, repo):
    issue = await known_flake(bot, repo)
    github.faults.add("POST", "/labels$", status=500)
    await quarantine(bot, issue)
    assert listed(issue)
    github.faults.add("DELETE", "/labels/", status=500)
    await issue.say(MAINTAINER, "/warpwatch unquarantine")
    await bot.settle()
    assert LABEL not in issue.labels


@ON_SQLITE
async def test_it_ends_even_if_its_issue_is_reopened_before_we_look(bot, repo):
    issue = await known_flake(bot, repo)
    await quarantine(bot, issue)
    await issue.close()
    await issue.reopen()
    await bot.settle()
    assert (LABEL in issue.labels, "closing" in line(issue)) == (False, True)
