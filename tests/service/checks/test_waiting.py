"""The check never passes, even for a moment, while a job is going or a rerun is planned."""

import pytest

from bot.demo.github import cancelled, failed, lost, passed, skipped
from bot.demo.github.world import MAINTAINER
from bot.service.checks.sync import EndQuietPeriod
from tests.support.maintenance import maintain
from tests.support.quarantine import enable_check, ever_passed, known_flake, state
from tests.support.stories import (
    EVERY_WAY_IN,
    ON_SQLITE,
    assertion,
    configure,
    on_main,
    on_pull,
    success,
)

pytestmark = ON_SQLITE

GREEN = {"test": passed()}


@EVERY_WAY_IN
async def test_it_waits_for_jobs_and_a_rerun_and_then_passes(bot, github, repo):
    pull = await repo.open_pull()
    await bot.settle()
    assert state(repo, pull.sha) == "pending"
    run = await repo.start_run(pull, ["build", "test"])
    await run.finish_job("build", passed())
    await bot.settle()
    await run.play({"test": lost()})
    await bot.settle()
    assert (len(run.reruns), state(repo, pull.sha)) == (1, "pending")
    assert not ever_passed(repo, pull.sha)
    await bot.replay(run)
    assert state(repo, pull.sha) == "success"
    assert "Warpwatch`" not in pull.report
    await bot.settle()
    assert (
        len([call for call in github.writes if "/check" in call.path or "/statuses" in call.path])
        <= 4
    )


@EVERY_WAY_IN
async def test_a_pass_is_withdrawn_when_more_work_appears(bot, repo):
    pull, run = await on_pull(bot, repo, GREEN)
    assert state(repo, pull.sha) == "success"
    await run.rerun_by_person("all")
    await bot.settle()
    assert state(repo, pull.sha) == "pending"
    await bot.replay(run, {"test": assertion()})
    assert state(repo, pull.sha) == "failure"


async def test_with_no_history_a_quiet_period_is_pending_work(bot, repo):
    bot.queue.max_wait = 5
    pull, _ = await on_pull(bot, repo, GREEN)
    waits = [left for left, work in bot.queue.delayed if isinstance(work, EndQuietPeriod)]
    assert 0 < max(waits) < 30
    assert (state(repo, pull.sha), await bot.queue.pending() > 0) == ("pending", True)
    late = await repo.start_run(pull, ["gpu"], workflow="GPU")
    bot.queue.max_wait = 60
    await bot.settle()
    assert not ever_passed(repo, pull.sha)
    await bot.replay(late)
    assert state(repo, pull.sha) == "success"


@pytest.mark.parametrize("news", ["a run", "a rerun", "a status"])
async def test_github_is_asked_for_what_no_event_has_told_yet(bot, repo, news):
    pull = await repo.open_pull()
    first, last = [await repo.start_run(pull, ["test"], workflow=name) for name in ("CI", "Docs")]
    await bot.replay(first)
    repo.installed = False
    if news == "a run":
        await repo.run(pull, {"gpu": assertion()}, workflow="GPU")
    elif news == "a rerun":
        await first.rerun_by_person("all")
    else:
        await repo.status(pull.sha, "other-ci", "pending")
    repo.installed = True
    await bot.replay(last)
    assert not ever_passed(repo, pull.sha)
    if news == "a run":
        await maintain(bot, hours=2)
        assert state(repo, pull.sha) == "failure"


async def test_it_waits_for_the_workflows_that_ran_on_each_recent_pull_request(bot, repo):
    for number in range(3):
        pull, _ = await on_pull(bot, repo, GREEN)
        await bot.run(repo, pull, GREEN, workflow="GPU")
        if number:
            await bot.run(repo, pull, GREEN, workflow="Docs")
        await pull.merge()
        await bot.run(repo, pull, GREEN, workflow="Backport")
    await on_pull(bot, repo, GREEN, fork=True, author="newcomer")
    pull, _ = await on_pull(bot, repo, GREEN)
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("pending", False)
    assert "`gpu.yml`" in repo.check(pull.sha).summary
    bot.queue.max_wait = 5
    await bot.run(repo, pull, GREEN, workflow="GPU", event="push")
    assert state(repo, pull.sha) == "success"


async def test_the_config_names_workflows_and_statuses_to_wait_for(bot, repo):
    configure(repo, "check: {enabled: true, wait_for: [GPU, 'cla/*']}\noptional_jobs: [coverage]")
    pull, _ = await on_pull(bot, repo, GREEN)
    await repo.status(pull.sha, "coverage", "failure")
    await bot.run(repo, pull, GREEN, workflow="GPU")
    for told, expected in (("pending",) * 2, ("failure",) * 2, ("success",) * 2):
        assert not ever_passed(repo, pull.sha)
        await repo.status(pull.sha, "cla/bot", told)
        await bot.settle()
        assert state(repo, pull.sha) == expected


@pytest.mark.parametrize(("wait_for", "expected"), [("null", "pending"), ("[]", "success")])
async def test_a_commit_with_no_run_passes_only_if_the_config_says_so(
    bot, repo, wait_for, expected
):
    configure(repo, f"check: {{enabled: true, wait_for: {wait_for}}}")
    pull = await repo.open_pull()
    await bot.settle()
    assert state(repo, pull.sha) == expected


async def test_runs_that_test_nothing_do_not_pass(bot, repo):
    held, broken, stopped = [await repo.open_pull(fork=True) for _ in range(3)]
    await repo.hold_run(held)
    await repo.fail_to_start(broken)
    await bot.run(repo, stopped, {"test": cancelled(by=MAINTAINER)})
    draft, _ = await on_pull(bot, repo, {"lint": passed(), "test": skipped()}, draft=True)
    pulls = (held, broken, stopped, draft)
    assert [state(repo, each.sha) for each in pulls] == ["pending", "failure", "failure", "pending"]
    assert not any(ever_passed(repo, each.sha) for each in pulls)


async def test_a_later_run_that_skips_a_failed_job_does_not_clear_it(bot, repo):
    pull, _ = await on_pull(bot, repo, {"lint": passed(), "test": assertion()})
    await bot.run(repo, pull, {"lint": passed(), "test": skipped()})
    assert not ever_passed(repo, pull.sha)
    await bot.run(repo, pull, {"lint": passed(), "test": success()})
    assert state(repo, pull.sha) == "success"


@EVERY_WAY_IN
async def test_a_merge_queue_keeps_its_entry_while_a_flake_is_rerun(bot, repo):
    await known_flake(bot, repo)
    pull, _ = await on_pull(bot, repo, {"test": success()})
    run = await bot.run(repo, pull, {"test": assertion()}, event="merge_group")
    assert (state(repo, pull.sha), state(repo, run.sha), len(run.reruns)) == (
        "success",
        "pending",
        1,
    )
    await bot.replay(run, {"test": success()})
    assert state(repo, run.sha) == "success"
    broken = await bot.run(repo, pull, {"test": assertion("Scan.Sum")}, event="merge_group")
    assert (state(repo, pull.sha), state(repo, broken.sha)) == ("success", "failure")


async def test_an_entry_that_has_left_the_queue_is_not_rerun(bot, repo):
    pull, _ = await on_pull(bot, repo, GREEN)
    run = await repo.start_run(pull, ["test"], event="merge_group")
    await repo.merge_group("checks_requested", run)
    await bot.settle()
    assert state(repo, run.sha) == "pending"
    await repo.merge_group("destroyed", run)
    await bot.settle()
    await bot.replay(run, {"test": lost()})
    assert run.reruns == []


@pytest.mark.parametrize("config", ["", "check: {enabled: true}\nmode: observe"])
async def test_it_is_off_unless_enabled_and_active(bot, github, repo, config):
    configure(repo, config)
    pull, _ = await on_pull(bot, repo, GREEN)
    assert not [call for call in github.calls if "check-runs" in call.path]
    enable_check(repo)
    await on_main(bot, repo, GREEN)
    await maintain(bot)
    assert state(repo, pull.sha) == "success"


async def test_an_installation_without_the_permission_works_as_before(bot, github, repo):
    github.app.permissions["checks"] = "read"
    pull, run = await on_pull(bot, repo, {"test": lost()})
    await bot.replay(run)
    assert (bool(pull.report), len(run.reruns), repo.checks) == (True, 1, [])
    assert not [call for call in github.calls if call.status == 403]
    github.app.permissions["checks"] = "write"
    await github.accept_permissions(repo)
    await bot.settle()
    assert state(repo, pull.sha) == "success"


async def test_repeated_work_adds_no_check_and_no_annotation(bot, repo):
    bot.queue.repeat = True
    pull, _ = await on_pull(bot, repo, {"test": failed(assertion().log)})
    assert [len(each.annotations) for each in repo.checks] == [1]
    await repo.send("check_run", {"action": "rerequested", "check_run": repo.checks[0].json()})
    bot.queue.repeat = False
    await bot.settle()
    assert [(each.state, len(each.annotations)) for each in repo.checks] == [("failure", 1)] * 2
    assert repo.check(pull.sha) is repo.checks[1]


async def test_a_held_run_is_still_waited_for_after_a_skipped_one(bot, repo):
    pull = await repo.open_pull(fork=True)
    await repo.hold_run(pull)
    await (await repo.start_run(pull, [])).finish("skipped")
    await bot.settle()
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("pending", False)


async def test_a_pull_request_that_becomes_a_draft_waits_for_what_that_skips(bot, repo):
    pull = await repo.open_pull()
    await pull.set_draft(draft=True)
    await bot.run(repo, pull, {"build": passed(), "test": skipped()})
    await pull.set_draft(draft=False)
    await bot.run(repo, pull, {"build": cancelled(by=MAINTAINER), "test": skipped()})
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)


@pytest.mark.parametrize("event", ["pull_request_review", "pull_request_target"])
async def test_each_events_run_counts_by_itself(bot, repo, event):
    pull = await repo.open_pull()
    await bot.run(repo, pull, {"test": assertion()}, event=event)
    await bot.run(repo, pull, {"test": success()})
    assert (state(repo, pull.sha), ever_passed(repo, pull.sha)) == ("failure", False)


@pytest.mark.parametrize("is_a_twin", [True, False])
@pytest.mark.parametrize(("later", "expected"), [(passed(), "success"), (skipped(), "failure")])
async def test_a_cancelled_run_is_replaced_only_by_one_that_ran_its_jobs(
    bot, repo, is_a_twin, later, expected
):
    pull = await repo.open_pull()
    stopped = dict.fromkeys(("build", "test (${{ matrix.cuda }})"), cancelled(by=MAINTAINER))
    await bot.run(repo, pull.branch if is_a_twin else pull, stopped)
    await bot.run(repo, pull, {"build": passed(), "test (13.0)": later})
    assert state(repo, pull.sha) == expected


async def test_a_new_base_expects_what_ran_on_the_others_and_one_pull_is_no_history(bot, repo):
    first, _ = await on_pull(bot, repo, GREEN)
    await bot.run(repo, first, GREEN, workflow="GPU")
    await on_pull(bot, repo, GREEN, draft=True)
    pull, _ = await on_pull(bot, repo, GREEN, base="release/2")
    assert "`gpu.yml`" in repo.check(pull.sha).summary
    bot.queue.max_wait = 5
    await bot.run(repo, pull, GREEN, workflow="GPU")
    assert not ever_passed(repo, pull.sha)


async def test_maintenance_and_the_button_make_up_for_events_that_never_come(bot, repo):
    pull = await repo.open_pull()
    await bot.settle()
    repo.installed = False
    run = await repo.run(pull, {"test": assertion()})
    repo.installed = True
    await maintain(bot)
    assert state(repo, pull.sha) == "failure"
    repo.installed = False
    await run.rerun_by_person()
    await run.play({"test": success()})
    repo.installed = True
    await repo.send("check_run", {"action": "rerequested", "check_run": repo.checks[-1].json()})
    await bot.settle()
    assert state(repo, pull.sha) == "success"


@pytest.mark.parametrize("way_in", ["person"])
async def test_a_pass_of_sync_looks_for_a_status_that_is_waited_for(bot, repo):
    configure(repo, "check: {enabled: true, wait_for: [CI, cla]}")
    pull, _ = await on_pull(bot, repo, GREEN)
    await repo.status(pull.sha, "cla", "success")
    await bot.settle()
    assert state(repo, pull.sha) == "success"
