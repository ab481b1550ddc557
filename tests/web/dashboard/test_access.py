"""Who may see a repository, and signing in."""

from dataclasses import replace
from datetime import timedelta

import pytest
from yarl import URL

from bot.demo.github import FakeGitHub, passed
from bot.web.dashboard import site
from tests.support.dashboard import HOME, PAGES, visiting
from tests.support.oauth import FakeOAuth
from tests.support.service import open_bot
from tests.support.stories import on_main

PATHS = [*PAGES, "?days=x", "/plots/faults.svg"]
NO_PAGES = ["/x", "/pulls/1"]


@pytest.fixture
async def oauth():
    github = FakeGitHub(api_path="/api/v3")
    oauth = FakeOAuth(github)
    async with github:
        oauth.github = github
        yield oauth


@pytest.fixture
def github(oauth):
    return oauth.github


@pytest.fixture
def environment(oauth):
    return oauth.environment


@pytest.fixture
async def repo(bot, github, oauth):
    oauth.callback = f"{bot.url}/auth/callback"
    repo = github.add_repo("acme/gpulib", private=True)
    repo.permissions["reader"] = "read"
    await on_main(bot, repo, {"test": passed()})
    return repo


async def sign_in(visitor, oauth, login, **options):
    oauth.visitor = login
    return await visitor.get("/auth/login", **options)


async def assert_hidden(visitor):
    """Byte for byte as a repository that does not exist."""
    for prefix in ("", "/api"):
        for path in [*PATHS, *NO_PAGES]:
            ours = await visitor.get(prefix + HOME + path)
            other = await visitor.get(f"{prefix}/repos/acme/nothing{path}")
            assert (ours.status, ours.text) == (404, other.text)
            assert set(ours.headers) == set(other.headers)
    for path in ("/", "/api/repos"):
        assert "gpulib" not in (await visitor.get(path)).text


@pytest.mark.parametrize("environment", [{}])
async def test_without_sign_in_a_private_repository_is_not_served(repo, visitor):
    await assert_hidden(visitor)
    assert (await visitor.get("/auth/login")).status == 404


async def test_only_a_reader_sees_a_private_repository(repo, oauth, visitor):
    await assert_hidden(visitor)
    assert "stranger" in (await sign_in(visitor, oauth, "stranger")).words
    await assert_hidden(visitor)

    back = await sign_in(
        visitor, oauth, "reader", headers={"Referer": f"{visitor.url}{HOME}/tests"}
    )

    assert (back.status, back.url.path) == (200, f"{HOME}/tests")
    assert back.headers["Cache-Control"] == "no-store"
    assert "acme/gpulib" in (await visitor.get("/")).words
    assert (await visitor.get("/repos/ACME/GpuLib")).status == 200
    await visitor.get("/auth/logout", method="POST")
    await assert_hidden(visitor)


async def test_access_ends_with_the_permission(bot, github, repo, oauth, visitor):
    await sign_in(visitor, oauth, "reader")
    await visitor.page()
    del repo.permissions["reader"]

    cache = bot.ctx.github._caches.permissions
    cache.expire(cache.timer() + 61)

    await assert_hidden(visitor)


async def test_a_check_that_github_refuses_shows_nothing(github, repo, oauth, visitor):
    del github.app.permissions["metadata"]
    await sign_in(visitor, oauth, "reader")
    await assert_hidden(visitor)


async def test_lists_leave_the_rate_limit_to_the_bot(bot, github, repo, oauth, visitor):
    github.auth.quota(repo.installation).remaining = 100
    await on_main(bot, repo, {"test": passed()})

    assert "gpulib" not in (await sign_in(visitor, oauth, "reader")).text
    await visitor.page()


async def test_visibility_and_installation_are_followed(bot, github, repo, visitor):
    for action, status in [("publicized", 200), ("privatized", 404), ("publicized", 200)]:
        repo.private = action == "privatized"
        await repo.send("repository", {"action": action})
        await bot.settle()
        assert (await visitor.get(HOME)).status == status
    await github.uninstall()
    await bot.settle()
    await assert_hidden(visitor)


async def test_a_sign_in_must_be_this_browser_s_own(bot, repo, oauth, visitor):
    start = await sign_in(visitor, oauth, "reader", allow_redirects=False)
    async with visitor.session.get(start.headers["Location"], allow_redirects=False) as granted:
        callback = URL(granted.headers["Location"])

    async with visiting(bot.url) as other:
        for url in (callback, callback.update_query(state="")):
            assert (await other.get(url.raw_path_qs)).status == 400
    for change in ({"state": "é"}, {"code": "wrong"}, {"code": ""}):
        assert (await visitor.get(callback.update_query(change).raw_path_qs)).status == 400
    assert (await visitor.get(HOME)).status == 404

    assert (await visitor.get(callback.raw_path_qs)).status == 200
    assert (await visitor.get(callback.raw_path_qs)).status == 400
    assert "cancelled on GitHub" in (await sign_in(visitor, oauth, None)).words


async def test_a_sign_in_returns_only_to_this_site(github, repo, oauth, visitor):
    elsewhere = URL(github.api_url).origin()
    for referer in (f"{elsewhere}/", f"{elsewhere}//{elsewhere.authority}", f"{elsewhere}{HOME}"):
        back = await sign_in(visitor, oauth, "reader", headers={"Referer": referer})
        assert (back.status, str(back.url.origin())) == (200, visitor.url)


async def test_a_session_cannot_be_forged_or_outlive_its_time(
    bot, repo, oauth, visitor, monkeypatch
):
    start = await sign_in(visitor, oauth, "reader", allow_redirects=False)
    attempt = start.headers["Set-Cookie"].partition(";")[0].partition("=")[2]
    await sign_in(visitor, oauth, "reader")
    (cookie,) = visitor.session.cookie_jar

    async def status(value):
        async with visiting(bot.url) as other:
            return (await other.get(HOME, headers={"Cookie": f"{cookie.key}={value}"})).status

    assert await status(cookie.value) == 200
    for forged in ("reader", cookie.value[:-8] + "A" * 8, attempt, "é"):
        assert await status(forged) == 404
    monkeypatch.setattr(site, "SESSION", replace(site.SESSION, lasts=timedelta(seconds=-1)))
    assert await status(cookie.value) == 404


async def test_the_public_address_shapes_cookies_and_links(github, oauth, database_url):
    public = {"WARPWATCH_URL": "https://ci.example.org/bot", "DATABASE_URL": database_url}
    async with open_bot(github, **oauth.environment, **public) as bot, visiting(bot.url) as visitor:
        start = await visitor.get("/auth/login", allow_redirects=False)
        index = await visitor.get("/")

    callback = URL(start.headers["Location"]).query["redirect_uri"]
    assert callback == "https://ci.example.org/bot/auth/callback"
    flags = {"HttpOnly", "Secure", "SameSite=Lax", "Path=/bot/"}
    assert flags < set(start.headers["Set-Cookie"].split("; "))
    assert 'href="/bot/auth/login"' in index.text
