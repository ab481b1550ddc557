"""What a repository's config file turns on and off."""

from bot.demo.github import failed, lost
from bot.service.context import Project
from tests.support.stories import WRITE, configure, on_main, on_pull, verdicts


async def test_observe_mode_writes_nothing_but_remembers(bot, repo, github):
    configure(repo, "mode: observe\n")
    await on_main(bot, repo, {"test": failed(WRITE)})
    await on_pull(bot, repo, {"test": lost()})
    assert github.writes == []
    configure(repo, "mode: active\n")
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["broken-base"]


async def test_other_workflows_are_left_alone(bot, repo, github):
    configure(repo, "workflows: [gpu*]\n")
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"test": failed(WRITE)}, workflow="Docs")
    assert github.writes == []
    await bot.run(repo, pull, {"test": failed(WRITE)}, workflow="GPU tests")
    assert verdicts(pull) == ["new"]


async def test_a_bad_file_with_no_good_one_before_it_means_observe(bot, repo, github):
    configure(repo, "mdoe: active\n")
    await on_pull(bot, repo, {"test": failed(WRITE)})
    assert github.writes == []


async def test_the_last_good_file_holds_and_the_comment_says_so(bot, repo):
    configure(repo, "rerun: {auto: false}\n")
    await on_pull(bot, repo, {"test": lost()})
    configure(repo, "rerun: {atuo: true}\n")
    pull, run = await on_pull(bot, repo, {"test": lost()})
    assert run.reruns == []
    assert "did you mean 'auto'" in pull.report


async def test_a_repositorys_own_signature_names_a_cause(bot, repo):
    signature = "{name: licence, pattern: 'licen.e server .* unreachable', kind: infrastructure}"
    configure(repo, f"signatures: [{signature}]\n")
    pull, run = await on_pull(bot, repo, {"test": failed("license server lm1 is unreachable\n")})
    assert (verdicts(pull), len(run.reruns)) == (["infrastructure"], 1)


async def test_a_handler_that_forgets_observe_mode_still_writes_nothing(
    bot, repo, github, monkeypatch
):
    configure(repo, "mode: observe\n")
    monkeypatch.setattr(Project, "writes_enabled", True)
    await repo.run("main", {"test": failed(WRITE)})
    pull = await repo.open_pull()
    await repo.run(pull, {"test": lost()})
    await pull.say("maintainer", "/warpwatch help")
    await bot.queue.drain()
    assert github.writes == []
    assert {reason for _, reason in bot.queue.failures} == {"RefusedError: mode: observe is set"}
