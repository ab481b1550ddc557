"""Reading in child processes: the same answer, and no way for a log to hurt the caller."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bot.logs.reader import read_log
from bot.models.errors import NotFoundError
from bot.models.findings import Kind
from bot.models.signatures import CustomSignature
from bot.reading.child import Readers
from bot.reading.errors import ReadError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds children through /proc")

CAPTURED = Path(__file__).parents[1] / "fixtures/captured"
LOG = (CAPTURED / "memcheck_fill_write_int.log").read_bytes()
FILLER = b"an ordinary line of output\n" * 40_000


async def stream(*steps):
    """Yields the bytes, raises the errors and calls the rest."""
    for step in steps:
        if isinstance(step, BaseException):
            raise step
        yield step if isinstance(step, bytes) else step() or b""


def workers(parent=None):
    """The ids of the live workers that a process has started."""
    wanted = f"bot.reading.worker\0{parent or os.getpid()}\0".encode()
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [int(file.parent.name)] if wanted in file.read_bytes() else []
        except OSError:
            continue
    return found


@pytest.fixture
async def readers():
    async with Readers() as pool:
        yield pool
    assert workers() == []


async def test_one_child_gives_the_readers_answer_again_and_again(readers):
    assert workers() == []
    assert await readers.read(stream(LOG[:99], b"", LOG[99:])) == read_log([LOG])
    first = workers()
    assert await readers.read(stream()) == read_log([])
    report = (CAPTURED / "reports/memcheck_leak.xml").read_bytes()
    assert (await readers.read_report(stream(report))).causes[0].kind is Kind.LEAK
    assert workers() == first


async def test_options_reach_the_reader(readers):
    signature = CustomSignature(name="license", pattern="license lost", kind=Kind.INFRASTRUCTURE)
    reading = await readers.read(stream(b"license lost\n"), signatures=[signature], failed=True)
    assert [(cause.kind, cause.log_line) for cause in reading.causes] == [(signature.kind, 1)]
    lost = "The self-hosted runner lost communication with the server."
    reading = await readers.read(stream(), failed=True, trailer=[lost])
    assert reading == read_log([], failed=True, trailer=[lost])
    assert reading.retry


async def test_a_great_many_passed_tests_come_back(readers):
    log = b"".join(b"[ RUN      ] S.T%d\n[       OK ] S.T%d (0 ms)\n" % (n, n) for n in range(9000))
    assert (await readers.read(stream(log))).passed == {f"S.T{n}" for n in range(9000)}


async def test_reads_past_the_pools_size_wait_their_turn():
    async with Readers(size=2) as readers:
        readings = await asyncio.gather(*(readers.read(stream(LOG)) for _ in range(5)))
        assert readings == [read_log([LOG])] * 5
        assert len(workers()) == 2


async def test_a_missing_log_costs_no_child(readers):
    with pytest.raises(NotFoundError):
        await readers.read(stream(NotFoundError("no log")))
    assert workers() == []


@pytest.mark.parametrize("error", [TimeoutError(), ConnectionResetError()], ids=repr)
async def test_the_sources_errors_pass_through(readers, error):
    with pytest.raises(type(error)) as caught:
        await readers.read(stream(LOG, error))
    assert caught.value is error
    assert workers() == []


async def test_a_child_that_dies_is_reported_and_replaced(readers):
    def kill():
        os.kill(*workers(), signal.SIGKILL)

    with pytest.raises(ReadError, match="died with status -9"):
        await readers.read(stream(LOG, kill, FILLER, FILLER))
    assert (await readers.read(stream(LOG))).causes


async def test_a_stuck_child_holds_back_the_source_and_is_killed_at_the_deadline():
    sent = []

    async def endless():
        yield LOG
        os.kill(*workers(), signal.SIGSTOP)
        while True:
            sent.append(FILLER)
            yield FILLER

    async with Readers(deadline=0.3) as readers:
        with pytest.raises(ReadError, match="too long"):
            await readers.read(endless())
        assert len(sent) <= 2
        assert workers() == []


async def test_an_early_refusal_stops_and_closes_the_source(readers):
    closed = []

    async def endless():
        try:
            yield b"<html>"
            while True:
                yield FILLER
        finally:
            closed.append(True)

    with pytest.raises(ReadError, match="is not a format"):
        await readers.read_report(endless())
    assert closed


async def test_cancelling_kills_the_child(readers):
    started = asyncio.Event()

    async def stalled():
        yield LOG
        started.set()
        await asyncio.Event().wait()

    task = asyncio.create_task(readers.read(stalled()))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert workers() == []


async def test_a_child_is_limited_in_memory():
    output = [b"ab\n" * 300_000] * 8
    report = [b"<testsuite><system-out>", *output, b"</system-out></testsuite>"]
    async with Readers(memory_limit=120 << 20) as small:
        assert (await small.read(stream(LOG))).causes
        with pytest.raises(ReadError, match="more memory"):
            await small.read_report(stream(*report))


async def test_a_child_gets_no_credentials(readers, monkeypatch):
    monkeypatch.setenv("GITHUB_PRIVATE_KEY", "not-for-children")
    await readers.read(stream(LOG))
    environment = await asyncio.to_thread(Path(f"/proc/{workers()[0]}/environ").read_bytes)
    assert b"PYTHONPATH" in environment
    assert b"not-for-children" not in environment


def test_a_child_ends_when_its_parent_is_killed():
    script = (
        "import os\n"
        "from bot.reading.blocking import blocking_reader\n"
        "from bot.reading.wire import Request\n"
        "with blocking_reader() as read:\n"
        "    read(Request(), iter([b'x']))\n"
        "    os.kill(os.getpid(), 9)\n"
    )
    parent = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE)
    # The child shares the parent's standard error, which so stays open until both have ended.
    assert parent.communicate(timeout=60) == (None, b"")
    assert parent.returncode == -signal.SIGKILL
    assert workers(parent.pid) == []


async def test_more_findings_than_fit_one_message_arrive_in_order(readers):
    log = "".join(f"FAILED a.py::test_{n}x - assert {n}\n" for n in range(210)).encode()
    reading = await readers.read(stream(log))
    assert (len(reading.causes), reading) == (210, read_log([log]))
