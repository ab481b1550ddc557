"""Events in, and what Warpwatch's own record then says."""

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.dashboard import HOME, failing
from tests.support.maintenance import counts, maintain
from tests.support.stories import (
    ON_SQLITE,
    WRITE,
    configure,
    findings,
    flip_on_main,
    on_main,
    on_pull,
    verdicts,
)


async def listed(visitor, listing, *keys):
    lines = (await visitor.json(f"/record/{listing}"))["lines"]["items"]
    return [tuple(line[key] for key in keys) for line in lines]


async def reversed_verdicts(visitor):
    lists = (await visitor.json("/record"))["lists"]
    return [
        (line["kind"], line["pull"], line["before"], line["after"], line["by"])
        for listing in ("wrongly-excused", "wrongly-blamed", "overruled")
        for line in lists[listing]["items"]
    ]


def job_hours(record, *names):
    return [round(record[f"{name}_job_hours"], 1) for name in names]


async def test_hours_and_reruns_add_up_to_their_lists(bot, repo, visitor):
    bot.queue.repeat = True
    saved, _ = await on_pull(bot, repo, {"test": failed(WRITE, minutes=120), "other": passed()})
    cured, run = await on_pull(bot, repo, {"test": lost(minutes=6)})
    await bot.replay(run, {"test": passed(minutes=30)})
    asked, run = await on_pull(bot, repo, {"test": failing(minutes=60)})
    await asked.say("maintainer", "/warpwatch rerun")
    await bot.settle()
    await bot.replay(run, {"test": failing(minutes=60)})
    outdated = await repo.open_pull()
    run = await repo.start_run(outdated, ["test"])
    await outdated.push()
    await run.play({"test": failing("Scan.Sum", minutes=600)})
    await bot.settle()

    record, overview = (await visitor.json("/record"))["record"], await visitor.json()

    assert job_hours(record, "saved", "spent", "requested", "would_save") == [2, 0.5, 1, 0]
    assert overview["automatic_reruns"] == {"total": 1, "helped": 1} == record["automatic_reruns"]
    assert overview["requested_reruns"] == {"total": 1, "helped": 0} == record["requested_reruns"]
    assert await listed(visitor, "saved", "pull") == [(saved.number,)]
    assert await listed(visitor, "helped", "pull", "automatic") == [(cured.number, True)]
    for listing in ("did-not-help", "against-advice"):
        assert await listed(visitor, listing, "pull", "rerun_by") == [(asked.number, "maintainer")]
    for path in ("", "/record"):
        assert "Reruns that helped 1 of 2" in (await visitor.page(path)).words
    assert "People overruled it once" in (await visitor.page()).words
    assert "Sort.Stable would probably fail again" in (await visitor.page("/record")).words
    assert (await visitor.get(f"{HOME}/record/flattering")).status == 404


@ON_SQLITE
async def test_observe_mode_sets_its_advice_beside_what_people_did(bot, github, repo, visitor):
    configure(repo, "mode: observe")
    await on_pull(bot, repo, {"test": failed(WRITE, minutes=120)})
    for result in (lost(minutes=30), failing()):
        _, run = await on_pull(bot, repo, {"test": result})
        await bot.replay(run)
    await on_pull(bot, repo, {"test": lost(minutes=30)})

    record = (await visitor.json("/record"))["record"]

    assert job_hours(record, "saved", "spent", "would_save", "would_spend") == [0, 0, 2, 1]
    results = {each["advice"]: (each["helped"], each["not_rerun"]) for each in record["advice"]}
    assert (results["rerun"], results["against"]) == ((1, 1), (1, 1))
    assert await listed(visitor, "would-rerun", "result") == [("not-rerun",), ("helped",)]
    assert "Job-hours it would have saved 2.0 h" in (await visitor.page("/record")).words
    assert github.writes == []


async def test_reversals_are_listed_worst_first_until_they_are_pruned(bot, github, repo, visitor):
    bot.queue.repeat = True
    await flip_on_main(bot, repo, failing())
    excused, run = await on_pull(bot, repo, {"test": failing()})
    assert verdicts(excused) == ["flaky"]
    for _ in range(2):
        await bot.replay(run, {"test": failing()})
    repo.push()
    blamed, _ = await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    await bot.run(repo, "main", {"memcheck": failed(WRITE)})

    assert await reversed_verdicts(visitor) == [
        ("wrongly-excused", excused.number, "flaky", "new", None),
        ("wrongly-blamed", blamed.number, "new", "broken-base", None),
        ("wrongly-blamed", None, "new", "flaky", None),  # This is the first flip, on main.
    ]
    page = await visitor.page("/record")
    assert page.words.index("From flaky to new") < page.words.index("From new to broken-base")
    assert f"{HOME}/fingerprints/{findings(blamed.report)[0][0]}" in page.text

    github.clock.advance(days=181)
    await on_main(bot, repo, {"test": passed()})
    await maintain(bot, days=1)
    assert {"reversals", "failed_attempts"}.isdisjoint(await counts(bot, "repo_id", repo.id))


@ON_SQLITE
async def test_a_verdict_that_settles_as_jobs_arrive_is_not_reversed(bot, repo, visitor):
    pull = await repo.open_pull()
    run = await repo.start_run(pull, ["memcheck", "slow"])
    await run.finish_job("memcheck", failed(WRITE))
    await bot.settle()
    assert verdicts(pull) == ["new"]
    await bot.run(repo, "main", {"memcheck": failed(WRITE)})
    await run.finish()
    await bot.settle()

    assert verdicts(pull) == ["broken-base"]
    assert await reversed_verdicts(visitor) == []


@ON_SQLITE
@pytest.mark.parametrize(
    ("is_flaky", "command", "overruled"),
    [
        (False, "mark {} flaky", ("new", "flaky")),
        (False, "mute {}", ("new", "muted")),
        (False, "mark {} real", None),
        (True, "mark {} real", ("flaky", "real")),
        (True, "mark {} flaky", None),
    ],
)
async def test_only_a_command_against_the_verdict_overrules_it(
    bot, repo, visitor, is_flaky, command, overruled
):
    if is_flaky:
        await flip_on_main(bot, repo, failing())
    pull, _ = await on_pull(bot, repo, {"test": failing()})
    [(fingerprint, _)] = findings(pull.report)

    await pull.say("maintainer", f"/warpwatch {command.format(fingerprint)} <b>I looked</b>")
    await bot.settle()

    expected = [("overruled", pull.number, *overruled, "maintainer")] if overruled else []
    assert [each for each in await reversed_verdicts(visitor) if each[1]] == expected
    assert ("&lt;b&gt;I looked" in (await visitor.page("/record")).text) is bool(overruled)


async def test_a_new_run_of_the_same_commit_cancels_the_saving(bot, repo, visitor):
    pull, _ = await on_pull(bot, repo, {"test": failing(minutes=60)})
    assert job_hours((await visitor.json("/record"))["record"], "saved") == [1]

    await bot.run(repo, pull, {"test": passed()})

    assert job_hours((await visitor.json("/record"))["record"], "saved") == [0]
    assert await listed(visitor, "saved", "pull") == []
