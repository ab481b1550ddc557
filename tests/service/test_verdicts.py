"""Verdicts from history that came in as events."""

import random

import pytest

from bot.demo.github import FakeGitHub, failed, passed
from bot.history import sightings
from tests.support.service import open_bot
from tests.support.stories import (
    CLEAN,
    WRITE,
    assertion,
    configure,
    flip_on_main,
    gtest,
    headline,
    on_main,
    on_pull,
    tracked,
    verdicts,
)

NO_RERUNS = "rerun: {auto: false}\n"


async def test_a_late_result_on_the_base_judges_again_and_so_does_its_fix(bot, repo):
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["new"]
    await on_main(bot, repo, {"test": failed(WRITE)})
    assert verdicts(pull) == ["broken-base"]
    await on_main(bot, repo, {"test": passed()})
    assert headline(pull).startswith("**Update your branch")


@pytest.mark.parametrize(
    ("workflow", "job", "words"),
    [
        ("CI", "tests (12.2)", "in the same job"),
        ("CI", "tests (13.0)", "in `tests (13.0)` of the same job family"),
        ("CI", "nightly", "in another job, `nightly`"),
        ("Nightly", "tests (12.2)", "in `tests (12.2)` of `nightly.yml`"),
    ],
)
async def test_the_base_is_matched_by_job_then_family_then_fingerprint(
    bot, repo, workflow, job, words
):
    await on_main(bot, repo, {job: failed(WRITE)}, workflow=workflow, event="schedule")
    pull, _ = await on_pull(bot, repo, {"tests (12.2)": failed(WRITE)})
    assert (verdicts(pull), words in pull.report) == (["broken-base"], True)


@pytest.mark.parametrize(("on_base", "verdict"), [(3, "new"), (4, "broken-base")])
async def test_the_base_is_not_blamed_for_a_job_that_it_passes(bot, repo, on_base, verdict):
    jobs = [f"test ({n})" for n in range(4)]
    everywhere = dict.fromkeys(jobs, failed(WRITE))
    await on_main(bot, repo, everywhere | dict.fromkeys(jobs[on_base:], passed(CLEAN)))
    pull, _ = await on_pull(bot, repo, everywhere)
    assert verdicts(pull) == [verdict]
    assert ("it fails `test (3)` here, and not on `main`" in pull.report) == (verdict == "new")


async def test_a_forks_main_is_not_the_base(bot, repo):
    await on_pull(bot, repo, {"test": failed(WRITE)}, fork=True, branch="main")
    pull, _ = await on_pull(bot, repo, {"test": failed(WRITE)}, author="author-2")
    assert (verdicts(pull), repo.issues) == (["new"], [])


async def test_the_same_test_failing_another_way_is_not_the_flake(bot, repo):
    await flip_on_main(bot, repo, assertion())
    pull, run = await on_pull(bot, repo, {"test": assertion(message="Value of: keys.empty()")})
    assert (verdicts(pull), run.reruns) == (["new"], [])


async def test_a_real_fault_with_a_flakes_fingerprint_is_found_out(bot, repo):
    await flip_on_main(bot, repo, assertion())
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    for _ in range(2):
        assert verdicts(pull) == ["flaky"]
        await bot.replay(run, {"test": assertion()})
    assert (verdicts(pull), len(run.reruns)) == (["new"], 2)


async def test_a_job_carried_into_a_later_attempt_is_no_new_evidence(bot, repo):
    configure(repo, NO_RERUNS)
    await flip_on_main(bot, repo, assertion())
    pull, run = await on_pull(bot, repo, {"test": assertion(), "other": passed()})
    for _ in range(2):
        await run.rerun_by_person("other")
        await bot.replay(run)
    assert verdicts(pull) == ["flaky"]


async def test_coming_and_going_twice_on_main_is_a_flip(bot, repo):
    configure(repo, NO_RERUNS)
    for result in (passed(), assertion(), passed(), assertion(), passed()):
        await on_main(bot, repo, {"test": result})
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == ["flaky"]


async def test_a_nightly_that_passes_on_the_same_commit_is_a_flip(bot, repo):
    configure(repo, NO_RERUNS)
    for result in (assertion(), passed()):
        await bot.run(repo, "main", {"test": result}, event="schedule")
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    assert verdicts(pull) == ["flaky"]


async def test_a_pass_under_another_seed_is_no_flip(bot, repo):
    run = await on_main(bot, repo, {"test": assertion(seed=1)})
    await bot.replay(run, {"test": passed(gtest(passes=["Sort.Stable"], seed=2))})
    await on_main(bot, repo, {"test": passed()})
    pull, _ = await on_pull(bot, repo, {"test": assertion(seed=3)})
    assert verdicts(pull) == ["new"]


async def test_the_warning_outlives_later_pushes_and_counts_once_merged(bot, repo):
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    await bot.replay(run)
    await pull.push()
    await bot.run(repo, pull, {"test": passed()})
    assert (verdicts(pull), "an earlier push" in pull.report) == (["intermittent"], True)
    await pull.merge()
    later, _ = await on_pull(bot, repo, {"test": assertion()}, author="author-2")
    assert verdicts(later) == ["flaky"]
    assert f"on #{pull.number}" in repo.issues[0].body


async def test_a_third_author_makes_it_widespread_for_all(bot, repo):
    pulls = [
        (await on_pull(bot, repo, {"test": failed(WRITE)}, author=f"author-{n}"))[0] for n in "123"
    ]
    assert [verdicts(pull) for pull in pulls] == [["widespread"]] * 3
    assert len(repo.issues) == 1


async def test_a_wide_matrix_does_not_crowd_out_the_other_authors(bot, repo, monkeypatch):
    monkeypatch.setattr(sightings, "MAX_SIGHTINGS", 3)
    jobs = {f"test ({n})": failed(WRITE) for n in range(3)}
    pulls = [(await on_pull(bot, repo, jobs, author=f"author-{n}"))[0] for n in "123"]
    assert [verdicts(pull) for pull in pulls] == [["widespread"]] * 3
    assert len(repo.issues) == 1


async def story(repo, settle):
    configure(repo, NO_RERUNS)
    await repo.run("main", {"test": passed(), "memcheck": passed()})
    await settle()
    repo.push()
    run = await repo.run("main", {"test": assertion(), "memcheck": failed(WRITE)})
    await settle()
    await run.rerun_by_person()
    await run.play({"memcheck": failed(WRITE)})
    pull = await repo.open_pull(fork=True)
    await repo.run(pull, {"test": assertion("Join.Left")})
    await settle()
    await pull.push()
    await repo.run(pull, {"test": assertion(), "memcheck": failed(WRITE), "x": assertion("A.B")})
    await settle()
    return pull


async def end_state(folder, order=None):
    folder.mkdir()
    async with (
        FakeGitHub() as github,
        open_bot(github, DATABASE_URL=f"sqlite:///{folder}/db") as bot,
    ):
        repo = github.add_repo()
        if order:
            github.webhooks.hold()
            github.webhooks.copies, bot.queue.repeat = 2, True
        pull = await story(repo, bot.settle)
        for event in order(github.webhooks.held) if order else ():
            await github.webhooks.deliver(event)
            await bot.settle()
        return sorted(verdicts(pull)), sorted((i.state, tracked(i)) for i in repo.issues)


async def test_events_twice_late_or_in_reverse_end_in_the_same_state(tmp_path):
    expected = await end_state(tmp_path / "in-order")
    assert expected[0] == ["broken-base", "flaky", "new"]
    assert await end_state(tmp_path / "reversed", lambda events: events[::-1]) == expected
    shuffled = await end_state(tmp_path / "shuffled", lambda e: random.Random(1).sample(e, len(e)))
    assert shuffled == expected
