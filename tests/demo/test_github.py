"""The stand-in's own habits. Its API is also exercised by the client's tests."""

import asyncio
from codecs import BOM_UTF8
from contextlib import suppress
from datetime import UTC, datetime

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from gidgethub.sansio import Event
from yarl import URL

from bot.demo.github import failed, lost, passed
from bot.demo.github.logs import stored_log
from bot.demo.github.world import RefusalError
from bot.logs.reader import read_log
from bot.models.errors import NotFoundError, ServiceError
from tests.github.harness import connected


@pytest.fixture
async def hub():
    """With a receiver that checks each webhook's signature."""

    async def receive(request):
        secret = harness.github.webhooks.secret
        harness.received.append(
            Event.from_http(request.headers, await request.read(), secret=secret)
        )
        return web.Response(status=202)

    application = web.Application()
    application.router.add_post("/", receive)
    async with Server(application) as server, connected() as harness:
        harness.received = []
        harness.github.webhooks.url = str(server.make_url("/"))
        yield harness


def received(hub):
    return [f"{event.event}.{event.data.get('action')}" for event in hub.received]


async def test_a_run_sends_its_webhooks_in_order(hub):
    await hub.repo.run("main", {"test": failed(minutes=30)})
    assert received(hub) == [
        "workflow_run.requested",
        "workflow_run.in_progress",
        "workflow_job.in_progress",
        "workflow_job.completed",
        "workflow_run.completed",
    ]
    job = hub.repo.runs[0].jobs["test"]
    assert (job.completed_at - job.started_at).total_seconds() >= 1800


async def test_webhooks_can_be_held_reordered_and_repeated(hub):
    webhooks = hub.github.webhooks
    webhooks.hold()
    await (await hub.repo.open_pull()).close()
    assert hub.received == []
    webhooks.copies = 2
    await webhooks.release(reversed)
    assert received(hub) == ["pull_request.closed"] * 2 + ["pull_request.opened"] * 2
    assert len({event.delivery_id for event in hub.received}) == 2


async def test_a_dropped_webhook_comes_back_under_its_guid(hub):
    webhooks = hub.github.webhooks
    webhooks.drop = lambda event: event.name == "issues"
    await hub.repo.open_issue("Bug")
    [delivery] = await hub.app.deliveries.recent()
    assert (hub.received, delivery.succeeded) == ([], False)
    await hub.app.deliveries.redeliver(delivery.id)
    await webhooks.drain()
    assert [event.delivery_id for event in hub.received] == [delivery.guid]
    assert webhooks.events[0].acknowledged


async def test_the_app_hears_of_its_own_comments(hub):
    pull = await hub.repo.open_pull()
    assert pull.report is None
    await hub.client.comments.create(1, "<!-- warpwatch:report --> text")
    await hub.github.webhooks.drain()
    assert hub.received[-1].data["sender"]["type"] == "Bot"
    assert pull.report.endswith("text")
    await hub.client.comments.create(1, pull.report)
    with pytest.raises(AssertionError, match="2 reports"):
        _ = pull.report


async def test_an_installations_life(hub):
    await hub.github.install()
    second = hub.github.add_repo("acme/second")
    await hub.github.grant(second)
    await second.rename("other/second")
    await hub.github.revoke(second)
    with pytest.raises(NotFoundError):
        await hub.app.find_repo("other/second")
    await hub.github.uninstall()
    await hub.repo.open_pull()
    assert received(hub) == [
        "installation.created",
        "installation_repositories.added",
        "repository.transferred",
        "installation_repositories.removed",
        "installation.deleted",
    ]


async def test_storage_refuses_a_token_and_a_url_quoted_again(hub):
    signed = hub.github.storage.sign(lambda: [b"log"])
    exact = URL(signed, encoded=True)
    requests = [(exact, {}), (exact, {"Authorization": "Bearer x"}), (signed, {})]
    statuses = [(await hub.session.get(url, headers=sent)).status for url, sent in requests]
    assert statuses == [200, 401, 403]


def test_a_log_is_stamped_framed_and_marked_at_each_block():
    at = datetime(2026, 1, 2, tzinfo=UTC)
    log = b"".join(stored_log(failed(lambda: [b"x" * 99_999 + b"\n"] * 25 + [b"en", b"d"]), at))
    lines = log.replace(BOM_UTF8, b"").splitlines()
    assert log.startswith(BOM_UTF8)
    assert log.count(BOM_UTF8) == 2
    assert all(line.startswith(b"2026-01-02T00:00:00.0000000Z ") for line in lines)
    assert [line[29:] for line in lines[-4:-2]] == [
        b"end",
        b"##[error]Process completed with exit code 1.",
    ]
    assert b"".join(stored_log(failed(log), at)) == log
    assert b"".join(stored_log(lost("last words"), at)).endswith(b" last words\n")


async def log_of(hub, run):
    chunks = hub.client.api.download("/actions/jobs/{job}/logs", job=run.jobs["test"].id)
    return b"".join([chunk async for chunk in chunks]).decode()


async def test_a_pull_requests_run_tests_a_trial_merge_that_its_rerun_keeps(hub):
    pull = await hub.repo.open_pull(files={"ours": ""})
    tip = hub.repo.push(files={"theirs": ""})
    run = await hub.repo.run(pull, {"test": failed()})
    hub.repo.push()
    await run.rerun_by_person()
    await run.play()
    trial, log = run.tested, await log_of(hub, run)
    assert (run.sha, trial.parents) == (pull.sha, (tip, pull.sha))
    assert {"ours", "theirs"} <= set(trial.files)
    assert f" HEAD is now at {trial.sha[:7]} Merge {pull.sha} into {tip}\n" in log
    assert read_log([log.encode()]).commit == trial.sha


@pytest.mark.parametrize(
    ("event", "options", "shown"),
    [
        ("push", {}, "head"),
        ("push", {"hide_checkout": True}, None),
        ("workflow_dispatch", {}, None),
        ("workflow_dispatch", {"checkout": "a" * 40}, "a" * 40),
    ],
)
async def test_the_commit_that_a_log_shows(hub, event, options, shown):
    run = await hub.repo.run("main", {"test": passed(**options)}, event=event)
    reading = read_log([(await log_of(hub, run)).encode()])
    assert reading.commit == (hub.repo.head() if shown == "head" else shown)


async def test_a_job_starts_after_those_that_it_needs_and_is_rerun_with_them(hub):
    run = await hub.repo.run("main", {"gate": failed(needs=["a"]), "a": failed(), "b": passed()})
    assert run.jobs["gate"].started_at > run.jobs["a"].completed_at
    await run.rerun_by_person("a")
    await run.play()
    assert run.jobs["gate"].started_at > run.jobs["a"].completed_at > run.jobs["b"].completed_at
    assert run.conclusion == "success"


async def test_a_job_that_continues_on_error_leaves_its_run_green(hub):
    run = await hub.repo.run("main", {"test": failed(continue_on_error=True)})
    assert (run.conclusion, run.jobs["test"].json()["conclusion"]) == ("success", "failure")


async def test_a_pull_requests_base_moves_only_at_a_push(hub):
    pull = await hub.repo.open_pull()
    cut, tip = hub.repo.head(), hub.repo.push(files=["theirs"])
    assert pull.json()["base"]["sha"] == cut
    await pull.push()
    assert (pull.json()["base"]["sha"], list(pull.changes)) == (tip, ["src/change.cu"])
    assert (await hub.client.code.compare("main", pull.sha)).merge_base == cut


async def test_a_force_push_leaves_the_old_commits_off_the_branch(hub):
    repo, compare = hub.repo, hub.client.code.compare
    pull = await repo.open_pull(base="release/1")
    cut, dropped, old_head = repo.head(), repo.push("release/1"), pull.sha
    tip = repo.force_push("release/1", onto=cut)
    await pull.force_push()
    assert (await compare(dropped, "release/1")).status == "diverged"
    assert (await compare(old_head, pull.sha)).status == "diverged"
    assert (await compare("release/1", pull.sha)).merge_base == tip
    assert list(pull.changes) == ["src/change.cu"]


@pytest.mark.parametrize(("squash", "status"), [(False, "ahead"), (True, "diverged")])
async def test_a_squash_brings_the_changes_without_their_commits(hub, squash, status):
    pull = await hub.repo.open_pull()
    merged = await pull.merge(squash=squash)
    assert "src/change.cu" in hub.repo.git.commits[merged].files
    assert (await hub.client.code.compare(pull.sha, "main")).status == status


async def test_an_authors_closed_pull_requests_say_if_they_were_merged(hub):
    await (await hub.repo.open_pull(author="kim")).merge()
    await (await hub.repo.open_pull(author="kim")).close()
    await (await hub.repo.open_pull(author="lee")).merge()
    await hub.repo.open_pull(author="kim")
    listed = await hub.client.api.get(
        "/issues{?creator,state}", list, creator="kim", state="closed"
    )
    merged = {each["number"]: bool(each["pull_request"]["merged_at"]) for each in listed}
    assert merged == {1: True, 2: False}


async def test_reruns_are_refused_as_github_refuses_them(hub):
    run = await hub.repo.run("main", {"a": failed(), "b": passed()})
    stale = run.jobs["b"]
    with pytest.raises(AssertionError, match="nobody has asked"):
        await run.play({"a": passed()})
    await run.rerun_by_person()
    await run.play()
    with pytest.raises(RefusalError, match="current attempt"):
        run.rerun(stale, "maintainer")
    with pytest.raises(RefusalError, match="cannot be retried"):
        await run.rerun_by_person("failed")
    hub.github.clock.advance(days=31)
    with pytest.raises(RefusalError, match="over a month ago"):
        await run.rerun_by_person("all")


async def test_a_hanging_call_has_taken_effect_and_can_be_let_go(hub):
    pull = await hub.repo.open_pull()
    hub.github.faults.add("POST", "/comments", after=True, hang=60)
    call = asyncio.create_task(hub.client.comments.create(1, "text"))
    async with asyncio.timeout(10):
        while not pull.comments:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
    assert not call.done()
    hub.github.faults.clear()
    with pytest.raises(ServiceError):
        await call


async def test_chaos_is_seeded(hub):
    async def statuses():
        hub.github.faults.clear()
        hub.github.faults.chaos(0.3, seed=7, hang=0)
        hub.github.calls.clear()
        for _ in range(100):
            with suppress(aiohttp.ClientError):
                await hub.session.post(f"{hub.github.api_url}/app/installations/1/access_tokens")
        return [call.status for call in hub.github.calls]

    first = await statuses()
    assert first == await statuses()
    assert set(first) == {401, 403, 429, 500, 502}
    assert 60 <= first.count(401) <= 85
