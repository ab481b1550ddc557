"""`warpwatch sync`, against the stand-in."""

import asyncio
import os
import signal
import sys

import pytest

from bot.cli import startup
from bot.demo.github import lost
from tests.support.environment import export, in_background, isolate
from tests.support.process import until
from tests.support.service import UNPACED
from tests.support.stories import assertion, verdicts


@pytest.fixture(autouse=True)
def variables(github, monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    monkeypatch.setattr(startup, "configure_logs", lambda level: None)
    token = github.auth.personal_token
    export(monkeypatch, {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": token, **UNPACED})


async def test_it_keeps_its_history_in_the_cache_and_reads_no_env_file(github, repo, tmp_path):
    (tmp_path / ".env").write_text("DATABASE_URL=sqlite:///planted.db\n")
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    done = await in_background("sync", repo.name)
    assert (done.status, verdicts(pull)) == (0, ["new"]) and "handled 2 events" in done.out
    assert [path.name for path in tmp_path.rglob("*.db")] == ["gpulib.db"]
    github.calls.clear()
    assert "nothing new" in (await in_background("sync", repo.name)).out
    assert len(github.calls) <= 6


@pytest.mark.parametrize(
    ("token", "name", "reason"),
    [
        ("", "acme/gpulib", "GITHUB_TOKEN is required"),
        ("a-wrong-secret", "acme/gpulib", "refused the token in GITHUB_TOKEN. Bad credentials"),
        ("a-wrong-secret\nX: 1", "acme/gpulib", "GITHUB_TOKEN: expected"),
        (None, "acme/nothing", "no such repository"),
        (None, "../gpulib", "write it as OWNER/REPO"),
    ],
)
async def test_bad_input_is_status_2_with_the_reason(repo, monkeypatch, token, name, reason):
    if token is not None:
        monkeypatch.setenv("GITHUB_TOKEN", token)
    done = await in_background("sync", name, "--every", "60")
    assert (done.status, done.out) == (2, "") and reason in done.err
    assert "a-wrong-secret" not in done.err


async def test_a_token_that_may_not_write_is_status_2_and_loses_nothing(github, repo):
    github.app.permissions["issues"] = "read"
    pull = await repo.open_pull()
    await repo.run(pull, {"test": assertion()})
    done = await in_background("sync", repo.name)
    assert done.status == 2 and "not accessible" in done.err
    github.app.permissions["issues"] = "write"
    assert (await in_background("sync", repo.name)).status == 0 and verdicts(pull) == ["new"]


async def test_it_says_why_it_writes_nothing(github, repo):
    github.app.permissions.pop("contents")
    assert "the config file cannot be used" in (await in_background("sync", repo.name)).out


async def test_with_every_it_goes_on_through_an_outage_until_sigterm(github, repo):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot.cli", "sync", repo.name, "--every", "0.2"), env=os.environ
    )
    try:
        await until(lambda: any(call.path.endswith("/comments") for call in github.calls))
        github.faults.add("GET", "/actions/runs$", status=403, message="No", times=2)
        await repo.run(await repo.open_pull(), {"test": lost(), "other": assertion()})
        await until(lambda: repo.pulls[0].report)
    finally:
        process.send_signal(signal.SIGTERM)
    assert await process.wait() == 0
