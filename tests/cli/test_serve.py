"""`warpwatch serve` refuses to start with bad settings, and names what is wrong."""

import socket

import pytest

from bot.cli import startup
from bot.demo.github.auth import private_key
from tests.support.cli import warpwatch


@pytest.fixture(autouse=True)
def good_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(startup, "configure_logs", lambda: None)  # they are the whole process's
    for name in ("WARPWATCH_ENV_FILE", "DATABASE_URL", "GITHUB_PRIVATE_KEY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GITHUB_APP_ID", "1")
    monkeypatch.setenv("GITHUB_PRIVATE_KEY", private_key())
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "the-secret")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_WEBHOOK_SECRET", ""),
        ("GITHUB_APP_ID", ""),
        ("GITHUB_PRIVATE_KEY", ""),
        ("GITHUB_PRIVATE_KEY", "hunter2"),
        ("PORT", "hunter2"),
        ("DATABASE_URL", "mysql://root:hunter2@127.0.0.1/db"),
    ],
)
def test_a_bad_setting_is_named_and_never_quoted(monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(name, value)
    done = warpwatch("serve")
    assert done.status == 2
    assert name in done.err
    assert ("warpwatch setup" in done.err) == (name == "GITHUB_APP_ID")
    assert "hunter2" not in done.err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["serve", "migrate", "retry"])
@pytest.mark.parametrize("fault", ["no folder", "not a database", "no server"])
def test_a_database_that_cannot_be_used_gets_a_sentence(monkeypatch, tmp_path, command, fault):
    (tmp_path / "notes.txt").write_text("These are not tables. " * 20)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        urls = {
            "no folder": "sqlite:///missing/warpwatch.db",
            "not a database": "sqlite:///notes.txt",
            "no server": f"postgres://bot:hunter2@127.0.0.1:{closed.getsockname()[1]}/db",
        }
        monkeypatch.setenv("DATABASE_URL", urls[fault])
        done = warpwatch(command)
    assert done.status == 1
    assert done.err.startswith("DATABASE_URL: ")
    assert "hunter2" not in done.err
