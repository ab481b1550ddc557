"""`warpwatch setup`, with a test for a browser and the stand-in for GitHub."""

import asyncio
import html
import os
import re
import stat
import sys
import tempfile
from contextlib import asynccontextmanager

import aiohttp
import pytest
from yarl import URL

from bot import settings
from bot.cli import env_file, setup
from bot.demo.github import FakeGitHub
from bot.github import manifest
from bot.web.events import PARSERS
from tests.support.environment import in_background, isolate
from tests.support.manifests import Manifests
from tests.support.proxy import open_proxy

PUBLIC = "https://warpwatch.example.org"


@pytest.fixture
async def github(monkeypatch, tmp_path):
    """An Enterprise Server, whose pages share their host with its API."""
    isolate(monkeypatch, tmp_path)
    github = FakeGitHub(api_path="/api/v3")
    github.manifests = Manifests(github, api_path="/api/v3")
    async with github:
        monkeypatch.setenv("GITHUB_API_URL", github.api_url)
        monkeypatch.setenv("PORT", "0")
        yield github


@asynccontextmanager
async def browser_at_setup(*args):
    before = sys.stdout
    command = in_background("setup", "--url", PUBLIC + "/", *args)
    async with asyncio.timeout(30), aiohttp.ClientSession() as browser:
        # The command's output replaces ours while it runs.
        while sys.stdout is before or not (link := re.search(r"http\S+", sys.stdout.getvalue())):
            assert not command.done(), command.result()
            await asyncio.sleep(0.02)
        yield browser, URL(link[0]), command
        await command


async def submit_form(browser, link):
    page = await (await browser.get(link)).text()
    action, value = (html.unescape(re.search(f'{n}="(.*?)"', page)[1]) for n in ("action", "value"))
    return await browser.post(action, data={"manifest": value})


async def with_code(github, *args):
    return await in_background(
        "setup", "--url", PUBLIC, "--code", github.manifests.new_code(), *args
    )


@pytest.mark.parametrize("org", [None, "acme"])
async def test_from_nothing_to_settings_that_serve_reads(github, tmp_path, monkeypatch, org):
    options = ["--name", 'Warp "<b>"', *(["--org", org] if org else [])]
    async with browser_at_setup(*options) as (browser, link, command):
        assert "/installations/new" in await (await submit_form(browser, link)).text()
    done, asked = command.result(), github.manifests.manifest
    assert (done.status, done.err, github.manifests.org) == (0, "", org)
    assert (asked["name"], asked["public"]) == ('Warp "<b>"', False)
    assert asked["hook_attributes"]["url"] == f"{PUBLIC}/webhooks/github"
    assert asked["callback_urls"] == [f"{PUBLIC}/auth/callback"]
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert [path.name for path in tmp_path.iterdir()] == [".env"]

    monkeypatch.delenv("GITHUB_API_URL")
    saved = settings.load(settings.Settings)
    assert (saved.github_api_url, saved.warpwatch_url) == (github.api_url, PUBLIC)
    assert saved.private_key == github.private_key.strip()
    assert saved.github_webhook_secret.get_secret_value() == github.webhooks.secret
    for secret in (github.webhooks.secret, github.manifests.client_secret, "PRIVATE KEY"):
        assert secret not in done.out
    assert (await in_background("doctor")).status == 0


async def test_only_the_printed_link_works_and_a_failure_can_be_retried(github, tmp_path):
    async with browser_at_setup() as (browser, link, _):
        code = github.manifests.new_code()
        back = link.with_path("/created")
        for url in (
            link.with_query({}),
            back % {"code": code, "state": "é"},
            back % {"code": code},
        ):
            assert (await browser.get(url)).status == 403
        assert (await browser.get(back % dict(link.query, code="../app"))).status == 400
        assert not github.calls
        github.faults.add("POST", "/conversions")
        refused = await submit_form(browser, link)
        assert refused.status == 502
        assert not (tmp_path / ".env").exists()
        assert (await browser.get(refused.url)).status == 200


async def test_behind_a_proxy_the_key_is_not_lost(github, monkeypatch, tmp_path):
    async with open_proxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        proxy.refusal = 503
        stuck = await with_code(github)
        assert (stuck.status, "set HTTPS_PROXY" in stuck.err) == (1, True)
        proxy.refusal = None
        advised = re.search(r"warpwatch (setup .*)", stuck.err)[1]
        assert (await in_background(*advised.split())).status == 0
    assert proxy.carried(github.api_url) == 1
    assert "PRIVATE KEY" in (tmp_path / ".env").read_text()


async def test_observe_mode_is_written_only_on_request(github):
    assert "can sign in" in (await with_code(github)).out
    assert "warpwatch_mode" not in settings.load(settings.Settings).model_fields_set
    for options, mode in (["--observe"], "observe"), ([], "observe"), (["--no-observe"], "active"):
        await with_code(github, "--replace", *options)
        assert settings.load(settings.Settings).warpwatch_mode == mode


@pytest.mark.parametrize(("typed", "observes"), [(b"Y\n", True), (b"\n", False), (b"", False)])
def test_a_terminal_is_asked_and_silence_means_no(monkeypatch, typed, observes):
    person, ours = os.openpty()
    with (
        os.fdopen(person, "wb", buffering=0) as keys,
        os.fdopen(ours) as stdin,
        os.fdopen(os.dup(ours), "w") as out,
    ):
        keys.write(typed)
        monkeypatch.setattr(setup, "ANSWER_SECONDS", 20 if typed else 0)
        with monkeypatch.context() as terminal:
            terminal.setattr(sys, "stdin", stdin)
            terminal.setattr(sys, "stdout", out)
            assert setup._wants_to_observe() is observes


async def test_other_variables_and_comments_stay(github, tmp_path):
    kept = '# Ours\nSLACK_BOT_TOKEN="xoxb-1"  # rotate\nNOTE="two\nMORE=lines"'
    text = f"\ufeff{kept}\nexport github_app_id=1\nGITHUB_PRIVATE_KEY="
    (tmp_path / "real.env").write_bytes(text.replace("\n", "\r\n").encode())
    (tmp_path / ".env").symlink_to("real.env")
    assert (await with_code(github)).status == 0
    assert (tmp_path / "real.env").read_text().startswith(f"{kept}\nGITHUB_API_URL=")
    assert settings.load(settings.Settings).github_app_id == "4242"


async def test_an_existing_key_is_replaced_only_on_request_and_kept(github, tmp_path):
    old = "GITHUB_APP_ID=1\nGITHUB_PRIVATE_KEY_PATH=old.pem\n"
    (tmp_path / ".env").write_text(old)
    refused = await with_code(github)
    assert (refused.status, "--replace" in refused.err, github.calls) == (2, True, [])
    done = await with_code(github, "--replace")
    [copy] = tmp_path.glob(".env.old-*")
    assert (copy.read_text(), stat.S_IMODE(copy.stat().st_mode)) == (old, 0o600)
    assert str(copy) in done.out
    assert "old.pem" not in (tmp_path / ".env").read_text()


async def test_a_key_that_a_later_line_blanks_is_still_kept(github, tmp_path):
    old = f'GITHUB_PRIVATE_KEY="{github.private_key}"\nGITHUB_PRIVATE_KEY=\n'
    (tmp_path / ".env").write_text(old)
    assert (await with_code(github)).status == 0
    assert [copy.read_text() for copy in tmp_path.glob(".env.old-*")] == [old]


def test_an_update_keeps_odd_lines_and_writes_each_variable_on_one(tmp_path):
    path = tmp_path / ".env"
    path.write_text("\n# Ours\nkey=1\nnot a variable\nKEY=2\nHOME_DIR=${HOME}\nGone=1")
    path.chmod(0o644)
    env_file.update(path, {"KEY": "two\nlines", "GONE": None})
    assert path.read_text() == "\n# Ours\nnot a variable\nHOME_DIR=${HOME}\nKEY='two\\nlines'\n"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_an_update_that_fails_changes_nothing(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path = tmp_path / ".env"
    path.write_text("KEY=1\n")
    monkeypatch.setattr("os.chown", full)  # The last step before the file is replaced.
    with pytest.raises(OSError, match="No space"):
        env_file.update(path, {"KEY": "2"})
    assert (path.read_text(), list(tmp_path.iterdir())) == ("KEY=1\n", [path])


async def test_the_new_key_outlives_a_file_that_cannot_be_written(github, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(env_file, "update", full)
    done = await with_code(github)
    [spare] = tmp_path.glob("warpwatch-env-*")
    assert str(spare) in done.err
    assert github.webhooks.secret in spare.read_text()
    monkeypatch.setattr(env_file, "write_new", full)
    assert github.webhooks.secret in (await with_code(github)).err


async def test_a_variable_that_would_hide_the_new_app_is_pointed_out(github, monkeypatch):
    monkeypatch.setenv("GITHUB_APP_ID", "7")
    assert (await with_code(github)).err.startswith("Unset GITHUB_APP_ID:")


@pytest.mark.parametrize(
    ("args", "file", "status", "says"),
    [
        ([], ".env", 2, "Give --url"),
        (["--url", "example.org"], ".env", 2, "starts with http"),
        (["--url", PUBLIC, "--org", "a/b"], ".env", 2, "--org"),
        (["--url", PUBLIC], "missing/.env", 2, "cannot be written"),
        (["--url", PUBLIC, "--code", "0ld"], ".env", 1, "does not know that code"),
    ],
)
async def test_a_mistake_gets_a_sentence(github, monkeypatch, args, file, status, says):
    monkeypatch.setenv("WARPWATCH_ENV_FILE", file)
    done = await in_background("setup", *args)
    assert (done.status, says in done.err) == (status, True), done.err


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.acme.example:8443/api/v3", "https://api.acme.example:8443"),
    ],
)
def test_the_form_goes_to_the_apis_own_site(api, site):
    assert str(manifest.form_url(api, org=None, state="s")) == f"{site}/settings/apps/new?state=s"


def test_the_app_asks_for_just_the_events_that_it_reads():
    read = {event for event, _ in PARSERS} - {"installation", "installation_repositories"}
    assert {*manifest.EVENTS, *manifest.CHECK_EVENTS} == read | {"issue_comment"}
