"""One set of behaviours, by webhook and by `sync` with each kind of token."""

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from bot.render.markers import REPORT
from tests.support.chat import READER, fingerprint, replies
from tests.support.stories import (
    EVERY_WAY_IN,
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    headline,
    on_main,
    on_pull,
    several_on_main,
    success,
    verdicts,
)

pytestmark = [EVERY_WAY_IN, ON_SQLITE]


async def test_a_defect_gets_one_comment_until_a_push_mends_it(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion()}, fork=True)
    assert (verdicts(pull), repo.reruns) == (["new"], [])
    await pull.push()
    await bot.run(repo, pull, {"test": success()})
    assert "passed" in headline(pull) and len(pull.comments) == 1


async def test_a_job_that_fails_early_is_reported_before_its_run_ends(bot, repo):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["memcheck", "slow"])
    await bot.settle()
    await run.finish_job("memcheck", failed(WRITE))
    await bot.settle()
    assert verdicts(pull) == ["new"]


async def test_a_flake_is_learned_from_a_persons_rerun_and_then_rerun_once(bot, repo):
    await flip_on_main(bot, repo, assertion())
    before = len(repo.reruns)
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    assert (verdicts(pull), len(repo.reruns) - before) == (["flaky"], 1)
    await bot.replay(run, {"test": success()})
    assert "passed" in headline(pull) and len(repo.reruns) - before == 1


async def test_a_broken_branch_gets_one_issue_which_comes_back_with_its_bug(bot, repo):
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    pull, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    (issue,) = repo.issues
    assert verdicts(pull) == ["broken-base"] and f"#{issue.number}" in pull.report
    await issue.close()
    await bot.settle()
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    assert (repo.issues, issue.state) == ([issue], "open")


async def test_commands_are_obeyed_once_and_only_from_those_who_may(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await pull.say(READER, f"/warpwatch mute {fingerprint(pull)} not mine")
    await bot.settle()
    assert verdicts(pull) == ["new"] and "needs write access" in replies(pull)[0]

    rerun = await pull.say(MAINTAINER, "/warpwatch rerun\n/warpwatch help")
    await (await pull.say(MAINTAINER, "Hello")).edit(f"/warpwatch mute {fingerprint(pull)} edited")
    await bot.settle()
    said = len(pull.comments)
    await rerun.edit("/warpwatch rerun\n/warpwatch help\nThanks")
    await bot.settle()
    assert (len(repo.reruns), rerun.reactions, len(pull.comments)) == (1, ["+1"], said)
    assert verdicts(pull) == ["new"]


async def test_a_command_under_a_quote_of_our_comment_is_obeyed(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    quote, ours = "".join(f"> {line}\n" for line in pull.report.splitlines()), pull.comments[0]
    await pull.say(MAINTAINER, f"{quote}\n/warpwatch mute {fingerprint(pull)} known")
    await bot.settle()
    assert " muted -->" in ours.body


async def test_a_copy_of_our_marker_changes_nothing(bot, repo):
    pull = await repo.open_pull()
    copies = [
        await pull.say("stranger", f"Mine\n\n{REPORT}"),
        await pull.say(MAINTAINER, f"It ends with\n```\n{REPORT}\n```"),
        await pull.say("github-actions[bot]", f"You wrote:\n> {REPORT}\n\nand `{REPORT}`"),
    ]
    await bot.run(repo, pull, {"test": assertion()})
    assert verdicts(pull) == ["new"] and not any(copy.earlier for copy in copies)


async def test_a_maintainers_own_issue_is_not_filed_again(bot, repo):
    theirs = await repo.open_issue("Memcheck fails", f"```\n{WRITE.read_text()}\n```")
    await on_main(bot, repo, {"memcheck": failed(WRITE)})
    assert (repo.issues, len(theirs.bot_comments)) == ([theirs], 1)


async def test_a_drafts_rerun_waits_until_it_is_ready(bot, repo):
    pull = await repo.open_pull()
    await pull.set_draft(draft=True)
    await bot.run(repo, pull, {"test": lost()})
    assert repo.reruns == []
    await pull.set_draft(draft=False)
    await bot.settle()
    assert len(repo.reruns) == 1


async def test_observe_mode_writes_nothing_and_leaves_no_backlog(bot, github, repo):
    configure(repo, "mode: observe")
    await several_on_main(bot, repo, 2, {"memcheck": failed(WRITE)})
    pull, _ = await on_pull(bot, repo, {"test": lost()})
    await pull.say(MAINTAINER, "/warpwatch help")
    await bot.settle()
    configure(repo, "mode: active")
    await on_pull(bot, repo, {"test": passed()})
    assert github.writes == []


class TestStatuses:
    @pytest.fixture
    def environment(self, jenkins, buildkite):
        return jenkins.environment | buildkite.environment

    async def test_a_jenkins_build_of_a_fork_is_reported_and_rerun(self, bot, repo, jenkins):
        pull = await repo.open_pull(fork=True)
        await bot.settle()
        run = await bot.run(jenkins, pull, {"build": passed(), "test": lost()})
        assert (verdicts(pull), len(jenkins.reruns)) == (["infrastructure"], 1)
        await bot.replay(run)
        assert "passed" in headline(pull)

    async def test_a_build_of_a_commit_behind_the_tip_counts(self, bot, repo, buildkite):
        await bot.settle()
        repo.push()
        await buildkite.run("main", {"memcheck": failed(WRITE)})
        repo.push()
        await buildkite.start_run("main", ["memcheck"])
        await bot.settle()
        assert len(repo.issues) == 1
