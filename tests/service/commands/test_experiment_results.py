"""What an experiment's run reports, and the answer when it reports nothing that can be used."""

from datetime import timedelta

import pytest

from bot.demo.github import cancelled, failed, lost, not_acquired, passed, timed_out
from bot.demo.github.world import MAINTAINER
from bot.logs.reader import read_log
from bot.render.triggers import BREAK
from bot.service.experiments import overdue
from tests.support.chat import replies
from tests.support.experiments import answer, install, result_line
from tests.support.maintenance import maintain
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    RACE,
    assertion,
    flip_on_main,
    on_main,
    on_pull,
    tracked,
)

pytestmark = ON_SQLITE

FLAKY = {"outcome": "flaky", "runs": 40, "failures": 6, "command": "./build/TEST --gtest_repeat=30"}
[THE_RACE] = read_log([RACE.read_bytes()]).causes


@pytest.fixture
async def ask(bot, repo):
    """Start an experiment on a pull request that fails, by default a new one."""
    install(repo, minutes=100_000)

    async def start(command="reproduce", pull=None):
        pull = pull or (await on_pull(bot, repo, {"test": assertion()}))[0]
        await pull.say(MAINTAINER, f"/warpwatch {command}")
        await bot.settle()
        return pull, repo.dispatches[-1]

    return start


async def test_each_way_to_end_gets_a_plain_answer(bot, ask):
    def printing(report, ending=failed, **options):
        return lambda run: ending(result_line(run, report, **options))

    order = {"outcome": "order-dependent", "after": ["Pool.Reserve"], "runs": 2, "failures": 2}
    pull = None
    for result, said in (
        (printing(FLAKY), "is flaky. It showed in 6 of 40 runs"),
        (printing(order), "needs `Pool.Reserve` to run first"),
        (printing(FLAKY | {"stopped": "signal"}, timed_out), "stopped early"),
        (printing("No such test", word="error"), "without a result: `No such test`"),
        (printing({"outcome": "not-reproduced"}), "no run showed the failure or passed"),
        (printing("{"), "malformed"),
        (printing("[" * 100_000), "malformed"),
        (printing(FLAKY | {"outcome": "fixed"}), "malformed"),
        (printing(FLAKY | {"failures": 41}), "malformed"),
        (printing(FLAKY | {"command": "x" * 2_000_000}), "too large"),
        (printing(FLAKY | {"fingerprint": "v1-0123456789ab"}), "not about what was asked"),
        (lambda run: passed("warpwatch-result another e30=\n"), "gave no result"),
        (lambda run: failed(COMPILE_ERROR), "The run failed: "),
        (lambda run: cancelled(by=MAINTAINER), "was cancelled"),
        (lambda run: lost(), "The run failed: "),
        (lambda run: not_acquired(), "before a runner took it"),
        (None, "never started"),
    ):
        pull, run = await ask(pull=pull)
        await (run.play({"experiment": result(run)}) if result else run.finish("startup_failure"))
        await bot.settle()
        assert said in replies(pull)[-1] and run.url in replies(pull)[-1], said
        assert said in pull.report and run.url in pull.report, said


async def test_what_the_tests_print_is_not_the_result_and_a_late_log_is_read(bot, ask):
    pull, run = await ask()
    forged = result_line(run, {"outcome": "not-reproduced"})
    real = result_line(run, FLAKY).encode()
    pieces = [
        forged.encode(),
        b"x" * 3_000_000,
        b"\n",
        real[:30],
        real[30:],
        b"+ " + forged.encode(),
    ]
    await bot.replay(run, {"experiment": passed(lambda: pieces, log_delay=9)})
    unread, read = replies(pull)
    assert "could not be read" in unread and "is flaky" in read and "is flaky" in pull.report


async def test_a_culprit_outside_the_range_and_a_fix_never_seen_to_fail_are_ignored(bot, repo, ask):
    for culprit in ("f" * 40, repo.head()):
        pull, run = await ask("bisect")
        await answer(bot, run, outcome="found", culprit=culprit)
        assert "not about what was asked" in replies(pull)[0]
    pull, run = await ask("verify")
    clean = {"runs": 9, "failures": 0}
    await answer(bot, run, outcome="fixed", before=clean, after=clean)
    assert "malformed" in replies(pull)[0]


async def test_a_range_and_an_unproven_fix_say_what_stood_in_the_way(bot, ask):
    unbuilt = {"runs": 0, "failures": 0, "problem": "the build failed"}
    pull, run = await ask("bisect")
    await answer(bot, run, outcome="range", candidates=[pull.sha], tried=[unbuilt, {}, unbuilt])
    assert "At 2 commits, the build failed." in pull.report
    _, run = await ask("verify", pull)
    await answer(bot, run, outcome="inconclusive", before={"runs": 5, "failures": 5}, after=unbuilt)
    assert f"and was not tested on `{pull.sha[:7]}`" in pull.report


@pytest.mark.parametrize("way_in", ["workflow"])
async def test_a_pass_with_no_news_follows_up_a_lost_run(bot, repo, github, monkeypatch):
    install(repo)
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    github.faults.add("POST", "/dispatches", status=204)
    await pull.say(MAINTAINER, "/warpwatch reproduce")
    await bot.settle()
    monkeypatch.setattr(overdue, "LISTED_WITHIN", timedelta(0))
    await bot.settle()
    assert "GitHub never started" in replies(pull)[0]


async def test_a_result_s_text_stays_text(bot, ask):
    pull, run = await ask()
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    text = f"```\n@everyone <!-- warpwatch:report -->\n/warpwatch rerun {token}"
    finding = {"kind": "race", "fingerprint": "v1-0a", "title": text, "excerpt": text, "tool": text}
    report = {
        "command": text,
        "after": [text],
        "notes": [text],
        "findings": [finding, {"kind": "of next year"}],
    }
    await answer(bot, run, **FLAKY | report | {"outcome": "order-dependent"})
    [reply] = [each.body for each in pull.bot_comments if "warpwatch:reply" in each.body]
    assert pull.report.count("<!-- warpwatch:report -->") == 1
    for body in (reply, pull.report):
        assert "````" in body and f"@{BREAK}everyone" in body
        assert token not in body and "\n/warpwatch" not in body


@pytest.mark.parametrize("seen_first", [False, True])
async def test_a_more_exact_finding_is_linked_to_the_bug(bot, repo, seen_first):
    install(repo)
    await flip_on_main(bot, repo, assertion(THE_RACE.test))
    if seen_first:
        await on_main(bot, repo, {"racecheck": failed(RACE)})
    issue = repo.issues[0]
    await issue.say(MAINTAINER, "/warpwatch reproduce")
    await bot.settle()
    keys = ("role", "kind", "fingerprint", "title", "function", "test", "tool", "excerpt")
    findings = [{key: getattr(THE_RACE, key) for key in keys}]
    await answer(bot, repo.dispatches[0], **FLAKY, findings=findings)
    assert "Race reported between" in issue.body and FLAKY["command"] in issue.body
    if seen_first:
        assert f"The same failure is reported in #{repo.issues[1].number}" in issue.body
    else:
        await on_main(bot, repo, {"racecheck": failed(RACE)})
        assert (repo.issues, THE_RACE.fingerprint in tracked(issue)) == ([issue], True)


async def test_a_run_that_we_never_hear_from_is_followed_up(bot, repo, github, ask):
    (missed, ended), (deleted, gone), (queued, _) = [await ask() for _ in range(3)]
    github.faults.add("POST", "/dispatches", status=204)
    dropped, _ = await ask()
    await ended.play({"experiment": passed(result_line(ended, FLAKY))})
    await github.webhooks.drain()
    bot.queue.ready.clear()
    repo.runs.remove(gone)
    for later in (15, 70, 75):
        await maintain(bot, minutes=later)
    for pull, said in (
        (missed, "is flaky"),
        (deleted, "was deleted"),
        (queued, "waited over an hour for a runner"),
        (dropped, "GitHub never started"),
    ):
        [reply] = replies(pull)
        assert said in reply
    await maintain(bot, hours=32)
    assert "No runner took its job" in queued.report
