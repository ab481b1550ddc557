"""`warpwatch demo`, as a newcomer would run it."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from bot.demo.chapters import Chapter, StoryError
from bot.demo.stories import BATCHES
from tests.support.cli import warpwatch
from tests.support.crawl import crawl

ADDRESSES = re.compile(r"Stories +(\S+)\n +Dashboard +http://127.0.0.1:\d+/repos/acme/gpulib\n$")
WHAT_PAGES_SHOW = {
    "/demo/acme/gpulib$": "Register codecs lazily",
    "/pull/": "Fix the out-of-bounds write in fill_kernel",
    "/pull/.*/checks": "blocks the merge",
    "/issues/": "Labels: warpwatch",
    "/blob/": "__global__",
    "/commit/": "+++ b/src/fill.cu",
    "/compare/": "Tune a kernel",
    "/actions/workflows/": "Runs of Nightly",
    r"/actions/runs/\d+$": "Attempt 2",
    "/demo/.*/job/": "lost communication with the server",
    r"/jenkins/.*/\d+/$": "HIP-ROCm-6.2: failed",
    "/jenkins/.*selected-node": "Segmentation fault",
    "/jenkins/.*/console": "Finished: FAILURE",
    "/repos/acme/gpulib/fingerprints/": "Invalid __global__ write",
}


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as other:
        yield str(other.getsockname()[1])


async def test_it_tells_every_story_whatever_the_machine_has_set_and_every_link_works(
    tmp_path, taken_port
):
    (tmp_path / ".env").write_text("DATABASE_URL=sqlite:///own.db\nBUILDKITE_TOKEN=alone\n")
    own = {"PORT": "0", "DATABASE_URL": "wrong", "GITHUB_CLIENT_ID": "alone"}
    own |= {"HTTPS_PROXY": f"http://127.0.0.1:{taken_port}", "TMPDIR": str(tmp_path)}
    demo = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bot.cli", "demo"),
        cwd=tmp_path,
        env=os.environ | own,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        out = ""
        async for line in demo.stdout:
            if ADDRESSES.search(out := out + line.decode()):
                break
        assert ADDRESSES.search(out), out + (await demo.stderr.read()).decode()
        pages, broken = await crawl(ADDRESSES.search(out)[1])
    finally:
        with suppress(ProcessLookupError):
            demo.send_signal(signal.SIGINT)
        _, err = await demo.communicate()

    assert (demo.returncode, err) == (0, b"")
    assert len(re.findall(r"^\d+\. .* ─+$", out, re.MULTILINE)) == sum(map(len, BATCHES))
    assert re.search(r"webhook to the comment: \d+\.\d s", out)
    assert "\x1b" not in out and "<!--" not in out
    assert [path.name for path in tmp_path.iterdir()] == [".env"]

    assert broken == []
    for address, words in WHAT_PAGES_SHOW.items():
        shown = [page.text for url, page in pages.items() if re.search(address, str(url))]
        assert any(words in text for text in shown), address
    assert [url for url, page in pages.items() if re.search(r"\x1b|##\[", page.text)] == []


def test_once_takes_any_port_and_exits_after_the_stories(taken_port):
    no_stories = "from bot import cli; from bot.demo import stories; stories.BATCHES = ()"
    done = subprocess.run(
        [sys.executable, "-c", f"{no_stories}; cli.main(['demo', '--once'])"],
        env=os.environ | {"PORT": taken_port},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert ADDRESSES.search(done.stdout)


def test_serving_on_a_taken_port_is_refused(taken_port, monkeypatch):
    monkeypatch.setenv("PORT", taken_port)
    done = warpwatch("demo")
    assert done.status == 1 and "Set PORT" in done.err


async def test_a_story_fails_rather_than_show_what_did_not_happen(repo):
    chapter = Chapter(repo.name, "A story")
    with pytest.raises(StoryError, match="fill_kernel"):
        chapter.comment(await repo.open_pull(), saying=("fill_kernel",))
    with pytest.raises(StoryError, match="It is rerun"):
        chapter.outcome("It is rerun.", only_if=repo.reruns)
    assert chapter.blocks == []
