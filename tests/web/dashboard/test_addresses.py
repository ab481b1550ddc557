"""Addresses that are nearly right, and the form of the links that lead away from the dashboard."""

import re
from html import unescape

import pytest

from bot.demo.github import failed, passed
from tests.stories.conftest import buildkite, jenkins  # noqa: F401 (fixtures)
from tests.support.dashboard import HOME
from tests.support.stories import CLEAN, ON_SQLITE, WRITE, on_main, tracked

pytestmark = ON_SQLITE


@pytest.fixture
def environment(jenkins, buildkite):  # noqa: F811
    published = {"WARPWATCH_PUBLISH_LOGS": "jenkins,buildkite"}
    return jenkins.environment | buildkite.environment | published


async def where_to(visitor, path):
    answer = await visitor.get(path, allow_redirects=False)
    return answer.headers.get("Location", answer.status)


async def test_a_near_miss_is_redirected(bot, repo, visitor):
    await on_main(bot, repo, {"test": passed()})
    moves = {
        "/repos": "/",
        "/repos/": "/repos",
        "/api/repos/": "/api/repos",
        f"{HOME}/": HOME,
        f"{HOME}/tests/?q=a%26b": f"{HOME}/tests?q=a%26b",
        "//example.org/": "/example.org",
    }

    assert {path: await where_to(visitor, path) for path in moves} == moves


async def test_a_renamed_repository_is_found_under_its_old_name(bot, github, repo, visitor):
    await on_main(bot, repo, {"test": passed()})
    await repo.rename("acme/kernels")
    await bot.settle()
    assert (
        await where_to(visitor, f"/api{HOME}/tests?days=7")
        == "/api/repos/acme/kernels/tests?days=7"
    )

    await repo.set_private(True)
    await bot.settle()
    assert await where_to(visitor, HOME) == 404

    await on_main(bot, github.add_repo("acme/gpulib"), {"test": passed()})
    assert await where_to(visitor, HOME) == 200


async def test_a_mistyped_address_leads_back(bot, repo, visitor):
    await on_main(bot, repo, {"test": passed()})
    inside = ["/test", "/pulls/9", "/pulls/x", "/fingerprints/v1-0", "/plots/x.svg", "?days=x"]

    for path in [*(HOME + each for each in inside), "/repo", "/repos/acme", "/repos/acme/no/x"]:
        page = await visitor.get(path)
        assert page.status in (400, 404) and "Go to the repositories" in page.words, path
        assert (f'<a href="{HOME}">Go to acme/gpulib' in page.text) == path.startswith(HOME), path


@pytest.mark.parametrize("system", ["actions", "jenkins", "buildkite"])
async def test_each_link_has_the_form_that_its_site_serves(
    bot,
    repo,
    visitor,
    jenkins,  # noqa: F811
    buildkite,  # noqa: F811
    system,
):
    ci = {"actions": repo, "jenkins": jenkins, "buildkite": buildkite}[system]
    for result in (passed(CLEAN), failed(WRITE)):
        repo.push()
        await bot.run(ci, "main", {"memcheck": result})
    pull = await repo.open_pull()
    await bot.run(ci, pull, {"memcheck": failed(WRITE)})
    paths = ["", f"/pulls/{pull.number}", f"/fingerprints/{tracked(repo.issues[0])[0]}"]

    pages = [(await visitor.page(path)).text for path in paths]

    links = {unescape(link) for page in pages for link in re.findall(r'href="(http[^"]*)"', page)}
    sha, home = "[0-9a-f]{40}", re.escape(repo.url)
    run, job = {
        "actions": (rf"{home}/actions/runs/\d+", r"/job/\d+"),
        "jenkins": (r"http://[^/]+(/jenkins)?(/job/[^/]+)+/\d+/", r"[\w/?=-]+"),
        "buildkite": (r"https://buildkite\.com/[\w-]+/[\w-]+/builds/\d+", r"#[0-9a-f-]{36}"),
    }[system]
    forms = [home, rf"{home}/pull/\d+", rf"{home}/issues/\d+", f"{home}/commit/{sha}", run]
    forms += [
        rf"{home}/compare/{sha}\.\.\.{sha}",
        f"{home}/blob/{sha}/src/copying.cu#L14",
        run + job,
    ]
    assert [link for link in links if not any(re.fullmatch(form, link) for form in forms)] == []
    assert [form for form in forms if not any(re.fullmatch(form, link) for link in links)] == []
