"""From an empty cache, `explain` gives the verdict that webhooks gave."""

from functools import partial

import pytest

from bot.demo.github import cancelled, failed, timed_out
from tests.service.verdicts import test_base_commit as base
from tests.service.verdicts import test_passes as passes
from tests.service.verdicts import test_strangers as strangers
from tests.service.verdicts import test_vetoes as vetoes
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    assertion,
    findings,
    headline,
    on_main,
    on_pull,
    success,
)

pytestmark = ON_SQLITE

BROKEN, CLEAN = base.BROKEN, base.CLEAN


def story(play, *arguments):
    return lambda bot, repo: play(bot, repo, *arguments)


async def a_job_that_was_cancelled_at_the_base_commit(bot, repo):
    await on_main(bot, repo, {"conda": success(), "wheel": success()})
    await on_main(bot, repo, {"conda": assertion(), "wheel": cancelled()})
    await on_pull(bot, repo, {"conda": assertion(), "wheel": assertion()})
    await on_main(bot, repo, {"conda": assertion(), "wheel": success()})


async def the_same_on_main_and_here(bot, repo, result):
    await on_main(bot, repo, {"test": result})
    await on_pull(bot, repo, {"test": result})


async def a_flip_on_an_earlier_push(bot, repo):
    pull, run = await on_pull(bot, repo, BROKEN, fork=True)
    await bot.replay(run, CLEAN)
    await pull.push()
    await bot.run(repo, pull, CLEAN)


async def a_failure_in_the_merge_queue(bot, repo):
    pull, _ = await on_pull(bot, repo, CLEAN)
    await bot.run(repo, pull, {"test": failed(WRITE)}, event="merge_group")
    await pull.push()
    await bot.run(repo, pull, CLEAN)
    await bot.run(repo, pull, BROKEN, event="merge_group")


async def results_on_main(bot, repo, history):
    bot.github.webhooks.hold()  # The bot's probes would turn these failures into flips.
    for results in history:
        repo.push()
        await repo.run("main", results)
    await repo.run(await repo.open_pull(), BROKEN)
    bot.github.faults.add("POST", "/rerun", status=403, times=None)
    await bot.github.webhooks.release()
    await bot.settle()


between = partial(story, base.between)
STORIES = {
    "a copy, between two failures": between(base.COPY, BROKEN, None, BROKEN),
    "clean between two failures": between(base.MERGE, BROKEN, CLEAN, BROKEN),
    "broken only after the base commit": between(base.MERGE, CLEAN, None, BROKEN),
    "mended near the base commit": between(base.COPY, BROKEN, None, CLEAN),
    "an old commit that ran last": story(
        base.test_results_are_ordered_by_commit, -1, BROKEN, CLEAN, "new"
    ),
    "its own merge": story(
        base.test_a_pull_request_is_not_excused_by_its_own_merge, True, True, "new"
    ),
    "a dispatched run of the change": story(
        base.test_a_dispatched_run_speaks_for_main_only_if_it_tests_main, "merge", "new"
    ),
    "a dispatched run of main": story(
        base.test_a_dispatched_run_speaks_for_main_only_if_it_tests_main, "main", "broken-base"
    ),
    "a base that is mended": story(base.test_a_fix_is_seen_after_many_runs_that_say_nothing),
    "others on a later, broken base": story(
        base.test_others_who_have_it_from_a_later_base_excuse_nothing, BROKEN, "new"
    ),
    "others on a clean base": story(
        base.test_others_who_have_it_from_a_later_base_excuse_nothing, CLEAN, "widespread"
    ),
    "a stack": story(base.test_failures_stacked_on_a_change_do_not_excuse_it, True, "new"),
    "a base that no log shows": story(
        base.test_a_base_commit_that_no_log_shows_may_be_built_later, BROKEN, CLEAN, "new"
    ),
    "a test that main skips": story(
        passes.test_main_is_clean_only_where_the_test_ran_and_passed, passes.SKIPS, False
    ),
    "a flip on main": story(
        passes.test_a_rerun_that_skips_the_test_is_no_flip, passes.PASSES, "flaky"
    ),
    "only a nightly runs the job": story(
        vetoes.test_another_workflows_job_excuses_only_its_own_configuration, "arm64", "broken-base"
    ),
    "sick machines": story(
        vetoes.test_it_is_the_machines_if_they_fail_others_too, 6, "infrastructure"
    ),
    "two strangers' flips": story(
        strangers.test_two_strangers_cannot_plant_a_flake, "stranger", False
    ),
    "two writers' flips": story(strangers.test_two_strangers_cannot_plant_a_flake, "writer", True),
    "a cancelled job": a_job_that_was_cancelled_at_the_base_commit,
    "a timeout": story(the_same_on_main_and_here, timed_out("[ RUN      ] Sort.Big\n")),
    "an earlier push": a_flip_on_an_earlier_push,
    "a merge queue": a_failure_in_the_merge_queue,
    "two isolated failures": story(results_on_main, [CLEAN, BROKEN, CLEAN, BROKEN, CLEAN]),
    "two broken spells": story(results_on_main, [CLEAN, BROKEN, BROKEN] * 2 + [CLEAN]),
}


@pytest.mark.parametrize("play", STORIES.values(), ids=STORIES)
async def test_both_ways_give_one_verdict(bot, repo, explain, play):
    await play(bot, repo)
    reported = [pull for pull in repo.pulls if pull.report]
    pull = max(reported or repo.pulls, key=lambda each: each.author == "author-1")
    done = await explain(pull)
    ours = [(cause["fingerprint"], cause["verdict"]) for cause in done.json["causes"]]
    assert ours == findings(pull.report)
    if ours and ours[0][1] == "broken-base":
        assert done.json["headline"] in headline(pull).replace("`", "")
    assert len(done.calls) <= 40 and len(done.downloads) == len(set(done.downloads))
