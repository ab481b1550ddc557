"""`warpwatch doctor`: each fault is named, with how to mend it, and no secret is shown."""

import re
import sqlite3
from contextlib import closing

import pytest
from aiohttp import web

from bot.demo.jenkins import FakeJenkins
from bot.demo.slack import FakeSlack
from bot.web.app import listening
from tests.support import experiments
from tests.support.buildkite import FakeBuildkite
from tests.support.environment import export, in_background, isolate
from tests.support.stories import configure


@pytest.fixture(autouse=True)
def configured(github, repo, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    export(monkeypatch, github.environment)
    github.webhooks.url = "https://warpwatch.example.org/webhooks/github"


async def doctor(github, *secrets):
    done = await in_background("doctor")
    for secret in (
        github.webhooks.secret,
        github.private_key[40:80],
        *github.auth.tokens,
        *secrets,
    ):
        assert secret not in done.out + done.err
    entries = re.split(r"\n(?=\S)", done.out)
    assert all("To mend: " in each for each in entries if each.startswith(("failed", "warning")))
    done.failures = "\n".join(each for each in entries if each.startswith("failed"))
    done.warnings = "\n".join(each for each in entries if each.startswith("warning"))
    assert done.status == bool(done.failures), done
    assert not github.writes
    return done


async def test_a_sound_installation(bot, github, repo, monkeypatch, database_url):
    export(monkeypatch, {"DATABASE_URL": database_url, "WARPWATCH_URL": bot.url})
    await repo.open_pull()
    done = await doctor(github)
    assert done.out.endswith("\n0 failures, 0 warnings.\n"), done.out
    assert "Installation acme: It reaches 1 repository." in done.out


async def test_it_names_the_mode_and_each_config_file(github, repo, monkeypatch):
    configure(github.add_repo("acme/own"), "")
    configure(github.add_repo("acme/.github"), "mode: observe")
    export(monkeypatch, {"WARPWATCH_MODE": " Observe"})
    done = await doctor(github)
    assert "WARPWATCH_MODE=observe" in done.warnings
    assert "acme/own: Its own .github/warpwatch.yml" in done.out
    assert re.search(r"acme/gpulib.*warpwatch.yml of acme/.github, with mode observe", done.out)
    export(monkeypatch, {"WARPWATCH_MODE": "off"})
    assert re.search("WARPWATCH_MODE: .*'observe'", (await doctor(github)).failures)


async def test_a_new_one_has_only_warnings_and_is_left_as_it_is(github, repo, tmp_path):
    repo.installed = False
    (tmp_path / ".env").touch()
    (tmp_path / ".env").chmod(0o644)
    done = await doctor(github)
    assert done.status == 0
    for says in ("chmod 600", "warpwatch migrate", "/installations/new", "GitHub lists none"):
        assert says in done.warnings
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


@pytest.mark.parametrize(
    ("variables", "says"),
    [
        ({"GITHUB_WEBHOOK_SECRET": ""}, "GITHUB_WEBHOOK_SECRET is required"),
        ({"GITHUB_PRIVATE_KEY": "hunter-2"}, "RSA private key"),
        ({"GITHUB_APP_ID": "7"}, "belong to one App"),
        ({"DATABASE_URL": "mysql://u:hunter-2@db/w"}, "DATABASE_URL: expected"),
        ({"DATABASE_URL": "postgres://u:hunter-2@/w?host={folder}"}, "It cannot be used"),
        ({"DATABASE_URL": "sqlite:///missing/w.db"}, "cannot be written"),
        ({"DYNO": "web.1"}, "wiped at every restart"),
        ({"JENKINS_REPOS": "acme/gpulib"}, "does nothing without JENKINS_URL"),
        ({"BUILDKITE_ORG": "acme"}, "does nothing without BUILDKITE_TOKEN"),
        ({"GITHUB_CLIENT_ID": "x", "GITHUB_CLIENT_SECRET": "hunter-2"}, "without WARPWATCH_URL"),
    ],
)
async def test_a_bad_setting(github, monkeypatch, tmp_path, variables, says):
    export(monkeypatch, {name: value.format(folder=tmp_path) for name, value in variables.items()})
    assert says in (await doctor(github, "hunter-2")).failures


async def test_a_database_from_a_newer_release(github):
    with closing(sqlite3.connect("warpwatch.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE warpwatch_version AS SELECT '9999' AS version_num")
    assert "Upgrade Warpwatch" in (await doctor(github)).failures


async def test_it_checks_the_workflow_for_experiments(github, repo):
    configure(repo, "experiments: {workflow: .github/workflows/gone.yml}")
    assert "main has no .github/workflows/gone.yml" in (await doctor(github)).warnings
    experiments.install(repo, source=experiments.SOURCE.replace("\ncache-mode: none", ""))
    assert "cache-mode: none" in (await doctor(github)).failures
    experiments.install(repo)
    assert f"{experiments.NAME}, for 240 minutes a day" in (await doctor(github)).out


async def test_missing_permissions_events_and_a_bad_config_file(github, repo):
    github.app.permissions["actions"] = "read"
    github.app.events.remove("status")
    configure(repo, "mode: loud")
    failures = (await doctor(github)).failures
    lacks = "lacks the permission `actions: write`, the event `status`."
    assert f"Permissions: The App {lacks}" in failures
    assert f"Installation acme: It {lacks}" in failures
    assert re.search(r"Config of acme/gpulib: .*mode", failures, re.DOTALL)


async def test_a_webhook_that_is_off_or_goes_elsewhere(github, monkeypatch):
    monkeypatch.setenv("WARPWATCH_URL", "https://new.example.org")
    assert "https://new.example.org/webhooks/github" in (await doctor(github)).warnings
    github.webhooks.url = None
    assert "Webhook: The App has none" in (await doctor(github)).failures


async def test_deliveries_that_fail_and_then_recover(bot, github, repo):
    secret, github.webhooks.secret = github.webhooks.secret, "another-secret"
    await repo.open_pull()
    github.webhooks.secret = secret
    assert re.search(r"HTTP 401.\s+To mend: Make GITHUB_WEB", (await doctor(github)).failures)
    await repo.open_pull()
    done = await doctor(github)
    assert (done.status, "1 of the last 2 events did not" in done.warnings) == (0, True)


async def test_a_wrong_clock_and_a_webhook_that_is_redirected(github, repo):
    github.wall_clock.ahead = -600
    github.webhooks.drop, github.webhooks.dropped_status = lambda event: True, 301
    await repo.open_pull()
    done = await doctor(github)
    assert re.search(r"clock is 60\d seconds fast", done.warnings)
    assert re.search(r"HTTP 301.\s+To mend: GitHub follows no redirect", done.failures)


async def test_a_github_that_is_down_does_not_hide_the_rest(github):
    github.faults.add(times=None)
    done = await doctor(github)
    assert ("GitHub answered 502" in done.failures, "Database" in done.warnings) == (True, True)


@pytest.mark.parametrize(
    ("server", "name"), [(FakeJenkins, "Jenkins"), (FakeBuildkite, "Buildkite")]
)
async def test_a_ci_system(github, repo, monkeypatch, server, name):
    async with server(repo) as ci:
        export(monkeypatch, ci.environment)
        assert f"{name}: It accepts the token." in (await doctor(github, ci.token)).out
        export(monkeypatch, {f"{name.upper()}_TOKEN": "hunter-2", f"{name.upper()}_REPOS": "a/b"})
        done = await doctor(github, "hunter-2")
    assert f"{name} refused us" in done.failures
    assert "does not reach a/b" in done.warnings


async def test_a_buildkite_token_that_cannot_read_artifacts(github, repo, monkeypatch):
    async with FakeBuildkite(repo) as buildkite:
        buildkite.scopes.remove("read_artifacts")
        export(monkeypatch, buildkite.environment)
        done = await doctor(github, buildkite.token)
    assert "lacks read_artifacts" in done.warnings and not done.failures


@pytest.mark.parametrize(
    ("bot_token", "app_token", "scopes", "says"),
    [
        ("good-bot", "good-app", "commands,chat:write", "Slack: Connected to Acme."),
        ("hunter-2", "good-app", "", "It refused SLACK_BOT_TOKEN (invalid_auth)"),
        ("good-bot", "hunter-2", "", "It refused SLACK_APP_TOKEN (invalid_auth)"),
        ("good-bot", "good-app", "commands", "The token lacks chat:write"),
        ("good-bot", "", "", "commands and buttons cannot work"),
    ],
)
async def test_slack(github, monkeypatch, bot_token, app_token, scopes, says):
    async def answer(request):
        good = request.headers["Authorization"].startswith("Bearer good")
        data = {"ok": True, "team": "Acme"} if good else {"ok": False, "error": "invalid_auth"}
        return web.json_response(data, headers={"X-OAuth-Scopes": scopes})

    slack = web.Application()
    slack.router.add_post("/{method}", answer)
    async with listening(slack, "127.0.0.1", 0) as url:
        tokens = {"SLACK_BOT_TOKEN": bot_token, "SLACK_APP_TOKEN": app_token}
        export(monkeypatch, tokens | {"SLACK_API_URL": url})
        assert says in (await doctor(github, "hunter-2", "good-bot", "good-app")).out


async def test_a_slack_that_is_down_is_not_blamed_on_the_token(github, monkeypatch):
    async with FakeSlack() as slack:
        export(monkeypatch, slack.environment)
        slack.faults.add(status=503)
        failures = (await doctor(github, slack.bot_token)).failures
    assert re.search(r"auth.test with 503.\s+To mend: Check SLACK_API_URL", failures)


async def test_slack_is_sent_the_app_token_for_socket_mode(github, monkeypatch):
    async with FakeSlack(socket_mode=True) as slack:
        export(monkeypatch, slack.environment)
        assert "Slack: Connected" in (await doctor(github, slack.app_token)).out


@pytest.mark.parametrize("enabled", [True, False])
async def test_it_says_what_to_accept_for_the_check(github, repo, enabled):
    configure(repo, f"check: {{enabled: {enabled}}}")
    github.app.permissions["checks"] = "read"
    done = await doctor(github)
    assert ("`checks: write`" in done.failures and "must accept" in done.failures) == enabled
    github.app.permissions["checks"] = "write"
    del github.app.permissions["merge_queues"]
    done = await doctor(github)
    assert not done.failures
    assert ("`merge_queues: read`" in done.warnings) == enabled
