import asyncio
import time
import traceback

import pytest
from prometheus_client import REGISTRY

from bot import http
from bot.github import connection
from bot.models.errors import NotFoundError, RefusedError, ThrottledError, UnavailableError
from bot.render.markers import REPORT
from tests.github.harness import connected


async def test_concurrent_callers_share_one_token(hub):
    await hub.repo.open_pull()
    await asyncio.gather(*(hub.client.pulls.get(1) for _ in range(10)))
    await hub.client.pulls.get(1)
    assert len(hub.calls("/access_tokens")) == 1


async def test_a_rejected_token_is_replaced_once_for_all(hub):
    pull = await hub.repo.open_pull()
    await hub.client.pulls.get(1)
    hub.github.auth.expire_tokens()
    await asyncio.gather(*(hub.client.comments.create(1, str(n)) for n in range(5)))
    assert len(hub.calls("/access_tokens")) == 2
    assert len(pull.comments) == len(hub.paced) == 5


async def test_a_token_near_its_end_is_replaced_before_it_fails(hub):
    await hub.repo.open_pull()
    hub.github.auth.token_seconds = 120
    await hub.client.pulls.get(1)
    await hub.client.pulls.get(1)
    assert len(hub.calls("/access_tokens")) == 2


async def test_a_second_401_is_final(hub):
    hub.github.faults.add("GET", "/pulls", status=401, times=None)
    with pytest.raises(RefusedError):
        await hub.client.pulls.get(1)
    assert len(hub.calls("/pulls/1")) == 2


async def test_a_failed_token_request_is_not_remembered(hub):
    await hub.repo.open_pull()
    hub.github.faults.add("POST", "/access_tokens")
    with pytest.raises(UnavailableError):
        await hub.client.pulls.get(1)
    assert (await hub.client.pulls.get(1)).number == 1


async def test_an_unchanged_answer_costs_no_quota_and_a_changed_one_is_seen(hub):
    pull = await hub.repo.open_pull()
    assert hub.app.quota(hub.repo.installation) is None
    assert await hub.client.pulls.get(1) == await hub.client.pulls.get(1)
    quota = hub.app.quota(hub.repo.installation)
    assert (quota.limit, quota.remaining) == (5000, 4999)
    sha = await pull.push()
    assert (await hub.client.pulls.get(1)).head_sha == sha
    assert [call.status for call in hub.calls("/pulls/1")] == [200, 304, 200]


async def test_the_cache_stays_within_its_size(hub, monkeypatch):
    monkeypatch.setattr(connection, "CACHE_BYTES", 40_000)
    for number in range(1, 21):
        await hub.repo.open_pull()
        await hub.client.pulls.get(number)
    await hub.client.pulls.get(20)
    await hub.client.pulls.get(1)
    assert [call.status for call in hub.github.calls[-2:]] == [304, 200]


async def test_a_list_that_grows_past_a_cached_full_page_is_read_whole(hub):
    pull = await hub.repo.open_pull()
    for _ in range(100):
        pull.add_comment("author-1", "ping")
    assert await hub.client.comments.marked(1, REPORT) == []
    created = await hub.client.comments.create(1, REPORT)
    assert await hub.client.comments.marked(1, REPORT) == [created]
    assert await hub.client.comments.marked(1, REPORT) == [created]


FAILURES = {
    "server error": ({"status": 500}, UnavailableError),
    "a status that HTTP does not name": ({"status": 520}, UnavailableError),
    "cut connection": ({"status": None}, UnavailableError),
    "hang": ({"hang": 30}, UnavailableError),
    "a success of the wrong shape": ({"status": 200}, UnavailableError),
    "forbidden": ({"status": 403, "message": "Resource not accessible"}, RefusedError),
    "invalid": ({"status": 422}, RefusedError),
    "missing": ({"status": 404}, NotFoundError),
    "gone": ({"status": 410}, NotFoundError),
    "redirect": ({"status": 301, "headers": {"location": "/repos/acme/gpulib"}}, RefusedError),
}


@pytest.mark.parametrize(("fault", "error"), FAILURES.values(), ids=FAILURES)
async def test_a_failed_write_is_named_and_never_resent(hub, fault, error):
    pull = await hub.repo.open_pull()
    hub.github.faults.add("POST", "/comments", after=True, **fault)
    client = hub.new_app(timeout=1).repo(hub.repo.model)
    with pytest.raises(error) as raised:
        await client.comments.create(1, "once")
    assert type(raised.value) is error or fault["status"] == 301
    assert len(pull.comments) == len(hub.github.writes) == 1
    assert "ghs_" not in "".join(traceback.format_exception(raised.value))


LIMITS = {
    "403 with retry-after": (403, 17, 17),
    "429 with retry-after": (429, 17, 17),
    "403 with only a message": (403, None, 60),
    "429 with nothing": (429, None, 60),
}


@pytest.mark.parametrize(("status", "retry_after", "seconds"), LIMITS.values(), ids=LIMITS)
async def test_a_secondary_limit_is_remembered_for_one_installation(
    hub, status, retry_after, seconds
):
    other = hub.github.add_repo("other/lib", installation=2)
    hub.github.faults.throttle("GET", "/pulls", status=status, retry_after=retry_after)
    for call in (hub.client.pulls.get(1), hub.client.comments.create(1, "text")):
        with pytest.raises(ThrottledError) as raised:
            await call
        assert raised.value.seconds == pytest.approx(seconds, abs=5)
    assert hub.github.writes == hub.paced == []
    assert await hub.app.repo(other.model).code.file("README.md")


@pytest.mark.parametrize("message", ["Validation failed, or the endpoint has been spammed.", None])
async def test_posting_too_quickly_pauses_the_writes_and_not_the_reads(hub, message):
    await hub.repo.open_pull()
    if message:
        hub.github.faults.add("POST", "/issues", status=422, message=message)
    else:
        hub.github.faults.too_quick("POST", "/issues")
    for write in (hub.client.issues.create("Title", ""), hub.client.comments.create(1, "text")):
        with pytest.raises(ThrottledError):
            await write
    assert ((await hub.client.pulls.get(1)).number, len(hub.github.writes)) == (1, 1)


@pytest.mark.parametrize(("remaining", "ahead"), [(0, 0), (1, 0), (0, 600), (1, -600)])
async def test_the_primary_limit_holds_until_its_reset(hub, remaining, ahead):
    hub.github.wall_clock.ahead = ahead
    await hub.repo.open_pull()
    quota = hub.github.auth.quota(hub.repo.installation)
    quota.remaining, quota.resets_at = remaining, int(time.time()) + ahead + 900
    if remaining:
        await hub.client.pulls.get(1)
    for _ in range(2):
        with pytest.raises(ThrottledError) as raised:
            await hub.client.pulls.get(1)
        assert raised.value.seconds == pytest.approx(900, abs=10)
    assert len(hub.calls("/pulls/1")) == 1


async def test_a_write_that_the_pace_refuses_is_not_sent(hub):
    async def refuse(installation):
        raise ThrottledError("too fast", seconds=3)

    with pytest.raises(ThrottledError):
        await hub.new_app(before_write=refuse).repo(hub.repo.model).issues.create("Title", "")
    assert hub.github.calls == []


@pytest.mark.parametrize("way", ["redirect", "link"])
async def test_the_token_stays_on_the_api_origin(hub, way):
    async with connected() as elsewhere:
        target = f"{elsewhere.github.api_url}/repos/acme/gpulib/pulls/1/files"
        status, headers = {
            "redirect": (301, {"location": target}),
            "link": (200, {"link": f'<{target}>; rel="next"'}),
        }[way]
        hub.github.faults.add("GET", "/files", status=status, headers=headers)
        pages = hub.client.api.pages("/pulls/1/files{?per_page}", dict)
        with pytest.raises(RefusedError, match="another host"):
            _ = [page async for page in pages]
        assert elsewhere.github.calls == []


async def test_a_loop_of_redirects_ends(hub):
    headers = {"location": "/repos/acme/gpulib/pulls/1"}
    hub.github.faults.add("GET", "/pulls", status=301, headers=headers, times=None)
    with pytest.raises(RefusedError, match="too many"):
        await hub.client.pulls.get(1)


async def test_an_oversized_answer_is_refused(hub, monkeypatch):
    hub.repo.push(files={"big": "x" * 5000})
    monkeypatch.setattr(http, "MAX_BODY_BYTES", 4000)
    with pytest.raises(RefusedError, match="over 4,000 bytes"):
        await hub.client.code.file("big")


async def test_under_an_old_name_reads_follow_and_writes_are_refused(hub):
    pull = await hub.repo.open_pull()
    stale = hub.client
    await hub.repo.rename("acme/renamed")
    assert (await stale.pulls.get(1)).head_sha == pull.sha
    with pytest.raises(RefusedError, match="moved"):
        await stale.comments.create(1, "text")
    assert pull.comments == []


async def test_calls_are_counted_by_route(hub):
    labels = {"method": "GET", "route": "/repos/{repo}/pulls/{number}", "status": "200"}
    before = REGISTRY.get_sample_value("warpwatch_github_calls_total", labels) or 0
    await hub.repo.open_pull()
    await hub.client.pulls.get(1)
    assert REGISTRY.get_sample_value("warpwatch_github_calls_total", labels) == before + 1
