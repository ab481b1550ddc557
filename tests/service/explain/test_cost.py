"""In a busy repository, `explain` makes few calls."""

import pytest

from bot.demo.github import passed
from tests.support.stories import assertion, findings, success

JOBS = [f"test (cuda-12.{n % 10}, py3.{n // 10 + 10})" for n in range(50)]
GREEN = passed()


def results(failing=(), test=None):
    return dict.fromkeys(JOBS, GREEN) | {
        JOBS[n]: assertion(test or f"Sort.Case{n}") for n in failing
    }


async def history(repo, runs, *, on_main=1):
    """Runs of which a tenth fail five jobs. Only one in `on_main` is main's."""
    for number in range(runs):
        failing = range(number % 45, number % 45 + 5) if number % 10 == 3 else ()
        repo.world.clock.advance(minutes=10)
        target = "main" if number % on_main == 0 else await repo.open_pull(author=f"dev-{number}")
        repo.push()
        await repo.run(target, results(failing, f"Other.Case{number}"))


@pytest.fixture(autouse=True)
def no_webhooks(github):
    github.clock.advance(days=-6)
    github.webhooks.drop = lambda event: True


async def test_forty_calls_are_enough_among_500_runs_of_50_jobs(github, repo, explain):
    five, calls = range(5), {}

    async def on_pull(failing, **options):
        pull = await repo.open_pull(**options)
        await repo.run(pull, results(failing))
        return pull

    repo.push()
    await repo.run("main", results(five))
    far_behind = await repo.open_pull()
    repo.push()
    without_a_run = await repo.open_pull()
    repo.push()
    await repo.run("main", results(five))
    await history(repo, 400)
    flake = await repo.run("main", results([7]))
    await flake.rerun_by_person()
    await flake.play({JOBS[7]: success("Sort.Case7")})
    await history(repo, 100, on_main=2)
    repo.push()
    await repo.run("main", results())
    for pull in (far_behind, without_a_run):
        await repo.run(pull, results(five), event="push")
    cases = {
        "green": (await on_pull([]), []),
        "new": (await on_pull([20]), ["new"]),
        "five, from a fork": (await on_pull(range(30, 35), fork=True), ["new"] * 5),
        "a flake": (await on_pull([7]), ["flaky"]),
        "far behind": (far_behind, ["broken-base"] * 5),
        "no run at the base commit": (without_a_run, ["broken-base"] * 5),
    }
    for name, (pull, verdicts) in cases.items():
        done = await explain(pull, afresh=True, output="markdown")
        calls[name] = len(done.calls)
        assert (name, [verdict for _, verdict in findings(done.out)]) == (name, verdicts)
        assert ("Update your branch" in done.out) == ("broken-base" in verdicts)
        assert len(done.downloads) == len(set(done.downloads))
    assert max(calls.values()) <= 40 and calls["green"] <= 10, calls
    assert len((await explain(await on_pull(range(50)), afresh=True)).calls) <= 120


async def test_a_nightly_is_found_among_runs_that_lack_its_job(repo, explain):
    await repo.run("main", {"memcheck": assertion()}, workflow="Nightly", event="schedule")
    for _ in range(120):
        repo.push()
        await repo.run("main", {"build": GREEN})
    pull = await repo.open_pull()
    await repo.run(pull, {"build": GREEN, "memcheck": assertion()})
    done = await explain(pull)
    assert (done.verdicts, len(done.calls) <= 30) == (["broken-base"], True)


async def test_a_flake_that_nobody_reran_is_found_before_older_runs_are_listed(repo, explain):
    for number in range(120):
        repo.push()
        await repo.run("main", {"test": assertion() if number % 10 == 3 else success()})
    pull = await repo.open_pull(fork=True)
    await repo.run(pull, {"test": assertion()})
    done = await explain(pull)
    assert (done.verdicts, len(done.calls) <= 40) == (["flaky"], True)
    assert not any("page" in call.query for call in done.calls)
