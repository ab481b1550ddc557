"""Every reader gives the one stored verdict, and every list has the one meaning of "flaky"."""

import re
from pathlib import Path

import pytest

from bot.demo.github import cancelled, failed, lost, passed
from bot.history import backfill_summary
from bot.history.verdicts import CommitKey, load, of_commit
from bot.models.verdicts import NEVER_STARTED
from bot.service.backfill import BeginBackfill
from bot.service.comment import view
from bot.service.verdicts import assess
from bot.triage import excuses
from bot.triage import verdicts as rules
from bot.triage.vetoes import VETOES
from tests.support.chat import CHANNEL, MEMBERS, READER, fingerprint, set_up
from tests.support.stories import DISK_FULL, assertion, flip_on_main, on_main, on_pull, verdicts

NEVER_PASSED = "it has failed 3 times and never passed"


async def ask(bot, slack, command, by=READER):
    await slack.command(MEMBERS[by], command)
    await bot.settle()
    return slack.responses[-1].text


async def flake_key(visitor):
    return (await visitor.json("/fingerprints"))["failures"]["items"][0]["fingerprint"]


async def latest_verdict(visitor):
    page = await visitor.json(f"/fingerprints/{await flake_key(visitor)}")
    return page["verdicts"][0]


async def rerun_reason(visitor):
    return (await visitor.json("/decisions", subject="rerun"))["decisions"]["items"][0]["reason"]


async def nightly(bot, repo, jobs):
    return await bot.run(repo, "main", jobs, event="schedule", workflow="Nightly")


async def broken_verdicts(visitor):
    broken = (await visitor.json())["broken"]["items"]
    return [job["verdict"] for each in broken for job in each["jobs"]]


async def test_a_flake_that_fails_three_nightlies_is_new_everywhere(bot, repo, slack, visitor):
    set_up(repo, "rerun: {auto: false}", channel=CHANNEL)
    await flip_on_main(bot, repo, assertion())
    repo.push()
    said = []
    for _ in range(3):
        slack.messages.clear()
        run = await bot.run(repo, "main", {"test": assertion()}, event="schedule")
        said.append(await ask(bot, slack, f"explain {run.url}"))

    assert "Known flaky: Failed assertion" in said[1]
    assert "New: Failed assertion" in said[2]
    assert NEVER_PASSED in said[2]
    assert await rerun_reason(visitor) == "Sort.Stable would probably fail again"
    assert any("is broken" in each.text for each in slack.messages)
    shown = await latest_verdict(visitor)
    assert (shown["branch"], shown["sha"]) == ("main", run.sha)
    assert (shown["verdict"], shown["rule"]) == ("new", "flake-fails-repeatedly")
    assert await broken_verdicts(visitor) == ["new"]
    assert NEVER_PASSED in (await visitor.page(f"/fingerprints/{await flake_key(visitor)}")).words


async def test_on_a_pull_request_the_comment_agrees_too(bot, repo, slack, visitor):
    set_up(repo, "rerun: {auto: false}")
    await flip_on_main(bot, repo, assertion())
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == ["flaky"] == [(await latest_verdict(visitor))["verdict"]]
    for _ in range(2):
        await bot.run(repo, pull, {"test": assertion()})

    assert verdicts(pull) == ["new"]
    assert NEVER_PASSED in pull.report
    assert await rerun_reason(visitor) == "Sort.Stable would probably fail again"
    assert "New: Failed assertion" in await ask(bot, slack, f"explain {pull.url}")
    shown = await latest_verdict(visitor)
    assert (shown["pull"], shown["rule"]) == (pull.number, "flake-fails-repeatedly")
    assert NEVER_PASSED in shown["evidence"]


async def test_a_mark_reaches_the_stored_verdict_of_a_branch(bot, repo, slack, visitor):
    set_up(repo, "rerun: {auto: false}")
    run = await on_main(bot, repo, {"test": assertion()})
    assert (await latest_verdict(visitor))["rule"] == "no-excuse"
    await ask(bot, slack, f"mark {await flake_key(visitor)} flaky timing {run.url}", "maintainer")
    assert await broken_verdicts(visitor) == ["flaky"]


@pytest.mark.parametrize("flips_in", ["CI", "Nightly"])
async def test_a_flip_does_not_excuse_later_runs_of_its_commit(flips_in, bot, repo, slack):
    set_up(repo, channel=CHANNEL)
    await bot.replay(await on_main(bot, repo, {"a": assertion()}, workflow=flips_in))
    run = await nightly(bot, repo, {job: assertion() for job in "abcd"})

    assert run.reruns == []
    assert any("is broken" in each.text for each in slack.messages)
    said = await ask(bot, slack, f"explain {run.url}")
    assert "New: Failed assertion" in said and "failed 4 times with no pass since" in said


async def test_a_flake_that_passes_between_its_failures_stays_flaky(bot, repo, slack, visitor):
    set_up(repo, "rerun: {per_commit: 4}", channel=CHANNEL)
    for _ in range(4):
        run = await nightly(bot, repo, {"a": assertion()})
        assert len(run.reruns) == 1
        await bot.replay(run)

    assert (await latest_verdict(visitor))["rule"] == "known-flake"
    assert not any("is broken" in each.text for each in slack.messages)


@pytest.mark.parametrize(
    ("between", "rule"), [(passed(), "machine-fault"), (lost(), "machine-fault-repeats")]
)
async def test_a_machine_fault_repeats_only_with_no_pass_between(between, rule, bot, repo, visitor):
    set_up(repo, "rerun: {auto: false}")
    for result in (lost(), between, lost()):
        await nightly(bot, repo, {"a": result})
    assert (await latest_verdict(visitor))["rule"] == rule


@pytest.mark.parametrize("then", ["a run in progress", "a cancelled run", "fifteen days"])
async def test_marks_reach_the_run_that_is_broken_now(then, bot, github, repo, slack, visitor):
    set_up(repo, "rerun: {auto: false}")
    run = await on_main(bot, repo, {"a": assertion(), "b": passed()})
    if then == "fifteen days":
        github.clock.advance(days=15)
        await on_main(bot, repo, {"lint": passed()}, workflow="Lint")
    else:
        repo.push()
        newer = await repo.start_run("main", "ab")
        await newer.finish_job("a", assertion())
        if then == "a cancelled run":
            await newer.finish_job("b", cancelled(by="maintainer"))
            await newer.finish("cancelled")
    await bot.settle()

    for mark, verdict in (("flaky", "flaky"), ("real", "new")):
        await ask(bot, slack, f"mark {await flake_key(visitor)} {mark} why {run.url}", "maintainer")
        assert await broken_verdicts(visitor) == [verdict]


async def test_a_green_run_that_proves_a_flake_reaches_what_is_broken_now(bot, repo, visitor):
    set_up(repo, "rerun: {auto: false}")
    for result in (passed(), assertion(), passed(), assertion()):
        await on_main(bot, repo, {"a": result})
    await on_main(bot, repo, {"b": assertion()}, workflow="Nightly", event="schedule")
    assert await broken_verdicts(visitor) == ["new", "new"]
    await on_main(bot, repo, {"a": passed()})
    assert await broken_verdicts(visitor) == ["flaky"]


async def test_the_dashboard_lists_only_the_commits_that_showed_a_failure(bot, repo, visitor):
    pull, run = await on_pull(bot, repo, {"a": assertion()})
    await bot.replay(run)
    failing = pull.sha
    await pull.push()
    await bot.run(repo, pull, {"a": passed()})

    assert verdicts(pull) == ["intermittent"]
    page = await visitor.json(f"/fingerprints/{await flake_key(visitor)}")
    assert [(each["sha"], each["verdict"]) for each in page["verdicts"]] == [
        (failing, "intermittent")
    ]


async def test_a_backfill_leaves_verdicts_on_what_is_broken_now(bot, github, repo, visitor):
    github.webhooks.hold()
    await repo.run("main", {"test": assertion()})
    await github.webhooks.release(lambda events: [])
    await github.install()
    await bot.settle()
    assert await broken_verdicts(visitor) == ["new"]


async def test_a_slow_assessor_does_not_undo_a_newer_verdict(bot, repo, monkeypatch):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    key = CommitKey(repo.id, pull.sha, pull.number)
    async with bot.ctx.db.read() as session:
        old = await load(session, key)
    await pull.say("maintainer", f"/warpwatch mark {fingerprint(pull)} flaky timing")
    await bot.settle()
    project = await bot.ctx.project(repo.id)
    assert not await assess._store(project, key, old, [], {}, instead_of=old)
    async with bot.ctx.db.read() as session:
        [stored] = (await of_commit(session, key)).values()
    assert stored.judgement.rule == "marked"


async def test_chat_the_dashboard_and_the_backfill_list_the_same_flakes(bot, repo, slack, visitor):
    set_up(repo, "rerun: {auto: false}")
    await flip_on_main(bot, repo, assertion("Flips.OnMain"), job="a")
    for test, authors in (("Flips.ForOne", "xx"), ("Flips.ForTwo", "xy")):
        for author in authors:
            pull, run = await on_pull(bot, repo, {"b": assertion(test)}, author=author)
            await bot.replay(run)
    for fails in (False, True, False, True, False):
        red = {"c": assertion("Comes.AndGoes"), "d": failed(DISK_FULL)}
        await on_main(bot, repo, red if fails else dict.fromkeys(red, passed()))
    await flip_on_main(bot, repo, assertion("Marked.Real"), job="e")
    failures = (await visitor.json("/fingerprints"))["failures"]["items"]
    keys = {each["finding"]["test"]: each["fingerprint"] for each in failures}
    await pull.say("maintainer", f"/warpwatch mark {keys['Marked.Real']} real it is a bug")
    bot.queue.put(BeginBackfill(repo=repo.id))
    await bot.settle()

    flaky = {keys[test] for test in ("Flips.OnMain", "Flips.ForTwo", "Comes.AndGoes")}
    listed = (await visitor.json("/fingerprints", show="flaky"))["failures"]["items"]
    assert {each["fingerprint"] for each in listed} == flaky
    pages = {key: await visitor.json(f"/fingerprints/{key}") for key in keys.values()}
    assert {key for key, page in pages.items() if page["flaky"]} == flaky
    assert set(re.findall(r"v1-\w+", await ask(bot, slack, f"flaky {pull.url}"))) == flaky
    async with bot.ctx.db.read() as session:
        summary = await backfill_summary.of_backfill(session, repo.id)
    assert {each.finding.fingerprint for each in summary.flakes.worst} == flaky


def test_the_manual_lists_every_rule_and_veto():
    source = "".join(Path(module.__file__).read_text() for module in (rules, excuses, view))
    names = re.findall(r'Judgement\(\s*[Vv]erdict[\w.]*,\s+"([a-z-]+)"', source)
    assert len(set(names)) == len(names) > len(excuses.RULES)
    manual = (Path(__file__).parents[3] / "docs" / "verdicts.md").read_text()
    names += [NEVER_STARTED, *(veto.name for veto in VETOES)]
    assert [name for name in names if f"`{name}`" not in manual] == []
