"""What was stored under an earlier release's fingerprints carries over to what it stood for."""

from dataclasses import replace

import pytest
from sqlalchemy import update

from bot.demo.github import failed, passed
from bot.demo.github.world import MAINTAINER
from bot.history.tables import FingerprintRow, SightingRow
from bot.logs.fingerprints import message_parts
from bot.logs.reader import read_log
from bot.models.findings import Reading
from tests.support.dashboard import visiting
from tests.support.lineage import finding
from tests.support.stories import (
    configure,
    findings,
    flip_on_main,
    on_main,
    on_pull,
    tracked,
    verdicts,
)


class Release:
    """Reads each log as the earlier release did, and after `upgrade` as this one does."""

    def __init__(self, bot):
        self._bot, self._logs, self._upgraded = bot, [], False

    def log(self, old, *new):
        self._logs.append(((old,), new))
        return failed(f"<{len(self._logs) - 1}>\n")

    async def read(self, chunks, **_):
        _, found, rest = b"".join([chunk async for chunk in chunks]).partition(b"<")
        causes = self._logs[int(rest.partition(b">")[0])][self._upgraded] if found else ()
        return Reading(findings=causes, did_work=True)

    async def upgrade(self):
        self._upgraded = True
        async with self._bot.ctx.db.write() as session:
            for table in (FingerprintRow, SightingRow):
                await session.execute(update(table).values(recipe=1))

    def segfault(self, program):
        line = f"ci/run.sh: line 12: 5120 Segmentation fault (core dumped) ./build/{program}"
        old = finding("crash", line, signal="SIGSEGV")
        return self.log(old, *read_log([line.encode()], failed=True).causes)

    def wrapped(self, reason):
        old = finding("test-failure", "Exception: retries ran out", message="retries", test="a::b")
        return self.log(old, finding("test-failure", reason, outer=old, reason=reason, test="a::b"))

    def bare(self, reason):
        old = finding("test-failure", None, test="a::b")
        return self.log(old, finding("test-failure", reason, reason=reason, test="a::b"))

    def unknown(self, reason):
        return self.log(finding("unknown", None), finding("build", reason, reason=reason))

    def a_set(self, *order):
        message = f"ValueError: missing {{{', '.join(map(repr, order))}}}"
        new = finding("crash", message, **dict(message_parts(message)))
        return self.log(finding("crash", message, message=message), new)


@pytest.fixture
def release(bot, repo, monkeypatch):
    configure(repo, "rerun: {auto: false}")
    release = Release(bot)
    monkeypatch.setattr(bot.ctx.readers, "read", release.read)
    return release


async def verdict_on(bot, repo, result, job="test"):
    pull, _ = await on_pull(bot, repo, {job: result})
    return " ".join(verdicts(pull))


async def say(bot, thread, command):
    await thread.say(MAINTAINER, f"/warpwatch {command}")
    await bot.settle()


async def test_an_issue_lives_on_under_the_new_fingerprint(bot, repo, release):
    crash = release.segfault("sort_bench")
    await on_main(bot, repo, {"test": crash})
    [issue] = repo.issues
    [old] = tracked(issue)
    await release.upgrade()
    assert await verdict_on(bot, repo, release.segfault("scan_bench")) == "new"
    pull, _ = await on_pull(bot, repo, {"test": crash})
    [(new, verdict)] = findings(pull.report)
    assert verdict == "broken-base"
    assert f"#{issue.number}" in pull.report
    await on_main(bot, repo, {"test": crash})
    assert (repo.issues, issue.state, tracked(issue)) == ([issue], "open", [new, old])
    async with visiting(bot.url) as visitor:
        failure = (await visitor.json(f"/fingerprints/{old}"))["failure"]
    assert (failure["fingerprint"], failure["sightings"]) == (new, 3)
    assert "2 of 2 runs" in issue.body
    await say(bot, pull, f"mark {old} flaky by its old name")
    assert verdicts(pull) == ["flaky"]


async def test_a_reversal_follows_its_fingerprint(bot, repo, release):
    crash = release.segfault("sort_bench")
    overruled, _ = await on_pull(bot, repo, {"test": crash})
    await say(bot, overruled, f"mute {findings(overruled.report)[0][0]} it is a driver bug")
    await release.upgrade()
    pull, _ = await on_pull(bot, repo, {"test": crash})
    async with visiting(bot.url) as visitor:
        [line] = (await visitor.json("/record/overruled"))["lines"]["items"]
    assert (line["pull"], line["fingerprint"]) == (overruled.number, findings(pull.report)[0][0])


async def test_a_mute_covers_only_the_bug_that_the_maintainer_had_seen(bot, repo, release):
    muted, later = release.segfault("sort_bench"), release.segfault("scan_bench")
    pull, _ = await on_pull(bot, repo, {"test": muted})
    await say(bot, pull, f"mute {findings(pull.report)[0][0]} it is a driver bug")
    assert await verdict_on(bot, repo, later) == "muted"
    await release.upgrade()
    assert await verdict_on(bot, repo, later) == "new"
    assert await verdict_on(bot, repo, muted, job="another") == "muted"


async def test_a_flake_keeps_its_history_and_excuses_no_later_bug(bot, repo, release):
    log = release.bare
    await flip_on_main(bot, repo, log("the port is in use"))
    await release.upgrade()
    assert await verdict_on(bot, repo, log("the sum is wrong"), job="another") == "new"
    assert await verdict_on(bot, repo, log("the port is in use")) == "flaky"
    assert await verdict_on(bot, repo, log("the keys are unsorted")) == "new"
    assert len(repo.issues) == 1


async def test_the_base_takes_back_what_a_pull_request_was_presumed_to_share(bot, repo, release):
    on_base = release.wrapped("the port is in use")
    for _ in range(2):
        await on_main(bot, repo, {"test": on_base})
    [issue] = repo.issues
    await say(bot, issue, f"mark {tracked(issue)[0]} flaky it is the port")
    await release.upgrade()
    pull, _ = await on_pull(bot, repo, {"test": release.wrapped("the sum is wrong")})
    assert verdicts(pull) == ["flaky"]
    await on_main(bot, repo, {"test": on_base})
    assert verdicts(pull) == ["new"]
    assert await verdict_on(bot, repo, on_base) == "flaky"
    assert repo.issues == [issue]
    assert "the port is in use" in issue.body
    assert "the sum is wrong" not in issue.body


@pytest.mark.parametrize("order", [("main", "pull"), ("pull", "main")])
async def test_a_backfill_finds_the_same_heir_in_either_order(bot, github, repo, release, order):
    on_base, its_own = release.wrapped("the port is in use"), release.wrapped("the sum is wrong")
    for _ in range(2):
        await on_main(bot, repo, {"test": on_base})
    [issue] = repo.issues
    await say(bot, issue, f"mark {tracked(issue)[0]} flaky it is the port")
    await release.upgrade()
    hook, github.webhooks.url = github.webhooks.url, None
    unheard = {"main": ("main", on_base), "pull": (await repo.open_pull(), its_own)}
    for target, result in map(unheard.get, order):
        await repo.run(target, {"test": result})
    github.webhooks.url = hook
    await github.install()
    await bot.settle()
    assert [await verdict_on(bot, repo, each) for each in (its_own, on_base)] == ["new", "flaky"]
    assert repo.issues == [issue] and "the sum is wrong" not in issue.body


async def test_an_unknown_cause_counts_only_while_its_job_still_fails(bot, repo, release):
    disk, cache = release.unknown("no such input"), release.unknown("the cache is stale")
    await on_main(bot, repo, {"build": disk, "docs": cache})
    await on_main(bot, repo, {"build": disk, "docs": passed()})
    await release.upgrade()
    assert await verdict_on(bot, repo, cache, job="docs") == "new"
    pull, _ = await on_pull(bot, repo, {"build": disk})
    assert verdicts(pull) == ["broken-base"]


async def test_the_issues_of_a_sets_orders_become_the_oldest(bot, repo, release):
    for order in ("abc", "cab", "abd"):
        await on_main(bot, repo, {"test": release.a_set(*order)})
    oldest, duplicate, another_set = repo.issues
    await release.upgrade()
    await on_main(bot, repo, {"test": release.a_set(*"bca")})
    assert [each.state for each in repo.issues] == ["open", "closed", "open"]
    assert duplicate.state_reason == "not_planned"
    assert f"now tracked in #{oldest.number}" in duplicate.body
    assert "3 of 4 runs" in oldest.body
    assert len(tracked(another_set)) == 1


async def test_the_bugs_that_shared_an_issue_keep_it_open_until_all_are_fixed(bot, repo, release):
    sort, scan = release.segfault("sort_bench"), release.segfault("scan_bench")
    for _ in range(2):
        await on_main(bot, repo, {"sort": sort, "scan": scan})
    [issue] = repo.issues
    await release.upgrade()
    await on_main(bot, repo, {"sort": sort})
    await on_main(bot, repo, {"sort": passed(), "scan": scan})
    assert "also tracks" in issue.body
    for _ in range(2):
        await on_main(bot, repo, {"sort": passed(), "scan": scan})
    assert (repo.issues, issue.state) == ([issue], "open")


async def test_two_crashes_that_were_one_finding_both_inherit(bot, repo, release):
    first, second = (
        finding("crash", f"Segmentation fault ./{name}", signal="SIGSEGV", program=name)
        for name in ("sort", "scan")
    )
    old = replace(finding("crash", first.excerpt, signal="SIGSEGV"), count=2)
    await on_main(bot, repo, {"test": (both := release.log(old, first, second))})
    await release.upgrade()
    assert await verdict_on(bot, repo, both) == "broken-base broken-base"
