"""A log gives the same causes whichever tool collected or saved it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs import lines
from bot.reading.perform import perform
from bot.reading.wire import Request
from tests.logs.reading import FIXTURES, actions, captured, kinds, step

TIME = "2026-05-05T07:08:09.123456789Z"
BROWSER = "Tue, 05 May 2026 07:08:09 GMT"


def prefixed(prefix, header=""):
    return lambda log: header + "".join(f"{prefix}{line}\n" for line in log)


def in_parts(log):
    return "".join(f"{TIME} stderr P {line[:9]}\n{TIME} stderr F {line[9:]}\n" for line in log)


WAYS = {
    "gh": prefixed(f"12.9 [arm64] = é\tUNKNOWN STEP\t{TIME} "),
    "browser": prefixed(f"{BROWSER} "),
    "browser, time above": prefixed(f"{BROWSER}\n"),
    "browser, hard spaces": lambda log: prefixed("")(log).replace(" ", "\xa0"),
    "journalctl": prefixed("May 05 07:08:09 gpu-7 run.sh[412]: ", "-- Boot 8f1c --\n"),
    "journalctl, iso": prefixed("2026-05-05T07:08:09+0000 gpu-7.example.com bash[412]: "),
    "journalctl, precise": prefixed("May  5 07:08:09.123456 gpu7 ci@2.service[412]: "),
    "compose": prefixed("GPU_tests  | ", "Attaching to GPU_tests\n"),
    "compose, times": prefixed(f"\x1b[36m3d-tests-12  | \x1b[0m{TIME} "),
    "pod": prefixed(f"{TIME} stdout F "),
    "pod, in parts": in_parts,
    "kubectl": prefixed(f"[pod/nightly-gpu-tests-28731420-{'x' * 40}/main] {TIME} "),
    "docker": prefixed(f"{TIME} "),
    "ts": prefixed("May 05 07:08:09 "),
    "time and bar": prefixed("2026-03-02 11:04:19-08:00| "),
    "carriage returns": lambda log: "".join(f"{line}\r" for line in log),
}
LOGS = sorted(path for path in FIXTURES.rglob("*.log") if path.stat().st_size < 100_000)
FAULT = captured("memcheck_fill_write_int")


def read(text):
    return perform(Request(), [text.encode()])


def bugs(reading):
    return [(cause.fingerprint, cause.title) for cause in reading.causes], reading.tests


def lines_of(text):
    return text.removesuffix("\n").split("\n")


@pytest.mark.parametrize("path", LOGS, ids=lambda path: path.stem)
def test_every_fixture_reads_the_same(path):
    text = path.read_bytes().decode("utf-8-sig", errors="replace")
    plain = bugs(read(text))
    # Each fixture takes two of the ways, which keeps this quick.
    ways = list(WAYS)[len(path.name) % 8 :: 8]
    assert [way for way in ways if bugs(read(WAYS[way](lines_of(text)))) != plain] == []


@pytest.mark.parametrize("way", sorted(set(WAYS) - {"journalctl", "compose"}))
def test_line_numbers_hold_across_blocks(way, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 4096)
    log = ["compiling"] * 900 + lines_of(FAULT)
    assert [cause.log_line for cause in read(WAYS[way](log)).causes] == [915]


NAMES = st.text("aZ19 []()=#|/:.,-'é唇🚀", min_size=1, max_size=60)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(NAMES, NAMES)
def test_gh_with_any_job_and_step_name(job, name):
    assert bugs(read(prefixed(f"{job}\t{name}\t{TIME} ")(lines_of(FAULT)))) == bugs(read(FAULT))


def test_each_job_that_gh_prints_is_judged_alone():
    jobs = {
        "1": actions(step("git fetch", "fatal: unable to access 'https://example.com/a/':"
                          " Could not resolve host: example.com", 128)),
        "1 (green)": actions(step("./run", "Traceback (most recent call last):\nKeyError: 'a'")),
        "[gpu]": actions(step("./test", FAULT, 1)),
    }  # fmt: skip
    text = "".join(prefixed(f"{job}\tRun\t")(lines_of(log)) for job, log in jobs.items())
    reading = perform(Request(), [text[at : at + 99].encode() for at in range(0, len(text), 99)])
    assert (kinds(reading), reading.retry) == (["invalid-access", "infrastructure"], False)
    alone = [read(jobs[job]).causes[0].fingerprint for job in ("[gpu]", "1")]
    assert [cause.fingerprint for cause in reading.causes] == alone
    assert "Invalid __global__ write" in lines_of(text)[reading.causes[0].log_line - 1]


def test_a_compilers_source_lines_are_not_taken_for_compose():
    log = "a.cu:9:3: error: 'x' was not declared\n9 | x = 1;\n10 | y = 2;\n11 | z = 3;\n"
    assert next(lines.blocks([log.encode()])).data == log.encode()
