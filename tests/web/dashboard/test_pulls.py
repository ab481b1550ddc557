"""A pull request's page says what its comment says, and the comment leads there."""

import re

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.dashboard import HOME
from tests.support.maintenance import maintain
from tests.support.quarantine import broken_main, enable_check
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    configure,
    findings,
    headline,
    on_pull,
    success,
)

PUBLIC = "https://ci.example.org"


@pytest.fixture
def environment():
    return {"WARPWATCH_URL": PUBLIC}


def causes(listed):
    return [(each["fingerprint"], each["verdict"]) for each in listed]


async def test_the_page_agrees_with_the_comment_that_links_to_it(bot, repo, visitor):
    enable_check(repo)
    issue = await broken_main(bot, repo)
    jobs = {"test": assertion(), "memcheck": failed(WRITE), "other": lost()}
    pull, _ = await on_pull(bot, repo, jobs)

    page = await visitor.json(f"/pulls/{pull.number}")

    assert causes(page["causes"]) == findings(pull.report)
    assert [each["verdict"] for each in page["causes"]] == ["new", "broken-base", "infrastructure"]
    assert page["headline"] == re.sub(r"[*`]", "", headline(pull))
    assert page["summary"] == f"3 of 3 jobs failed on {pull.sha[:7]}."
    assert [each["issue"] for each in page["causes"]] == [None, issue.number, None]
    assert page["check"] == "failed"
    words = (await visitor.page(f"/pulls/{pull.number}")).words
    assert [each for each in page["causes"] if each["evidence"] not in words] == []
    assert "Invalid __global__ write" in words and "Not rerun" in words

    in_sight = pull.report.partition("<details>")[0]
    paths = [f"/pulls/{pull.number}", *(f"/fingerprints/{key}" for key, _ in findings(pull.report))]
    assert re.findall(rf"\({PUBLIC}{HOME}([^)]*)\)", in_sight) == paths


@ON_SQLITE
async def test_the_page_keeps_what_a_rerun_or_a_push_has_cleared(bot, repo, visitor):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    first, (own,) = pull.sha, findings(pull.report)
    await pull.push()
    run = await bot.run(repo, pull, {"test": lost()})
    (machine,) = findings(pull.report)
    await bot.replay(run, {"test": success()})

    page = await visitor.json(f"/pulls/{pull.number}")

    assert (page["headline"], page["causes"]) == ("Nothing to fix.", [])
    assert causes(page["other_causes"]) == [machine]
    assert [(each["sha"], causes(each["causes"])) for each in page["earlier_pushes"]] == [
        (first, [own])
    ]
    reruns = [each["choice"] for each in page["decisions"] if each["subject"] == "rerun"]
    assert reruns == ["made", "withheld"]


@ON_SQLITE
async def test_observe_mode_has_the_verdict_that_was_not_posted(bot, repo, visitor):
    configure(repo, "mode: observe")
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})

    words = (await visitor.page(f"/pulls/{pull.number}")).words

    assert pull.report is None
    assert "Fix the out-of-bounds write in fill_kernel." in words
    assert "What it would have posted" in words


@ON_SQLITE
async def test_a_cause_with_no_stored_verdict_is_shown_without_one(bot, repo, visitor):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    await pull.close()
    bot.github.clock.advance(days=50)
    await on_pull(bot, repo, {"test": passed()})
    await maintain(bot)

    page = await visitor.json(f"/pulls/{pull.number}")

    assert (page["headline"], page["causes"][0]["verdict"]) == ("", None)
    assert "Not assessed" in (await visitor.page(f"/pulls/{pull.number}")).words


@ON_SQLITE
async def test_a_run_that_never_started_has_no_history_to_link(bot, repo, visitor):
    pull = await repo.open_pull()
    await repo.fail_to_start(pull)
    await bot.settle()

    page = await visitor.page(f"/pulls/{pull.number}")

    assert "it never started" in page.words
    assert "/fingerprints/" not in page.text + pull.report


@ON_SQLITE
async def test_the_merge_queue_s_run_and_check_are_told_apart(bot, repo, visitor):
    enable_check(repo)
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await bot.run(repo, pull, {"test": success()})
    trial = await repo.start_run(pull, ["test"], event="merge_group")
    await repo.merge_group("checks_requested", trial)
    await trial.play({"test": failed(WRITE)})
    await bot.settle()

    assert (
        "CI passed CI failed in the merge queue"
        " The Warpwatch check passed The Warpwatch check failed in the merge queue"
    ) in (await visitor.page(f"/pulls/{pull.number}")).words


@ON_SQLITE
async def test_a_head_whose_runs_are_pruned_has_no_headline(bot, repo, visitor):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    bot.github.clock.advance(days=200)
    await on_pull(bot, repo, {"test": passed()})
    await maintain(bot, days=1)

    assert (await visitor.json(f"/pulls/{pull.number}"))["headline"] == ""
