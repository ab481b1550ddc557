"""Commands that read the operator's settings, run in this process beside the stand-ins."""

import asyncio
import os

from bot.settings import Settings, TokenSettings
from tests.support.cli import warpwatch


def isolate(monkeypatch, folder):
    """No variable or `.env` of this machine's may count."""
    for name in os.environ:
        is_a_setting = name.lower() in Settings.model_fields | TokenSettings.model_fields
        if is_a_setting or name in ("WARPWATCH_ENV_FILE", "DYNO"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.chdir(folder)


def export(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def in_background(*args):
    """A command has its own event loop, and the stand-ins need ours."""
    return asyncio.create_task(asyncio.to_thread(warpwatch, *args))
