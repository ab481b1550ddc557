"""`warpwatch explain`: its targets, its formats and its exit status."""

import re

import pytest

from bot.demo.github import failed, lost, passed
from bot.demo.github.auth import PERSON
from bot.demo.github.world import MAINTAINER
from tests.support.cli import warpwatch
from tests.support.experiments import answer, install
from tests.support.explain import cache, explain
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    on_pull,
    success,
)

__all__ = ["cache", "explain"]


async def failing(repo, results=None, **options):
    pull = await repo.open_pull(**options)
    await repo.run(pull, results or {"test": assertion()})
    return pull


async def test_the_json_has_the_keys_of_a_finding_and_the_verdict(repo, explain):
    pull = await failing(repo, {"memcheck": failed(WRITE), "build": passed()})
    done = await explain(pull)
    [cause] = done.json["causes"]
    assert (done.status, done.json["schema"], done.json["sha"]) == (1, 1, pull.sha)
    assert done.json["headline"].startswith("Fix the out-of-bounds write in fill_kernel")
    assert cause.keys() > warpwatch("analyze", "--format=json", WRITE).logs[0]["findings"][0].keys()
    assert (cause["verdict"], cause["rule"], cause["jobs"]) == ("new", "no-excuse", ["memcheck"])
    assert "no history" in cause["evidence"]


@ON_SQLITE
async def test_the_markdown_is_the_comment(bot, repo, explain):
    await bot.run(repo, "main", {"test": assertion()})
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    done = await explain(pull, "markdown")
    # Only a running bot files issues and decides on reruns.
    comment = re.sub(r", #\d+|\*\*Not rerun.*\n\n", "", pull.report)
    assert (done.status, done.out) == (0, comment)


@ON_SQLITE
@pytest.mark.parametrize("is_known", [True, False], ids=["a known flake", "a new optional failure"])
async def test_a_fault_that_reproduce_finds_shares_its_failure_s_blame(
    bot, repo, explain, database_url, monkeypatch, is_known
):
    install(repo, more="rerun: {auto: false}\noptional_jobs: [extra]")
    if is_known:
        await flip_on_main(bot, repo, assertion())
    pull, _ = await on_pull(bot, repo, {"test" if is_known else "extra": assertion()})
    await pull.say(MAINTAINER, "/warpwatch reproduce")
    await bot.settle()
    race = {"kind": "race", "fingerprint": "v1-0a", "title": "Shared-memory race"}
    await answer(bot, repo.dispatches[0], outcome="flaky", runs=9, failures=2, findings=[race])
    monkeypatch.setenv("DATABASE_URL", database_url)
    done = await explain(pull)
    advice = "This is probably not your change" if is_known else "Look at the shared-memory race"
    assert done.json["headline"].startswith(advice) and advice in pull.report
    assert done.status == (0 if is_known else 1)


async def test_the_text_has_no_markup_and_nothing_that_a_terminal_obeys(repo, explain):
    hostile = assertion(message="Value of: a_b * 2\x07 \x9b2J\n::error::x ##[error]y")
    pull = await failing(repo, {"memcheck": failed(WRITE), "test\x1b[2J": hostile, "gpu": lost()})
    done = await explain(pull, "text")
    assert done.out.startswith("Fix the") and "src/copying.cu:14" in done.out
    assert f"{repo.url}/actions/runs/" in done.out and "warpwatch scan" in done.out
    for raw in ("**", "`", "](", "<details", "<!--", "###", "\\", "\x1b", "\x07", "\x9b", "##["):
        assert raw not in done.out + done.err


async def test_each_form_of_a_target_is_taken(github, repo, explain):
    pull = await failing(repo, {"test": success()})
    link = f"github.com/{repo.name}/pull/{pull.number}"
    for target in (f"{repo.name}#{pull.number}", link, f"https://{link}/files?w=1#diff-1a"):
        assert (await explain(target)).json["headline"] == "Nothing to fix."


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("acme/gpulib", "OWNER/REPO#N"),
        ("acme/gpulib#0", "OWNER/REPO#N"),
        ("../..#1", "not a repository's name"),
        ("https://github.com/acme/gpulib/actions/runs/5", "warpwatch analyze"),
        ("acme/other#1", "no such repository"),
        ("acme/gpulib#1", "is an issue, not a pull request"),
        ("acme/gpulib#99", "no such pull request"),
    ],
)
async def test_a_wrong_target_is_named(repo, explain, target, said):
    await repo.open_issue("A question")
    done = await explain(target)
    assert (done.status, done.out, said in done.err) == (2, "", True)


async def test_another_hosts_link_is_not_asked_of_the_default_api(github, explain, monkeypatch):
    monkeypatch.setattr("bot.cli.urls.API_URL", github.api_url)
    done = await explain("https://git.example/acme/gpulib/pull/1")
    assert (done.status, done.calls, "set GITHUB_API_URL" in done.err) == (2, [], True)


async def test_the_exit_status_follows_what_must_be_fixed(repo, explain):
    pull = await repo.open_pull()
    done = await explain(pull)
    assert (done.status, "No run" in done.json["notes"][0]) == (0, True)
    run = await repo.start_run(pull, ["gpu", "test"])
    await run.finish_job("gpu", lost())
    done = await explain(pull)
    assert (done.status, done.verdicts, done.json["finished"]) == (0, ["infrastructure"], False)
    await run.finish()
    await repo.status(pull.sha, "other-ci", "failure")
    assert (await explain(pull)).status == 1
    tolerated = await failing(repo, {"test": failed("exit\n", continue_on_error=True)})
    assert (await explain(tolerated)).status == 0


async def test_what_keeps_the_bot_quiet_does_not_keep_it_from_answering(repo, explain):
    merged = await failing(repo, fork=True)
    await merged.merge()
    merged.fork_deleted = True
    ignored = await failing(repo, {"test": assertion("Join.Left")}, draft=True)
    await ignored.toggle_label("no-warpwatch")
    for pull, said in ((merged, "is merged"), (ignored, "ignore_label"), (ignored, "observe")):
        if said == "observe":
            configure(repo, "mode: observe\n")
        done = await explain(pull)
        assert (done.verdicts, said in done.json["notes"][0]) == (["new"], True)


async def test_a_token_that_may_only_read_is_enough(github, repo, explain, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", github.auth.workflow_token)
    github.faults.add(path="/permission|/annotations|/statuses", status=403, times=None)
    pull = await failing(repo, {"a": assertion(), "b": assertion(), "c": failed(None)}, fork=True)
    done = await explain(pull)
    assert (done.verdicts, "commit statuses" in done.json["notes"][0]) == (["new", "unknown"], True)
    assert sum("/permission" in call.path for call in done.calls) == 1


async def test_an_expired_log_is_an_unknown_cause(repo, explain):
    pull = await failing(repo)
    repo.runs[0].logs_expired = True
    done = await explain(pull)
    assert (done.status, "expired" in done.json["causes"][0]["evidence"]) == (1, True)


async def test_what_github_refuses_or_fails_is_never_taken_for_green(github, repo, explain):
    pull = await failing(repo)
    for status in (403, 502):
        github.faults.add(path="/actions/runs$", status=status, times=None)
        done = await explain(pull)
        assert (done.status, done.out, str(status) in done.err) == (2, "", True)
        github.faults.clear()
    github.auth.quota(PERSON).remaining = 8
    done = await explain(pull)
    assert (done.status, "rate limit" in done.err, "Try again after" in done.err) == (2, True, True)


async def test_a_short_rate_limit_is_waited_out(github, repo, explain):
    pull = await failing(repo)
    github.faults.throttle(path="/statuses", retry_after=0)
    done = await explain(pull)
    assert (done.verdicts, len(done.downloads)) == (["new"], 1)


async def test_a_workflow_with_no_list_of_its_own_is_found_among_the_rest(github, repo, explain):
    missing = github.faults.add(path="/workflows/.*/runs", status=404, times=None)
    await repo.run("main", {"test": assertion()})
    await repo.run("main", {"test": success()}, workflow="Other")
    done = await explain(await failing(repo, {"test": assertion()}))
    assert (done.verdicts, missing.hits) == (["broken-base"], 1)


async def test_ctrl_c_keeps_what_was_read(repo, explain, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    pull = await failing(repo)
    with monkeypatch.context() as patch:
        patch.setattr("bot.service.explain.learn.earlier_runs", interrupt)
        assert (await explain(pull)).status == 130
    done = await explain(pull)
    assert (done.verdicts, done.downloads) == (["new"], [])
