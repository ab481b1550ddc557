"""`mute`, `unmute`, `mark` and `link`, from a comment and from Slack."""

from bot.demo.github import failed
from bot.demo.github.world import MAINTAINER
from tests.support.chat import READER, fingerprint, set_up
from tests.support.stories import (
    ONCE_ON_POSTGRESQL,
    RACE,
    assertion,
    on_main,
    on_pull,
    tracked,
    verdicts,
)


@ONCE_ON_POSTGRESQL
async def test_a_mute_takes_effect_at_once_and_can_be_taken_back(bot, repo, chat):
    set_up(repo, "rerun: {auto: false}")
    await on_main(bot, repo, {"racecheck": failed(RACE)})
    pull, _ = await on_pull(bot, repo, {"racecheck": failed(RACE)})
    [issue], key = repo.issues, fingerprint(pull)
    await chat.obeys(issue, f"mute {key} benign, token=hunter2hunter2 @acme/all")
    assert (verdicts(pull), issue.state) == (["muted"], "closed")
    assert MAINTAINER in pull.report
    assert "benign" in pull.report
    assert "hunter2" not in pull.report + issue.body
    await chat.obeys(pull, f"unmute {key}")
    assert (verdicts(pull), issue.state) == (["broken-base"], "open")


@ONCE_ON_POSTGRESQL
async def test_a_mark_overrules_the_verdict_until_auto(bot, repo, chat):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await chat.obeys(pull, f"mark {fingerprint(pull)} flaky depends on timing")
    assert verdicts(pull) == ["flaky"]
    assert "depends on timing" in pull.report
    await chat.obeys(pull, f"mark {fingerprint(pull)} auto")
    assert verdicts(pull) == ["new"]


@ONCE_ON_POSTGRESQL
async def test_a_link_moves_the_bug_to_that_issue(bot, repo, chat):
    set_up(repo, "rerun: {auto: false}")
    await on_main(bot, repo, {"racecheck": failed(RACE)})
    pull, _ = await on_pull(bot, repo, {"racecheck": failed(RACE)})
    ours, theirs = repo.issues[0], await repo.open_issue("Race in reduce", "My own words.")
    key = fingerprint(pull)
    assert "is a pull request" in await chat.declines(pull, f"link {key} #{pull.number}")
    assert "no issue" in await chat.declines(pull, f"link {key} #999")
    await chat.obeys(pull, f"link {key} #{theirs.number}")
    assert theirs.body.startswith("My own words.")
    assert f"**Linked here** by `{MAINTAINER}`" in theirs.body
    assert (tracked(theirs), tracked(ours), ours.state) == ([key], [], "closed")
    assert f"now tracked in #{theirs.number}" in ours.body
    assert f"#{theirs.number}" in pull.report
    await ours.reopen()
    await bot.settle()
    assert ours.state == "open"


@ONCE_ON_POSTGRESQL
async def test_each_needs_write_access_and_a_known_bug(bot, repo, chat):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    key, report = fingerprint(pull), pull.report
    for command in ("mute {} why", "unmute {}", "mark {} flaky why", "link {} #1"):
        assert "needs write access" in await chat.declines(pull, command.format(key), by=READER)
        assert "is unknown" in await chat.declines(pull, command.format("v1-000000000000"))
    assert pull.report == report


async def test_failures_of_unknown_cause_cannot_be_excused_together(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": failed(None)})
    await pull.say(MAINTAINER, f"/warpwatch mute {fingerprint(pull)} whatever")
    await bot.settle()
    assert verdicts(pull) == ["unknown"]
    assert "not one bug" in pull.bot_comments[-1].body


async def test_a_late_command_does_not_undo_a_newer_one(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    late = pull.add_comment(MAINTAINER, f"/warpwatch mark {fingerprint(pull)} flaky oops")
    await pull.say(MAINTAINER, f"/warpwatch mark {fingerprint(pull)} auto")
    await bot.settle()
    await repo.send("issue_comment", late.event("created"))
    await bot.settle()
    assert verdicts(pull) == ["new"]
