"""Runs `warpwatch explain` against the stand-ins, with a person's token and a cache of its own."""

import asyncio
import json
import shutil
from dataclasses import dataclass, field

import pytest
from structlog.testing import capture_logs

from bot.cli import startup
from bot.reading.child import Readers
from tests.support.cli import Done, warpwatch
from tests.support.service import InlineReaders


@dataclass
class Explained(Done):
    calls: list = field(default_factory=list)

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdicts(self):
        return [cause["verdict"] for cause in self.json["causes"]]

    @property
    def downloads(self):
        return [call.path for call in self.calls if call.path.endswith("/logs")]


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "explain.db"


@pytest.fixture
def explain(github, environment, cache, migrated_file, monkeypatch):
    monkeypatch.setattr(startup, "configure_logs", lambda level: None)
    monkeypatch.setattr(Readers, "read", InlineReaders.read)
    ours = {"GITHUB_TOKEN": github.auth.personal_token, "GITHUB_API_URL": github.api_url}
    for name, value in (environment | ours | {"DATABASE_URL": f"sqlite:///{cache}"}).items():
        monkeypatch.setenv(name, value)

    async def run(target, output="json", *, afresh=False):
        if afresh or not cache.exists():
            for file in cache.parent.glob(f"{cache.name}*"):
                file.unlink()
            shutil.copy(migrated_file, cache)
        target, first = getattr(target, "url", target), len(github.calls)
        done = await asyncio.to_thread(warpwatch, "explain", target, "--format", output)
        calls = github.calls[first:]
        assert {call.method for call in calls} <= {"GET"}
        return Explained(done.status, done.out, done.err, calls)

    with capture_logs():  # Or they would go to standard output.
        yield run
