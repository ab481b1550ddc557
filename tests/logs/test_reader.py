"""Bad input, and the reader's limits."""

import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs import job, lines, reader
from bot.logs.reader import read_log
from tests.logs.reading import FIXTURES, captured, kinds, read
from tests.logs.test_formats import CASES

FAULT = captured("memcheck_fill_write_int").encode()
LINES = sorted(
    {line for path in FIXTURES.glob("reported/*.log") for line in path.read_bytes().splitlines()}
    | {line for case in CASES.values() for line in case["log"].encode().splitlines()}
)
seeded = settings(derandomize=True, max_examples=150, deadline=None)


@seeded
@given(st.lists(st.integers(0, len(FAULT)), max_size=6))
def test_chunks_may_be_cut_anywhere(cuts):
    edges = [0, *sorted(cuts), len(FAULT)]
    chunks = [FAULT[start:end] for start, end in pairwise(edges)]
    assert read_log(chunks) == read_log([FAULT])


@pytest.mark.parametrize("offset", range(0, 2400, 150))
def test_a_report_may_straddle_blocks(offset):
    count = (lines.BLOCK_BYTES - offset) // 10
    (cause,) = read_log([b"123456789\n" * count, FAULT]).causes
    (plain,) = read_log([FAULT]).causes
    assert (cause.excerpt, cause.log_line) == (plain.excerpt, plain.log_line + count)


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(LINES), st.integers(0, 200), st.binary(max_size=3))),
    st.sampled_from([None, True, False]),
)
def test_broken_and_shuffled_lines_are_survived(pieces, failed):
    log = b"\n".join(line[:cut] + junk if junk else line for line, cut, junk in pieces)
    reading = read_log([log], failed=failed)
    assert reading.causes or not failed
    assert len({each.fingerprint for each in reading.findings}) == len(reading.findings)


@pytest.mark.parametrize(
    "log",
    [
        FAULT.replace(b"\n", b"\r\n"),
        FAULT.replace(b"\n", b"\r\r\n"),
        FAULT.decode().encode("utf-16-le"),
        b"".join(b"[CUDA-12.2] (Worker pid=7) " + line for line in FAULT.splitlines(True)),
        FAULT.replace(b"=========", b"\x1b[1m=========\x1b[0m"),
        FAULT.replace(b"=========", b"^[[1m=========^[[0m"),
        FAULT.replace(b"Running main", b"\xff\xfe\x00 10%\r 50%\r100% Running main"),
        b"".join(
            b"test\tRun it\t2026-10-02T16:13:02.1234567Z " + x for x in FAULT.splitlines(True)
        ),
    ],
    ids=[
        "CRLF",
        "a terminal",
        "NULs",
        "prefixes",
        "colour",
        "spelled colour",
        "progress bar",
        "gh run view",
    ],
)
def test_prefixes_and_escape_codes_change_nothing(log):
    assert read_log([log]) == read_log([FAULT])


def test_a_huge_line_hides_nothing_and_is_not_held():
    def chunks():
        yield from (b"error: <<< " * 10_000 for _ in range(100))
        yield b" CUDA error: out of memory\n"

    read("")
    tracemalloc.start()
    reading = read_log(chunks())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(cause.kind, cause.log_line) for cause in reading.causes] == [("gpu-oom", 1)]
    assert peak < 20 * lines.BLOCK_BYTES


@pytest.mark.parametrize(
    "log",
    [
        "========= Program hit ² on CUDA API call to cudaFree",
        "========= Invalid " + "_" * 30_000,
        "========= Leaked 1 bytes\n=========     Host Frame: " + "/a" * 15_000 + "(x [0x1]",
    ],
    ids=["a digit that is no number", "underscores", "slashes"],
)
def test_a_crafted_report_is_still_read(log):
    assert len(read(log).causes) == 1


def test_a_log_cut_in_a_report():
    reading = read_log([FAULT[: FAULT.index(b"by thread")]])
    assert [cause.function for cause in reading.causes] == ["fill_kernel"]
    assert reading.ends_early


@pytest.mark.parametrize("log", ["", "\ufeff\n"])
def test_an_empty_log(log):
    assert kinds(read(log)) == []
    reading = read(log, failed=True)
    assert (kinds(reading), reading.ends_early, reading.did_work) == (["unknown"], True, False)


def test_a_log_that_is_not_text():
    reading = read_log([bytes(range(256)) * 50], failed=True)
    assert (kinds(reading), reading.partial) == (["unknown"], True)
    assert reading.notes == ("The log is not text.",)


def test_stops_at_its_size_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_LOG_BYTES", 1000)
    reading = read_log(iter(lambda: b"ok\n" * 100, None))
    assert reading.partial
    assert "first 1,000 bytes" in reading.notes[0]


def test_keeps_only_so_many_failures(monkeypatch):
    monkeypatch.setattr(job, "MAX_FAILED", 5)
    reading = read("".join(f"[  FAILED  ] A.B{n} (1 ms)\n" for n in range(9)))
    assert (len(reading.tests), reading.partial) == (5, True)


def test_a_name_that_would_explode_is_not_expanded():
    doubling = "".join(f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVW")
    frame = f"_ZN3lib4bombI1AIiiE{doubling}EEvv"
    (cause,) = read(f"========= Invalid __global__ read\n=========     at 0x1 in {frame}").causes
    assert cause.function == "bomb"
