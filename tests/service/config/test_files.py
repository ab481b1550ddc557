"""One config file for all of an owner's repositories."""

import pytest

from bot.demo.github import failed, lost, passed
from tests.support.dashboard import visiting
from tests.support.stories import ON_SQLITE, configure, on_main, on_pull, verdicts

pytestmark = ON_SQLITE

SHARED = r"/\.github/contents/"


@pytest.fixture
def shared(github):
    return github.add_repo("acme/.github")


@pytest.mark.parametrize("installed", [True, False])
async def test_the_owners_file_holds_until_a_repository_has_its_own(bot, repo, shared, installed):
    shared.installed = installed
    shared.push("other", {".github/warpwatch.yml": "mode: observe"})
    assert (await on_pull(bot, repo, {"test": lost()}))[1].reruns
    configure(shared, "rerun: {auto: false}")
    pull, run = await on_pull(bot, repo, {"test": lost()})
    assert (verdicts(pull), run.reruns) == (["infrastructure"], [])
    configure(repo, "")
    await on_main(bot, repo, {"test": passed()})  # Or the pool would count as sick.
    assert (await on_pull(bot, repo, {"test": lost()}))[1].reruns


@pytest.mark.parametrize("status", [403, 502])
async def test_a_failure_to_read_it_never_ends_observe_mode(bot, github, repo, shared, status):
    configure(shared, "mode: observe")
    for times in (2, None):  # It fails before it is first read, and later for a long time.
        github.faults.add("GET", SHARED, status=status, times=times)
        await on_pull(bot, repo, {"test": lost()})
        github.faults.clear()
        await on_pull(bot, repo, {"test": lost()})
    shared.private, shared.installed = True, False
    await on_pull(bot, repo, {"test": lost()})
    assert github.writes == []
    shared.installed = True
    configure(shared, None)
    assert (await on_pull(bot, repo, {"test": lost()}))[0].report


async def test_green_runs_share_one_look_at_it(bot, github, repo, shared):
    configure(shared, "rerun: {auto: false}")
    looks = []
    for _ in range(2):
        github.calls.clear()
        await on_main(bot, repo, {"test": passed()})
        looks.append([call.path for call in github.calls if "acme/.github" in call.path])
    assert "/repos/acme/.github/contents/.github/warpwatch.yml" in looks[0]
    assert looks[1] == []


@pytest.mark.parametrize("private", [True, False])
async def test_only_a_public_file_is_quoted_in_public(bot, repo, shared, private):
    shared.private = private
    signature = "{name: vault-7, pattern: unreachable, kind: infrastructure, advice: Ask vault-8.}"
    configure(shared, f"signatures: [{signature}]")
    await on_pull(bot, repo, {"test": passed()})
    configure(shared, "vault-9: true")
    pull, _ = await on_pull(bot, repo, {"test": failed("the server is unreachable\n")})
    async with visiting(bot.url) as visitor:
        page = (await visitor.page("/decisions")).words + str(await visitor.json("/fingerprints"))
    assert (verdicts(pull), repo.issues) == (["infrastructure"], [])
    assert "acme/.github is not valid" in page
    for words in ("vault-7", "vault-9"):
        assert (words in pull.report, words in page) == (not private, not private)
    assert ("vault" in pull.report + page) is not private
