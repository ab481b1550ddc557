"""A failure is judged by the code that its run tested, and not by the clock."""

from dataclasses import replace

import pytest

from bot.demo.github import failed
from bot.service.backfill import BeginBackfill
from tests.support.stories import (
    COMPILE_ERROR,
    ON_SQLITE,
    WRITE,
    advises,
    assertion,
    configure,
    on_main,
    on_pull,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

BROKEN, CLEAN = {"test": assertion()}, {"test": success()}
COPY, MERGE = "push", "pull_request"


@pytest.mark.parametrize(
    ("cut_while_clean", "event", "verdict"),
    [(True, COPY, "new"), (False, COPY, "broken-base"), (True, MERGE, "broken-base")],
)
async def test_the_base_excuses_only_code_that_has_its_fault(
    bot, repo, cut_while_clean, event, verdict
):
    await on_main(bot, repo, CLEAN)
    early = await repo.open_pull()
    await on_main(bot, repo, BROKEN)
    pull = early if cut_while_clean else await repo.open_pull()
    await bot.run(repo, pull, BROKEN, event=event)
    assert verdicts(pull) == [verdict]


# Main's results before the base commit, at it and after it; then the verdict.
BETWEEN = {
    "broken at the base": (CLEAN, BROKEN, None, "broken-base"),
    "broken on both sides": (BROKEN, None, BROKEN, "broken-base"),
    "broken before, with nothing after": (BROKEN, None, None, "broken-base"),
    "clean on both sides": (CLEAN, None, CLEAN, "new"),
    "clean at the base, and broken after": (None, CLEAN, BROKEN, "new"),
    "clean at the base, and broken on both sides": (BROKEN, CLEAN, BROKEN, "new"),
}


async def between(bot, repo, event, before, at_base, after):
    """Each of three commits of main may have a result, and the second is a pull request's base."""

    async def commit(results):
        return await on_main(bot, repo, results) if results else repo.push()

    await commit(before)
    await commit(at_base)
    pull = await repo.open_pull()
    await bot.run(repo, pull, BROKEN, event=event)
    await commit(after)
    return pull


@pytest.mark.parametrize("event", [COPY, MERGE])
@pytest.mark.parametrize("case", BETWEEN)
async def test_the_results_nearest_to_the_base_commit_decide(bot, repo, event, case):
    *results, verdict = BETWEEN[case]
    assert verdicts(await between(bot, repo, event, *results)) == [verdict]


@pytest.mark.parametrize("before", [None, CLEAN], ids=["nothing before", "clean before"])
async def test_a_failure_only_after_the_base_commit_is_probably_the_bases(bot, repo, before):
    pull = await between(bot, repo, MERGE, before, None, BROKEN)
    assert (verdicts(pull), "probably" in pull.report) == (["broken-base"], True)
    assert all(run.sha[:7] in pull.report for run in repo.runs if run.branch == "main")


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the old commit runs last"])
@pytest.mark.parametrize(
    ("old", "new", "verdict"), [(BROKEN, CLEAN, "new"), (CLEAN, BROKEN, "broken-base")]
)
async def test_results_are_ordered_by_commit(bot, repo, order, old, new, verdict):
    for sha, results in [(repo.push(), old), (repo.push(), new)][::order]:
        await bot.run(repo, "main", results, sha=sha)
    repo.push()
    pull, _ = await on_pull(bot, repo, BROKEN)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("own", "squash", "verdict"),
    [(True, False, "new"), (True, True, "new"), (False, False, "broken-base")],
)
async def test_a_pull_request_is_not_excused_by_its_own_merge(bot, repo, own, squash, verdict):
    pull, other = await repo.open_pull(), await repo.open_pull(author="author-2")
    run = await repo.start_run(pull, ["test", "slow"])
    await run.finish_job("test", assertion())
    await bot.settle()
    await (pull if own else other).merge(squash=squash)
    await bot.run(repo, "main", BROKEN)
    await bot.replay(run)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("checks_out", "verdict"), [("head", "new"), ("merge", "new"), ("main", "broken-base")]
)
async def test_a_dispatched_run_speaks_for_main_only_if_it_tests_main(
    bot, repo, checks_out, verdict
):
    pull, run = await on_pull(bot, repo, BROKEN)
    sha = {"head": pull.sha, "merge": run.tested.sha, "main": repo.head()}[checks_out]
    result = replace(assertion(), checkout=sha)
    await bot.run(repo, "main", {"test": result}, event="workflow_dispatch")
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("of_main", "issues"), [(False, 0), (True, 1)])
async def test_a_dispatched_run_of_a_pull_request_files_nothing(bot, repo, of_main, issues):
    sha = repo.head() if of_main else (await repo.open_pull()).sha
    await bot.run(repo, "main", {"test": failed(WRITE, checkout=sha)}, event="workflow_dispatch")
    assert len(repo.issues) == issues


@pytest.mark.parametrize(
    ("merged", "advice"), [(False, "Wait for a fix"), (True, "Update your branch")]
)
async def test_a_green_dispatched_run_of_a_fix_mends_main_only_once_it_is_merged(
    bot, repo, merged, advice
):
    await on_main(bot, repo, BROKEN)
    pull, _ = await on_pull(bot, repo, BROKEN)
    fix = await repo.open_pull(author="author-2")
    sha = await fix.merge() if merged else fix.sha
    repo.push()
    await bot.run(
        repo, "main", {"test": replace(success(), checkout=sha)}, event="workflow_dispatch"
    )
    assert (verdicts(pull), advises(pull, advice)) == (["broken-base"], True)


@pytest.mark.parametrize(
    ("later", "updated", "verdict", "advice"),
    [
        (BROKEN, False, "broken-base", "Wait for a fix"),
        (CLEAN, False, "broken-base", "Update your branch"),
        (CLEAN, True, "new", "Look at"),
    ],
)
async def test_a_copy_cut_while_main_was_broken_is_told_to_update(
    bot, repo, later, updated, verdict, advice
):
    await on_main(bot, repo, BROKEN)
    pull = await repo.open_pull()
    await on_main(bot, repo, later)
    await (pull.update_branch() if updated else pull.push())
    await bot.run(repo, pull, BROKEN, event=COPY)
    assert (verdicts(pull), advises(pull, advice)) == ([verdict], True)


async def merge_a_flake(bot, repo, into):
    pull, run = await on_pull(bot, repo, BROKEN, author="author-2", base=into)
    await bot.replay(run, CLEAN)
    await pull.merge()


@pytest.mark.parametrize(("seen_on", "verdict"), [("feature", "new"), ("main", "flaky")])
async def test_a_feature_branchs_flake_does_not_excuse_bringing_it_to_main(
    bot, repo, seen_on, verdict
):
    await merge_a_flake(bot, repo, into=seen_on)
    pull, _ = await on_pull(bot, repo, BROKEN, branch="feature")
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("reaches_main", "verdict"), [(False, "new"), (True, "flaky")])
async def test_a_feature_branchs_flake_counts_once_it_reaches_main(
    bot, repo, reaches_main, verdict
):
    await merge_a_flake(bot, repo, into="feature")
    feature = await repo.open_pull(branch="feature")
    if reaches_main:
        await feature.merge()
    pull, _ = await on_pull(bot, repo, BROKEN, author="author-3")
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("stacked", "verdict"), [(True, "new"), (False, "widespread")])
async def test_failures_stacked_on_a_change_do_not_excuse_it(bot, repo, stacked, verdict):
    pull, _ = await on_pull(bot, repo, BROKEN)
    for author in ("author-2", "author-3"):
        await on_pull(bot, repo, BROKEN, author=author, base=pull.branch if stacked else "main")
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize("flips", [False, True], ids=["it fails", "it flips"])
@pytest.mark.parametrize(("stacked", "issues"), [(True, 0), (False, 1)])
async def test_the_fault_of_one_unmerged_stack_is_not_filed(bot, repo, flips, stacked, issues):
    base = "main"
    for author in ("author-1", "author-2", "author-3"):
        pull, run = await on_pull(bot, repo, BROKEN, author=author, base=base)
        await bot.replay(run, CLEAN if flips else BROKEN)
        base = pull.branch if stacked else "main"
    assert len(repo.issues) == issues


@pytest.mark.parametrize(("stacked", "verdict"), [(True, "new"), (False, "flaky")])
async def test_flips_stacked_on_a_change_do_not_excuse_it(bot, repo, stacked, verdict):
    configure(repo, "rerun: {auto: false}\n")
    pull = await repo.open_pull()
    for author in ("author-2", "author-3"):
        base = pull.branch if stacked else "main"
        _, run = await on_pull(bot, repo, BROKEN, author=author, base=base)
        await bot.replay(run, CLEAN)
    await bot.run(repo, pull, BROKEN)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("on_base", "verdict"), [(BROKEN, "new"), (CLEAN, "widespread")])
async def test_others_who_have_it_from_a_later_base_excuse_nothing(bot, repo, on_base, verdict):
    await on_main(bot, repo, CLEAN)
    pull = await repo.open_pull()
    await on_main(bot, repo, on_base)
    for author in ("author-2", "author-3"):
        await on_pull(bot, repo, BROKEN, author=author)
    await bot.run(repo, pull, BROKEN, event=COPY)
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("earlier", "at_base", "verdict"), [(CLEAN, BROKEN, "broken-base"), (BROKEN, CLEAN, "new")]
)
async def test_a_base_commit_that_no_log_shows_may_be_built_later(
    bot, repo, earlier, at_base, verdict
):
    await on_main(bot, repo, earlier, event="schedule")
    repo.push()
    pull, _ = await on_pull(bot, repo, {"test": replace(assertion(), hide_checkout=True)})
    await bot.run(repo, "main", at_base, event="schedule")
    assert verdicts(pull) == [verdict]


async def test_a_base_commit_with_no_run_keeps_its_place_when_a_backfill_comes(bot, github, repo):
    github.webhooks.drop = lambda event: event.name.startswith("workflow")
    await on_main(bot, repo, CLEAN)
    repo.push()
    pull = await repo.open_pull()
    for results in (CLEAN, BROKEN):
        await on_main(bot, repo, results)
    github.webhooks.drop = lambda event: False
    await bot.run(repo, pull, BROKEN, event=COPY)
    bot.queue.put(BeginBackfill(repo=repo.id))
    await bot.settle()
    assert verdicts(pull) == ["new"]


async def test_a_pull_request_is_not_excused_by_a_base_that_it_never_ran_on(bot, repo):
    await on_main(bot, repo, BROKEN, "release/1")
    await on_main(bot, repo, CLEAN)
    pull, _ = await on_pull(bot, repo, BROKEN)
    pull.base, pull.updated_at = "release/1", repo.world.clock.tick()
    await repo.send("pull_request", pull.event("edited"), pull.author)
    await bot.settle()
    assert (verdicts(pull), "a change of base" in pull.report) == (["new"], True)


async def test_a_base_commit_may_have_come_to_main_by_a_merge(bot, repo):
    await on_main(bot, repo, BROKEN)
    first = await repo.open_pull()
    repo.git.branches["next"] = first.sha
    await on_main(bot, repo, BROKEN)
    await first.merge()
    await bot.run(repo, "main", BROKEN)
    pull = await repo.open_pull(branch="next")
    await bot.run(repo, pull, BROKEN, event=COPY)
    assert verdicts(pull) == ["broken-base"]


async def test_a_fix_is_seen_after_many_runs_that_say_nothing(bot, repo):
    configure(repo, "rerun: {auto: false}\n")
    await on_main(bot, repo, BROKEN)
    pull, _ = await on_pull(bot, repo, BROKEN)
    for results in (*[{"test": failed(COMPILE_ERROR)}] * 4, CLEAN):
        await on_main(bot, repo, results)
    assert advises(pull, "Update")


async def test_an_old_flake_that_fails_every_attempt_of_the_base_is_the_bases(bot, repo):
    await bot.replay(await on_main(bot, repo, BROKEN), CLEAN)
    await on_main(bot, repo, CLEAN)
    run = await on_main(bot, repo, BROKEN)
    for _ in range(2):
        await bot.replay(run, BROKEN)
    pull, run = await on_pull(bot, repo, BROKEN)
    assert (verdicts(pull), run.reruns) == (["broken-base"], [])


async def test_what_breaks_old_commits_from_outside_stays_widespread_once_main_fails(bot, repo):
    await on_main(bot, repo, CLEAN)
    pulls = [await repo.open_pull(author=f"author-{number}") for number in range(3)]
    await on_main(bot, repo, BROKEN)
    for pull in pulls:
        await bot.run(repo, pull, BROKEN, event=COPY)
    assert [verdicts(pull) for pull in pulls] == [["widespread"]] * 3
