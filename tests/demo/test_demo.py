"""`warpwatch demo`, as a newcomer would run it."""

import os
import re
import socket
import subprocess
import sys

import pytest

from bot.demo.chapters import Chapter, StoryError
from bot.demo.stories import BATCHES
from tests.support.cli import warpwatch


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as other:
        yield str(other.getsockname()[1])


def test_once_tells_every_story_whatever_the_machine_has_set(tmp_path, taken_port):
    (tmp_path / ".env").write_text("DATABASE_URL=sqlite:///own.db\nBUILDKITE_TOKEN=alone\n")
    own = {"PORT": taken_port, "DATABASE_URL": "wrong", "GITHUB_CLIENT_ID": "alone"}
    own["HTTPS_PROXY"] = f"http://127.0.0.1:{taken_port}"
    done = subprocess.run(
        [sys.executable, "-m", "bot.cli", "demo", "--once"],
        cwd=tmp_path,
        env=os.environ | own | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert len(re.findall(r"^\d+\. .* ─+$", done.stdout, re.MULTILINE)) == sum(map(len, BATCHES))
    assert re.search(r"webhook to the comment: \d+\.\d s", done.stdout)
    assert re.search(r"Dashboard +http://127.0.0.1:\d+/repos/acme/gpulib\n$", done.stdout)
    assert "\x1b" not in done.stdout and "<!--" not in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == [".env"]


def test_serving_on_a_taken_port_is_refused(taken_port, monkeypatch):
    monkeypatch.setenv("PORT", taken_port)
    done = warpwatch("demo")
    assert done.status == 1 and "Set PORT" in done.err


async def test_a_story_fails_rather_than_show_what_did_not_happen(repo):
    chapter = Chapter("A story")
    with pytest.raises(StoryError, match="fill_kernel"):
        chapter.comment(await repo.open_pull(), saying=("fill_kernel",))
    with pytest.raises(StoryError, match="It is rerun"):
        chapter.outcome("It is rerun.", only_if=repo.reruns)
    assert chapter.blocks == []
