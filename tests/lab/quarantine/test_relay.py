"""The real `warpwatch run` process: what it passes on, and what it refuses."""

import os
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.lab.quarantine.test_gtest import FLAKE, GATHERS, script
from tests.support.action import ROOT

WARPWATCH = [sys.executable, "-m", "bot.cli", "run"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    Path("list").write_text("v1-0123456789ab\n")
    return [*WARPWATCH, "--quarantine", "list", "--"]


@pytest.mark.parametrize("status", [0, 7])
def test_bytes_and_input_pass_through_on_their_own_streams(run, status):
    shell = rf"cat; printf '\377\r\033[1m\0'; printf 'err\n' >&2; exit {status}"
    done = subprocess.run([*run, "sh", "-c", shell], input=b"in", **PIPES)
    assert (done.returncode, done.stdout) == (status, b"in\xff\r\x1b[1m\0")
    assert done.stderr.startswith(b"err\n") if status else done.stderr == b"err\n"


def test_a_green_run_loads_no_reader_and_no_client_and_holds_no_output(run):
    shown = (
        "import sys, bot.cli\ntry: bot.cli.main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", shown, "run", "--", "head", "-c", "150000000", "/dev/zero"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (100 * 2**20,) * 2),
    )
    heavy = ("bot.logs", "bot.github", "hyperscan", "pydantic", "urllib.request")
    assert done.returncode == 0, done.stderr
    assert "bot.cli.run" in done.stderr
    assert not [name for name in done.stderr.split() if name.startswith(heavy)]


def test_a_child_that_keeps_the_pipe_open_is_not_waited_for_or_killed(run):
    done = subprocess.run([*run, "sh", "-c", "sleep 600 & echo $!"], timeout=60, **PIPES)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_tests_and_nothing_is_retried(run, job, program, number):
    job.play([program], FLAKE)
    Path("plan", GATHERS).write_text("fail")
    waits = f"trap 'echo got it; exit 1' TERM INT; {program}; printf ready; read never"
    words = script(f'trap : TERM INT; sh -c "{waits}"; exit 1')
    heed = partial(signal.signal, number, signal.SIG_DFL)  # A background job ignores SIGINT.
    with subprocess.Popen([*run, *words], stdin=subprocess.PIPE, preexec_fn=heed, **PIPES) as child:
        seen = b""
        while not seen.endswith(b"ready"):  # This comes with no newline, and is not held back.
            seen += os.read(child.stdout.fileno(), 65536) or pytest.fail(seen.decode())
        child.send_signal(number)
        assert child.stdout.read() == b"got it\n"
        assert (b"warpwatch" in child.stderr.read(), child.wait() != 0) == (False, True)


def test_a_signal_during_a_retry_forgives_nothing(run, job, program):
    job.play([program], FLAKE)
    Path("plan", GATHERS).write_text("fail hang")
    with subprocess.Popen([*run, program], **PIPES) as child:
        next(line for line in child.stderr if b"[ RUN " in line)
        child.terminate()
        rest = child.stderr.read().decode()
    assert (child.returncode, "retry 2" in rest, "forgave" in rest) == (1, False, False)
    assert "the run was cancelled" in rest


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--quarantine", "missing", "--", "touch", "ran"], "missing: No such file or directory"),
        (["--quarantine", ".", "--", "touch", "ran"], ".: Is a directory"),
        (["--quarantine", "bad", "--", "touch", "ran"], "bad: line 2: expected a fingerprint"),
        (["--config", "bad", "--", "touch", "ran"], "it needs --quarantine"),
        (["--", "./missing"], "cannot run ./missing: No such file or directory"),
        (["--", "touch ran"], "No shell reads the command"),
        (["--", "A=1"], "give the command that runs the tests"),
    ],
)
def test_bad_input_is_status_2_before_anything_runs(run, arguments, said):
    Path("bad").write_text("# known\nCopy.Gathers\n")
    done = subprocess.run([*WARPWATCH, *arguments], text=True, **PIPES)
    assert (done.returncode, said in done.stderr, Path("ran").exists()) == (2, True, False)
