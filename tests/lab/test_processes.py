"""No process outlives an experiment, however it ends."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bot.lab import processes
from bot.lab.bench import Bench
from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.errors import StoppedError
from bot.lab.judging import Target
from tests.support.cli import warpwatch

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts a daemon")

DAEMON = "setsid sh -c 'trap \"\" TERM; echo $$ >>pids; echo >ready; exec sleep 600' & cat ready"
"""This starts one that ignores SIGTERM, and waits until it has written its id."""


@pytest.fixture(autouse=True)
def ready(folder, monkeypatch):
    monkeypatch.setattr(processes, "GRACE_SECONDS", 0.3)
    os.mkfifo("ready")


def survivors():
    pids = [pid for file in Path().rglob("pids") for pid in file.read_text().split()]
    assert pids
    return [pid for pid in pids if Path("/proc", pid).exists()]


def test_a_daemon_that_holds_the_output_open_is_killed_when_its_command_exits():
    trial = Bench(Budget(60), Target()).trial(Command.parse(["sh", "-c", DAEMON]))

    assert trial.passed
    assert not survivors()


def test_the_end_of_the_budget_stops_a_run_that_never_stops_printing():
    budget = Budget(60, clock=lambda: 61 * Path("printing").exists())

    with pytest.raises(StoppedError):
        Bench(budget, Target()).trial(Command.parse(["sh", "-c", f"{DAEMON}; yes | tee printing"]))

    assert not survivors()


@pytest.mark.parametrize("runner", ["gtest", "catch2", "ctest"])
def test_a_hung_test_is_killed_and_is_the_failure(runner, request):
    command = request.getfixturevalue(runner)
    words = ["env", "FAULT=hang", *([command] if isinstance(command, str) else command)]

    done = warpwatch("reproduce", "--timeout", "1", "--format", "json", "--", *words)

    result = json.loads(done.out)
    assert (result["outcome"], result["failure"]["kind"]) == ("steady", "timeout")
    assert "gathers" in result["test"].lower()
    assert " timeout 2 " in result["command"]
    assert not survivors()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_experiment_with_what_is_known(number):
    script = (
        "if mkdir first 2>&-; then echo 'error: the sums differ'; exit 1; fi;"
        f" {DAEMON}; kill -{int(number)} $PPID; sleep 600"
    )
    words = [sys.executable, "-m", "bot.cli", "reproduce", "--format", "json"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    done = subprocess.run([*words, "--", "sh", "-c", script], capture_output=True, env=environment)

    result = json.loads(done.stdout)
    assert (result["stopped"], result["runs"], result["failures"]) == ("signal", 1, 1)
    assert result["command"].startswith("(for i in")
    assert not survivors()
