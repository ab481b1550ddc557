import os

import pytest

from bot.lab import checkout, reproduce
from tests.support.histories import History


@pytest.fixture
def history(tmp_path, monkeypatch):
    """An empty repository, which is the working folder."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Tests")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tests@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("COUNTS", str(tmp_path))
    monkeypatch.setattr(checkout, "TICK", 0.001)
    monkeypatch.setattr(reproduce, "MAX_RUNS", 20)  # The planted flakes show sooner.
    made = History(tmp_path / "my project", tmp_path)
    monkeypatch.chdir(made.folder)
    return made
