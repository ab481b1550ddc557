"""Bad input at the door gets its status, and nothing is stored."""

import asyncio
import hmac
import io
import json
from urllib.parse import urlencode

import aiohttp
import pytest

from bot.demo.github import failed, lost
from bot.web import github as door
from tests.support.stories import WRITE, on_pull


def signature(secret, body, algorithm="sha256"):
    return f"{algorithm}={hmac.new(secret.encode(), body, algorithm).hexdigest()}"


async def post(bot, body, changes=None, *, data=None):
    """Signed and well labelled, but for `changes` to the headers. None leaves one out."""
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "pull_request",
        "X-GitHub-Delivery": "delivery-1",
        "X-Hub-Signature-256": signature(bot.github.webhooks.secret, body),
    } | (changes or {})
    sent = {name: value for name, value in headers.items() if value is not None}
    url = f"{bot.url}/webhooks/github"
    async with aiohttp.request("POST", url, data=data or io.BytesIO(body), headers=sent) as answer:
        return answer.status


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/warpwatch.db"


@pytest.fixture
async def body(github, repo):
    github.webhooks.hold()
    await repo.open_pull()
    return github.webhooks.held[0].body


async def test_a_missing_or_wrong_signature_gets_401(bot, body):
    secret, name = bot.github.webhooks.secret, "X-Hub-Signature-256"
    cases = {
        "none": {name: None},
        "empty": {name: ""},
        "no digest": {name: "sha256="},
        "another secret": {name: signature("another", body)},
        "another body": {name: signature(secret, body + b" ")},
        "not ASCII": {name: "sha256=é"},
        "SHA-1": {name: signature(secret, body, "sha1")},
        "the old header": {name: None, "X-Hub-Signature": signature(secret, body, "sha1")},
    }
    answers = {case: await post(bot, body, headers) for case, headers in cases.items()}
    assert answers == dict.fromkeys(cases, 401)
    assert await bot.queue.pending() == 0


async def test_a_signed_but_malformed_delivery_gets_400(bot, body):
    cases = {
        "empty": (b"", {}),
        "cut short": (body[:-1], {}),
        "a list": (b"[]", {}),
        "null": (b"null", {}),
        "not UTF-8": (b'{"action": "\xff"}', {}),
        "nested without end": (b"[" * 100_000, {}),
        "no repository": (b'{"action": "opened"}', {}),
        "a wrong type": (json.dumps(json.loads(body) | {"pull_request": 7}).encode(), {}),
        "of an ignored kind": (b"[]", {"X-GitHub-Event": "star"}),
        "no event": (body, {"X-GitHub-Event": None}),
        "no delivery id": (body, {"X-GitHub-Delivery": None}),
        "a huge delivery id": (body, {"X-GitHub-Delivery": "x" * 5000}),
    }
    answers = {case: await post(bot, *sent) for case, sent in cases.items()}
    assert answers == dict.fromkeys(cases, 400)
    assert await bot.queue.pending() == 0


async def test_over_25_mb_gets_413_with_or_without_a_length(bot, body):
    largest = body.ljust(door.MAX_BYTES)

    async def chunks():
        yield largest + b" "

    assert await post(bot, largest + b" ") == 413
    assert await post(bot, largest + b" ", data=chunks()) == 413
    assert await bot.queue.pending() == 0
    assert await post(bot, largest) == 202
    assert await bot.queue.pending() == 1


async def test_ignored_events_are_accepted_and_not_stored(bot):
    for event, payload in [("ping", b"{}"), ("pull_request", b'{"action": "labeled"}')]:
        assert await post(bot, payload, {"X-GitHub-Event": event}) == 202
    assert await bot.queue.pending() == 0


async def test_a_form_encoded_delivery_is_stored(bot, body):
    form = urlencode({"payload": body}).encode()
    assert await post(bot, form, {"Content-Type": "application/x-www-form-urlencoded"}) == 202
    assert await bot.queue.pending() == 1


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
async def test_what_cannot_be_stored_gets_503_and_its_redelivery_is_taken(
    bot, body, monkeypatch, trouble
):
    async def submit(_work, *, delivery):
        if trouble == "hangs":
            await asyncio.Event().wait()
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(door, "STORE_SECONDS", 0.01)
        patch.setattr(bot.queue, "submit", submit)
        assert await post(bot, body) == 503
    async with aiohttp.request("GET", f"{bot.url}/readyz") as readiness:
        assert readiness.status == 503
    assert await post(bot, body) == 202
    assert await bot.queue.pending() == 1


async def test_a_repeated_delivery_changes_nothing(bot, github, repo):
    await on_pull(bot, repo, {"memcheck": failed(WRITE)})
    await on_pull(bot, repo, {"test": lost()})
    calls = len(github.calls)
    assert {await github.webhooks.deliver(event) for event in github.webhooks.events} == {202}
    await bot.settle()
    assert len(github.calls) == calls
