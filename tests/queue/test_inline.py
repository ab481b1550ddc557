"""The inline runner: order, debouncing, retries, and that it needs no DBOS."""

import subprocess
import sys
from dataclasses import replace

import pytest

from bot.models.errors import RefusedError, ThrottledError
from bot.queue.inline import InlineRunner
from bot.service.comment.sync import SyncComment
from bot.service.reruns.decide import DecideRerun

RERUN, COMMENT = DecideRerun(repo=1, run=1), SyncComment(repo=1, pull=1)


@pytest.fixture
def script(monkeypatch):
    """Maps work to what follows it, or to the error that it raises. `None` lists what was done."""
    script = {None: []}

    async def handle(work, _ctx):
        script[None].append(work)
        if isinstance(outcome := script.get(work, []), Exception):
            raise outcome
        return outcome

    for kind in (DecideRerun, SyncComment):
        monkeypatch.setattr(kind, "handle", handle)
    return script


def runner(waits, **options):
    async def wait(_work, seconds):
        waits.append(seconds)

    return InlineRunner(None, wait=wait, **options)


async def test_debounced_work_is_done_once_and_last_and_a_delivery_once(script):
    other, waits = replace(RERUN, run=2), []
    script[RERUN], script[other] = [COMMENT, other], [COMMENT]
    queue = runner(waits)
    for _ in range(2):
        await queue.submit(RERUN, delivery="same")
    await queue.drain()
    assert (script[None], waits) == ([RERUN, other, COMMENT], [COMMENT.debounce])


async def test_work_that_keeps_failing_is_reported_and_stops_no_other(script):
    again, waits = replace(RERUN, tries=1), []
    script[RERUN] = script[again] = RefusedError("no")
    queue = runner(waits)
    queue.put(RERUN)
    queue.put(COMMENT)
    await queue.drain()
    assert script[None] == [RERUN, COMMENT, again]
    assert (queue.failures, sum(waits)) == ([(again, "RefusedError: no")], 1)


async def test_a_long_wait_is_left_pending_and_unwanted_work_is_dropped(script):
    script[RERUN] = ThrottledError("limit", seconds=3600)
    queue = runner([], max_wait=60, accepts=lambda work: work != COMMENT)
    queue.put(RERUN)
    queue.put(COMMENT)
    await queue.drain()
    assert (script[None], await queue.pending()) == ([RERUN], 1)


def test_it_knows_every_kind_of_work_without_dbos():
    code = """
import importlib, pkgutil, sys
sys.modules["dbos"] = None
import bot.queue.inline, bot.service
from bot.service.work import KINDS
known = set(KINDS)
for module in pkgutil.walk_packages(bot.service.__path__, "bot.service."):
    importlib.import_module(module.name)
# Only a pass of `sync` has the polling kinds, and it imports them itself.
shared = {kind for kind, cls in KINDS.items() if ".polling." not in cls.__module__}
assert known == shared != set()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
