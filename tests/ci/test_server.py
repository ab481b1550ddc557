"""Both adapters against two local servers: the configured one, and one that must hear nothing."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock

import aiohttp
import pytest

from bot import http
from bot.ci import server
from bot.ci.buildkite import Buildkite
from bot.ci.jenkins import Jenkins
from bot.models.errors import NotFoundError, RefusedError, ThrottledError, UnavailableError
from bot.proxies import ProxySettings
from tests.support.canned import REPO, SHA, canned, read, reply, status

TOKEN = "not-a-real-token"
LOGIN = "<html><form><input type=password>"


def jenkins(session, site):
    build = "/ci/job/k/job/main/1"
    site.answers[f"{build}/api/json"] = {"number": 1, "result": "FAILURE", "timestamp": 1}
    return SimpleNamespace(
        ci=Jenkins(
            session,
            url=f"{site.url}/ci/",
            user="bot",
            token=TOKEN,
            repos=["acme/kernels"],
            before_write=AsyncMock(),
        ),
        link=f"{site.url}{build}/display/redirect",
        credential="Basic Ym90Om5vdC1hLXJlYWwtdG9rZW4=",
        paths={
            "fetch": f"{build}/api/json",
            "log": f"{build}/consoleText",
            "rerun": f"{build}/replay/rebuild",
        },
    )


def buildkite(session, site):
    builds = "/v2/organizations/acme/pipelines/ci/builds"
    site.answers[builds] = []
    site.answers[f"{builds}/1"] = {
        "number": 1,
        "state": "failed",
        "commit": SHA,
        "branch": "main",
        "created_at": "2026-10-02T16:00:00.000Z",
        "jobs": [{"id": "j", "state": "failed"}],
    }
    return SimpleNamespace(
        ci=Buildkite(
            session,
            api_url=site.url,
            token=TOKEN,
            org="acme",
            repos=["acme/kernels"],
            before_write=AsyncMock(),
        ),
        link="https://buildkite.com/acme/ci/builds/1",
        credential=f"Bearer {TOKEN}",
        paths={
            "fetch": f"{builds}/1",
            "log": f"{builds}/1/jobs/j/log.txt",
            "rerun": f"{builds}/1/rebuild",
        },
    )


@pytest.fixture(params=[jenkins, buildkite])
async def world(request):
    async with canned() as ours, canned() as other, aiohttp.ClientSession() as session:
        world = request.param(session, ours)
        world.ours, world.other = ours, other
        world.run = await world.ci.fetch(REPO, world.ci.claim(REPO, status(world.link)))
        yield world


async def call(world, what, answer=None, repo=REPO):
    if answer is not None:
        world.ours.answers[world.paths[what]] = answer
    if what == "fetch":
        return await world.ci.fetch(repo, world.run.ref)
    if what == "log":
        return await read(world.ci.log(repo, world.run.ref, world.run.jobs[0]))
    return await world.ci.rerun(repo, world.run, None)


CALLS = ["fetch", "log", "rerun"]


async def test_the_configured_server_gets_the_credential_from_the_first_request(world):
    assert await call(world, "log", "text") == b"text"
    await call(world, "rerun", {})
    assert {r.headers["Authorization"] for r in world.ours.requests} == {world.credential}


async def test_a_link_to_another_server_is_not_claimed(world):
    for path in ("/ci/job/k/job/main/1/", "/acme/ci/builds/1"):
        assert world.ci.claim(REPO, status(world.other.url + path)) is None
    assert world.other.requests == []


@pytest.mark.parametrize("what", CALLS)
async def test_a_repository_that_is_not_named_gets_no_request(world, what):
    stranger = replace(REPO, name="acme/other")
    world.ours.requests.clear()
    assert world.ci.claim(stranger, status(world.link)) is None
    with pytest.raises(RefusedError, match="not among those"):
        await call(world, what, repo=stranger)
    assert world.ours.requests == []


@pytest.mark.parametrize("code", [302, 307])
@pytest.mark.parametrize("what", CALLS)
async def test_a_redirect_to_another_server_is_not_followed(world, what, code):
    target = f"{world.other.url}{world.paths[what]}?signature=secret"
    with pytest.raises(UnavailableError if what == "rerun" else RefusedError) as caught:
        await call(world, what, reply(code, Location=target))
    assert world.other.requests == []
    assert "secret" not in str(caught.value)


async def test_a_redirect_out_of_the_path_prefix_is_not_followed(world):
    with pytest.raises(RefusedError, match="another address"):
        await call(world, "log", reply(302, Location="/other-app/log"))
    assert "/other-app/log" not in [request.path for request in world.ours.requests]


async def test_redirects_inside_the_server_are_followed_but_not_for_ever(world):
    world.ours.answers[world.paths["log"] + "/"] = "text"
    assert await call(world, "log", reply(301, Location=world.paths["log"] + "/")) == b"text"
    with pytest.raises(RefusedError, match="kept redirecting"):
        await call(world, "log", reply(301, Location=world.paths["log"]))


BAD_ANSWERS = {
    "down": (reply(503), UnavailableError, r"is down \(HTTP 503\)"),
    "refused": (reply(403, TOKEN), RefusedError, r"refused us \(HTTP 403\)"),
    "gone": (reply(404), NotFoundError, "no longer has it"),
    "login page": (reply(200, LOGIN, "text/html"), RefusedError, "login page"),
    "login redirect": (reply(302, Location="/ci/login?from=%2F"), RefusedError, "login page"),
    "throttled": (reply(429, Retry_After=7), ThrottledError, "rate limit"),
}


@pytest.mark.parametrize("what", ["fetch", "log"])
@pytest.mark.parametrize(("answer", "error", "words"), BAD_ANSWERS.values(), ids=BAD_ANSWERS)
async def test_a_bad_answer_gives_its_reason(world, what, answer, error, words):
    with pytest.raises(error, match=words) as caught:
        await call(world, what, answer)
    assert TOKEN not in str(caught.value)
    assert world.ours.url not in str(caught.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (LOGIN, "login page"),
        ("{", "form"),
        ("[]", "form"),
        ("[" * 5000, "form"),
        (" " * 9000, "over"),
    ],
    ids=["mislabelled page", "cut", "another shape", "deep", "huge"],
)
async def test_what_is_not_a_build_is_refused(world, monkeypatch, body, words):
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 8000)
    with pytest.raises(RefusedError, match=words):
        await call(world, "fetch", body)


async def test_a_server_that_hangs_is_given_up(world, monkeypatch):
    monkeypatch.setattr(server, "CALL_TIMEOUT", aiohttp.ClientTimeout(sock_read=0.01))
    with pytest.raises(UnavailableError, match="did not answer in time"):
        await call(world, "fetch", lambda request: asyncio.Event().wait())


@pytest.mark.parametrize("system", [jenkins, buildkite])
async def test_a_server_that_has_stopped_is_down(system):
    async with aiohttp.ClientSession() as session:
        async with canned() as site:
            world = system(session, site)
        with pytest.raises(UnavailableError, match="is down"):
            await world.ci.fetch(REPO, world.ci.claim(REPO, status(world.link)))


async def test_a_token_that_cannot_be_sent_is_not_quoted():
    async with canned() as site, http.new_session(ProxySettings()) as session:
        client = server.Server(session, name="CI", url=site.url, authorization=f"Bearer {TOKEN}\n")
        with pytest.raises(UnavailableError, match="token of CI cannot be used") as caught:
            await read(client.stream("log"))
    assert TOKEN not in str(caught.value)


async def test_a_rerun_whose_answer_is_lost_is_not_sent_again(world):
    async def drop(request):
        request.transport.close()
        return await reply()(request)

    with pytest.raises(UnavailableError, match="broke off"):
        await call(world, "rerun", drop)
    assert world.ours.writes == [world.paths["rerun"]]


async def test_a_rerun_that_meets_a_login_is_not_taken_for_done(world):
    with pytest.raises(RefusedError, match="login page"):
        await call(world, "rerun", reply(302, Location="/ci/securityRealm/commenceLogin?from=x"))
    with pytest.raises(UnavailableError, match="did not say"):
        await call(world, "rerun", reply(200, LOGIN, "text/html"))


async def test_after_a_429_calls_fail_without_a_request(world):
    with pytest.raises(ThrottledError) as caught:
        await call(world, "fetch", reply(429, Retry_After=7))
    assert caught.value.seconds == 7
    world.ours.requests.clear()
    with pytest.raises(ThrottledError):
        await call(world, "log", "text")
    assert world.ours.requests == []
