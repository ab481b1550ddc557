"""What `explain` has read saves calls later, and misleads nothing."""

import asyncio
import json

import pytest

from bot.demo.github import failed
from tests.support.cli import warpwatch
from tests.support.stories import WRITE, assertion, success

BROKEN, CLEAN = {"test": assertion()}, {"test": success()}


async def on_main(repo, results):
    repo.push()
    return await repo.run("main", results)


async def on_pull(repo, results=BROKEN, **options):
    pull = await repo.open_pull(**options)
    return pull, await repo.run(pull, results)


async def test_it_follows_a_rerun_and_a_push_and_downloads_no_log_again(repo, explain):
    await on_main(repo, CLEAN)
    pull, run = await on_pull(repo)
    assert (await explain(pull)).verdicts == ["new"]
    again = await explain(pull)
    assert (again.verdicts, again.downloads) == (["new"], [])
    await run.rerun_by_person()
    await run.play(CLEAN)
    done = await explain(pull)
    assert (done.verdicts, done.status, len(done.downloads)) == (["intermittent"], 1, 1)
    await pull.push()
    assert (await explain(pull)).json["sha"] == pull.sha


async def test_an_old_failure_of_the_base_excuses_nothing_once_it_is_fixed(repo, explain):
    await on_main(repo, BROKEN)
    early, _ = await on_pull(repo)
    assert (await explain(early)).json["headline"].startswith("Wait for a fix")
    await on_main(repo, CLEAN)
    repo.push()
    late, _ = await on_pull(repo)
    assert (await explain(late)).verdicts == ["new"]
    assert (await explain(early)).json["headline"].startswith("Update your branch")


async def test_two_broken_spells_seen_in_part_are_no_flake(repo, explain, monkeypatch):
    with monkeypatch.context() as patch:  # Each of these reads just its own base commit's run.
        patch.setattr("bot.service.explain.learn.search_elsewhere", lambda _: asyncio.sleep(0))
        for index, results in enumerate([CLEAN, BROKEN, BROKEN, CLEAN, BROKEN, BROKEN, CLEAN]):
            await on_main(repo, results)
            if index not in (2, 5):
                pull, _ = await on_pull(repo)
                done = await explain(pull)
    assert done.verdicts == ["new"]


async def test_a_log_that_is_late_is_asked_for_again(repo, explain):
    pull, _ = await on_pull(repo, {"test": failed(WRITE, log_delay=2)})
    assert [(await explain(pull)).verdicts for _ in range(2)] == [["unknown"], ["new"]]


async def test_scan_completes_a_run_that_was_read_in_part(github, repo, explain):
    github.clock.advance(hours=-1)
    await on_main(repo, BROKEN | {"wheel": failed(WRITE)})
    pull, _ = await on_pull(repo)
    first = await explain(pull)
    github.calls.clear()
    scanned = await asyncio.to_thread(warpwatch, "scan", repo.name, "--format", "json")
    logs = [call.path for call in github.calls if call.path.endswith("/logs")]
    assert len(json.loads(scanned.out)["broken"]) == 2
    assert (len(first.downloads), len(logs)) == (2, 1)


async def test_after_a_scan_history_is_not_called_thin(github, repo, explain):
    pull, _ = await on_pull(repo)
    assert f"warpwatch scan {repo.name}" in (await explain(pull)).json["notes"][0]
    await asyncio.to_thread(warpwatch, "scan", repo.name)
    assert (await explain(pull)).json["notes"] == []


@pytest.mark.parametrize(("by", "verdict"), [("maintainer", "muted"), ("author-1", "new")])
async def test_a_maintainers_mute_on_the_pull_request_counts(repo, explain, by, verdict):
    pull, _ = await on_pull(repo)
    fingerprint = (await explain(pull)).json["causes"][0]["fingerprint"]
    await pull.say(by, f"/warpwatch mute {fingerprint} benign")
    assert (await explain(pull, afresh=True)).verdicts == [verdict]
    await pull.say("maintainer", f"/warpwatch unmute {fingerprint}")
    assert (await explain(pull)).verdicts == ["new"]
