"""`explain`, `flaky` and `help`, from a comment and from Slack."""

from bot.demo.github import failed
from bot.models.commands import HELP
from bot.triage.commands.from_comments import parse_comment
from tests.support.chat import READER, set_up
from tests.support.stories import (
    ONCE_ON_POSTGRESQL,
    WRITE,
    assertion,
    flip_on_main,
    on_main,
    on_pull,
)


@ONCE_ON_POSTGRESQL
async def test_explain_shows_an_excused_cause_in_full(bot, repo, chat):
    set_up(repo, "rerun: {auto: false}")
    await on_main(bot, repo, {"test": failed(WRITE)})
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert "**Evidence:**" not in pull.report
    said = await chat.obeys(pull, "explain", by=READER)
    assert "**Evidence:**" in pull.report
    assert "Broken on the base: Out-of-bounds write" in said or chat.medium == "github"
    assert "tracks no failure" in await chat.declines(await repo.open_issue("Other"), "explain")


async def test_slack_explains_a_run_of_a_branch(bot, repo, slack):
    run = await on_main(bot, repo, {"test": failed(WRITE)})
    await slack.command("U0READER", f"explain {run.url}")
    await bot.settle()
    assert "New: Out-of-bounds write in `fill_kernel`" in slack.responses[0].text


@ONCE_ON_POSTGRESQL
async def test_flaky_gives_the_worst_offenders_or_one_history(bot, repo, chat):
    pull = await repo.open_pull()
    assert "No failure has passed on a retry" in await chat.obeys(pull, "flaky", by=READER)
    for test in ("Sort.Stable", "Sort.Stable", "Sort.Empty"):
        await flip_on_main(bot, repo, assertion(test))
    worst = await chat.obeys(pull, "flaky", by=READER)
    assert 0 < worst.index("Sort.Stable") < worst.index("Sort.Empty")
    history = await chat.obeys(pull, "flaky sort.stable", by=READER)
    assert "`Sort.Stable` failed twice in the last 30 days, on `main`" in history
    assert "passed on a retry twice, tracked in" in history
    assert "Several tests match" in await chat.obeys(pull, "flaky Sort", by=READER)
    assert "no failure of its own" in await chat.obeys(pull, "flaky %", by=READER)


@ONCE_ON_POSTGRESQL
async def test_help_lists_every_command_and_gives_none(repo, chat):
    said = await chat.obeys(await repo.open_pull(), "help", by=READER)
    assert all(row.usage in said for row in HELP.values())
    assert parse_comment(said) == ()
    assert "retest" not in said.lower()


@ONCE_ON_POSTGRESQL
async def test_a_typo_gets_the_nearest_command(repo, chat):
    assert "`/warpwatch rerun [" in await chat.declines(await repo.open_pull(), "rerum")
