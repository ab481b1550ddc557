"""From a comment, through the workflow's steps and the real commands, to the reply."""

import asyncio
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bot.demo.github import failed, passed
from bot.demo.github.world import MAINTAINER
from tests.support.chat import replies
from tests.support.experiments import Runner, install
from tests.support.stories import ON_SQLITE

pytestmark = [ON_SQLITE, pytest.mark.skipif(sys.platform != "linux", reason="runners run Linux")]

ROOT = Path(__file__).parents[2]
TESTS = """#!/bin/sh
echo '[==========] Running 1 test from 1 test suite.'
echo '[ RUN      ] Sort.Stable'
if grep -q broken build/sort; then
  printf 'tests/sort.cpp:4: Failure\\nValue of: sorted(keys)\\n[  FAILED  ] Sort.Stable (1 ms)\\n'
  status=1
else
  echo '[       OK ] Sort.Stable (1 ms)'
fi
echo '[==========] 1 test from 1 test suite ran. (1 ms total)'
exit ${status:-0}
"""
COMMANDS = {"BUILD_COMMAND": "mkdir -p build\ncp sort build/", "TEST_COMMAND": "'./the tests'\n"}


async def test_a_bug_is_reproduced_bisected_and_its_fix_verified(bot, repo, tmp_path):
    runner = Runner(tmp_path)
    warpwatch = f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m bot.cli "$@"\n'
    runner.write(runner.bin / "warpwatch", warpwatch)
    runner.write("the tests", TESTS)
    runner.write(".gitignore", "build\n")

    def shell(line):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        options = {"cwd": runner.checkout, "env": env, "capture_output": True, "text": True}
        return subprocess.run(["sh", "-c", line], **options).stdout

    def commit(source):
        """Make the same commit in the checkout and on GitHub, and return the tests' output."""
        runner.write("sort", source)
        shell("git add -A && git -c user.name=A -c user.email=a@example.org commit -qm Change")
        sha = shell("git rev-parse HEAD").strip()
        repo.git.commits[sha] = replace(repo.git.commits[repo.push()], sha=sha)
        repo.git.branches["main"] = sha
        return shell(f"{COMMANDS['BUILD_COMMAND']}; {COMMANDS['TEST_COMMAND']}")

    async def ask(command):
        await issue.say(MAINTAINER, f"/warpwatch {command}")
        await bot.settle()
        run = repo.dispatches[-1]
        shell(f"git checkout -q {run.inputs['sha']}")
        status = await asyncio.to_thread(runner.run, run.inputs, **COMMANDS)
        await bot.replay(run, {"experiment": (failed if status else passed)(runner.log)})
        shell("git checkout -q main")
        assert status == 0, runner.log
        return replies(issue)[-1]

    install(repo)
    shell("git init -qb main")
    good = commit("fine")
    await bot.run(repo, "main", {"test": passed(good)})
    commit("still fine")
    commit("broken")
    culprit = repo.head()
    for source in ("broken still", "broken yet"):
        bad = commit(source)
        await bot.run(repo, "main", {"test": failed(bad)})
    [issue] = repo.issues
    assert "is steady" in await ask("reproduce")
    assert f"began with [{culprit[:7]}]" in await ask("bisect")
    mended = commit("mended")
    await bot.run(repo, "main", {"test": passed(mended)})
    assert "Fixed: " in await ask("verify")
    assert culprit in issue.body and "Fixed: " in issue.body
