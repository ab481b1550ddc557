"""Requests from Slack: signatures, strangers, response URLs, Socket Mode and a restart."""

import asyncio
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import pytest
import yaml

from bot.demo.github import failed
from bot.demo.slack import TEAM, FakeSlack
from bot.slack.client import Slack
from tests.support.chat import CHANNEL, set_up
from tests.support.process import serve
from tests.support.service import open_bot
from tests.support.stories import WRITE, assertion, on_main, on_pull

ADMIN = "U0MAINTAINER"


def form(text, **fields):
    fields |= {"command": "/warpwatch", "text": text, "user_id": ADMIN, "team_id": TEAM}
    return urlencode(fields)


async def test_a_bad_or_stale_signature_gets_401(bot, slack):
    request = form("rerun acme/gpulib#1")
    assert (await slack.send(request, secret="another")).status == 401
    assert (await slack.send(request, age=301)).status == 401
    for body in (request.encode(), b"\xff\xfe", b"payload={"):
        async with aiohttp.request("POST", slack.url, data=body) as answer:
            assert answer.status == 401
    assert (await slack.send("payload={")).status == 400
    assert not bot.queue.ready


async def test_a_request_sent_again_reruns_once(bot, repo, slack):
    pull, run = await on_pull(bot, repo, {"test": assertion()})
    for _ in range(2):
        await slack.send(form(f"rerun {pull.url}", trigger_id="1.2"))
        await bot.settle()
        if run.conclusion is None:
            await bot.replay(run, {"test": assertion()})
    assert len(repo.reruns) == 1


async def test_a_stranger_learns_nothing_about_a_private_repository(bot, repo, slack):
    repo.private = True
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    for command in ("explain", "flaky", "rerun"):
        slack.responses.clear()
        await slack.command("U0UNMAPPED", f"{command} {pull.url}")
        await slack.command("U0READER", f"{command} {pull.url}")
        await slack.command("U0READER", f"{command} acme/gpulib#999")
        await slack.command(ADMIN, f"{command} acme/no-such-repo#1")
        await slack.command(ADMIN, f"{command} https://example.com/acme/gpulib/pull/1")
        await bot.settle()
        assert len(slack.responses) == 5
        [said] = {each.text for each in slack.responses}
        assert "slack.users" in said
    assert not repo.reruns


async def test_another_workspace_is_not_obeyed(bot, repo, slack):
    pull, _ = await on_pull(bot, repo, {"test": assertion()})
    await slack.command(ADMIN, f"rerun {pull.url}", team_id="T0OTHER")
    await bot.settle()
    assert (repo.reruns, slack.responses) == ([], [])


async def test_observe_mode_starts_nothing(bot, repo, slack, github):
    set_up(repo, "mode: observe", channel=CHANNEL)
    run = await on_main(bot, repo, {"test": failed(WRITE)})
    await slack.command(ADMIN, f"rerun {run.url}")
    await bot.settle()
    assert "mode: observe" in slack.responses[0].text
    assert (github.writes, slack.messages) == ([], [])


async def test_a_response_url_is_never_stored_readable(bot, slack, tmp_path):
    await slack.command(ADMIN, "flaky acme/gpulib#1")
    [secret] = slack.response_urls
    assert secret not in str(bot.queue.ready)
    await bot.settle()
    assert len(slack.responses) == 1
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob("*.db*"))


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://hooks.slack.com/commands/T1/2/abc", True),
        ("https://proxy.test:8443/responses/abc", True),
        ("https://proxy.test/responses/abc", False),
        ("http://hooks.slack.com/commands/T1/2/abc", False),
        ("https://hooks.slack.com.example.com/abc", False),
        ("https://hooks.slack.com@example.com/abc", False),
        ("https://notslack.com/abc", False),
        ("", False),
    ],
)
def test_which_response_urls_are_kept(url, trusted):
    client = Slack(None, token="xoxb-1", api_url="https://proxy.test:8443/api")
    assert (client.seal(url) is not None) == trusted


async def test_without_a_usable_response_url_the_answer_is_a_direct_message(bot, slack, github):
    elsewhere = f"{github.api_url}/stray"
    await slack.command(ADMIN, "flaky acme/gpulib#1", response_url=elsewhere)
    await slack.command(ADMIN, "flaky acme/gpulib#1")
    slack.response_urls.clear()
    await bot.settle()
    assert [each.channel for each in slack.messages] == [ADMIN, ADMIN]
    assert not [call for call in github.calls if "stray" in call.path]


@pytest.mark.parametrize("fault", [{"status": 503}, {"status": None, "after": True}])
async def test_an_answer_arrives_once_though_slack_fails(bot, slack, fault):
    slack.faults.add("POST", "/responses/", **fault)
    await slack.command(ADMIN, "flaky acme/gpulib#1")
    await bot.settle()
    assert (len(slack.responses), slack.messages) == (1, [])


async def test_what_cannot_be_stored_is_not_called_done(bot, slack):
    async def full(work, *, delivery):
        raise OSError("disk full")

    bot.queue.submit = full
    assert "could not be stored" in (await slack.command(ADMIN, "rerun acme/gpulib#1")).text


async def test_socket_mode_carries_commands_and_buttons(github, repo, database_url):
    set_up(repo, "rerun: {auto: false}", channel=CHANNEL)
    async with (
        FakeSlack(socket_mode=True) as slack,
        open_bot(github, DATABASE_URL=database_url, **slack.environment) as bot,
        asyncio.timeout(60),
    ):
        await on_main(bot, repo, {"test": failed(WRITE)})
        pull, _ = await on_pull(bot, repo, {"test": assertion()})
        assert "/warpwatch mute" in (await slack.command("U0UNMAPPED", "help")).text
        await slack.command("U0READER", f"rerun {pull.url}")
        await bot.settle()
        assert "needs write access" in slack.responses[0].text
        assert not repo.reruns
        await slack.command(ADMIN, f"rerun {pull.url}")
        await slack.press(ADMIN, slack.messages[0])
        await bot.settle()
        assert [len(run.reruns) for run in repo.runs] == [1, 1]


async def test_it_is_acknowledged_while_github_hangs_and_survives_a_kill(
    github, repo, workspace, tmp_path
):
    set_up(repo)
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    hang = github.faults.add(hang=600, times=None)
    async with serve(github, tmp_path, **workspace.environment) as server:
        workspace.url = f"{server.url}/webhooks/slack"
        # Bolt gives up, with a 404, on what is not acknowledged within Slack's three seconds.
        ack = await workspace.command(ADMIN, f"rerun {pull.url}")
        assert (ack.status, ack.text) == (200, "On it.")
        async with asyncio.timeout(60):
            while not hang.hits:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
    github.faults.clear()
    assert not repo.reruns
    async with serve(github, tmp_path, **workspace.environment) as server:
        await server.settle(github)
    assert len(repo.reruns) == 1
    assert "will be rerun" in workspace.responses[0].text
    assert next(iter(workspace.response_urls)) not in server.log


def test_slacks_libraries_are_not_loaded_while_it_is_off():
    check = "import sys, bot.web.app; sys.exit(any('slack_' in m[:6] for m in sys.modules))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_manifest_points_at_our_route():
    path = Path(__file__).parents[2] / "deploy/slack-manifest.yml"
    manifest = yaml.safe_load(path.read_text())
    [command] = manifest["features"]["slash_commands"]
    assert command["url"] == manifest["settings"]["interactivity"]["request_url"]
    assert command["url"].endswith("/webhooks/slack")
    assert {"commands", "chat:write"} <= set(manifest["oauth_config"]["scopes"]["bot"])
