"""Issues that an earlier release grouped otherwise are split or merged, with a pointer."""

from dataclasses import replace

from sqlalchemy import select

from bot.demo.github import failed
from bot.history.tables import FingerprintRow
from bot.triage.issues.grouping import bug_key
from tests.support.stories import (
    ON_SQLITE,
    assertion,
    on_main,
    pytest_log,
    several_on_main,
    tracked,
)

pytestmark = ON_SQLITE

NO_SOLVER, NO_LIST = "RuntimeError: eigensolver is not available", "TypeError: a list is no array"


def jobs(*errors):
    return {
        f"unit-{name}": failed(pytest_log(fails=[f"test_{name}.py::test_it"], error=error))
        for name, error in zip("ab", errors, strict=True)
    }


async def file_with_keys(bot, repo, monkeypatch, results, key):
    """File issues under another rule for grouping, and then give the keys as a migration does."""
    with monkeypatch.context() as patch:
        patch.setattr("bot.history.readings.bug_key", key)
        await several_on_main(bot, repo, 2, results)
    async with bot.ctx.db.write() as session:
        for bug in await session.scalars(select(FingerprintRow)):
            bug.bug_key = bug_key(bug.finding)


async def test_bugs_that_only_arrived_together_are_split(bot, repo, monkeypatch):
    results = jobs(NO_SOLVER, NO_LIST)
    await file_with_keys(bot, repo, monkeypatch, results, lambda _: "error:together")
    [old] = repo.issues
    both = set(tracked(old))
    await several_on_main(bot, repo, 2, results)
    _, new = repo.issues
    assert sorted(tracked(old) + tracked(new)) == sorted(both)
    assert f"moved to #{new.number}" in old.body and f"tracked in #{old.number}" in new.body


async def test_two_issues_of_one_error_are_merged_into_the_older(bot, repo, monkeypatch):
    results = jobs(NO_SOLVER, NO_SOLVER)
    await file_with_keys(bot, repo, monkeypatch, results, lambda f: f"error:{f.fingerprint}")
    await on_main(bot, repo, results)
    older, newer = repo.issues
    assert (len(tracked(older)), older.state, newer.state) == (2, "open", "closed")
    assert f"now tracked in #{older.number}" in newer.body and f"#{newer.number}" in older.body


async def test_a_duplicate_that_a_person_closed_keeps_the_other_open(bot, repo, monkeypatch):
    results = jobs(NO_SOLVER, NO_SOLVER)
    await file_with_keys(bot, repo, monkeypatch, results, lambda f: f"error:{f.fingerprint}")
    kept, duplicate = repo.issues
    await duplicate.close("duplicate")
    await on_main(bot, repo, results)
    assert (repo.issues, len(tracked(kept)), duplicate.state) == ([kept, duplicate], 2, "closed")


async def test_an_old_title_is_replaced_if_no_person_wrote_it(bot, repo):
    results = jobs(NO_SOLVER, NO_LIST)
    await several_on_main(bot, repo, 2, results)
    for issue, title in zip(repo.issues, ("Test failure in x_y", "Test failure"), strict=True):
        old = (
            "<!-- warpwatch:begin -->\n**Test failure in `x_y` on `main`.**\n<!-- warpwatch:end -->"
        )
        await issue.edit(title=title, body=old)
        await issue.say("maintainer", "/warpwatch explain")
    await bot.settle()
    assert ["Error: " in issue.title for issue in repo.issues] == [True, False]


async def test_a_bare_title_gains_the_message_that_a_later_log_gives(bot, repo):
    await several_on_main(bot, repo, 2, {"unit": assertion()})
    async with bot.ctx.db.write() as session:
        for bug in await session.scalars(select(FingerprintRow)):
            bug.finding = replace(bug.finding, title="Failed assertion")
    await on_main(bot, repo, {"unit": assertion()})
    assert repo.issues[0].title == "Failed assertion in Sort.Stable: sorted(keys)"
