"""Plays a job with `warpwatch run`, on real test programs whose failures follow a plan."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from bot.cli.run import run
from bot.models.findings import Reading
from tests.lab.conftest import SOURCES
from tests.logs.reading import actions, read, step


@dataclass
class Played:
    status: int
    ran: list[str]
    """The tests that ran after the command's own run, in order."""
    log: str
    reading: Reading
    """What the service reads in the job's log."""

    @property
    def summary(self):
        return "\n".join(each for each in self.log.splitlines() if each.startswith("warpwatch run"))

    @property
    def forgiven(self):
        return [cause.test for cause in self.reading.causes if cause.forgiven]

    @property
    def standing(self):
        return [cause.test for cause in self.reading.causes if not cause.forgiven]


class Job:
    def __init__(self, capfd):
        self._capfd = capfd
        self._listed = {}

    def quarantine(self, words, plan, *, steady=False):
        """List the causes that the service finds in the log of the bare command."""
        _plant(plan)
        line = shlex.join(words)
        done = subprocess.run(
            ["bash", "-c", f"{line}; exit"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        causes = _read_job(line, done.stdout.decode(), done.returncode).causes
        assert causes
        self._listed |= {cause.fingerprint: "steady" * steady for cause in causes}
        self._first_run = len(_ran())
        return causes

    def run(self, words, plan):
        _plant(plan)
        Path("list").write_text("".join(f"{key} {word}\n" for key, word in self._listed.items()))
        self._capfd.readouterr()
        errors = os.dup(2)
        os.dup2(1, 2)
        try:
            status = run(words, Path("list"), None, token="")
        finally:
            os.dup2(errors, 2)
            os.close(errors)
        log = self._capfd.readouterr().out
        reading = _read_job(f"warpwatch run --quarantine list -- {shlex.join(words)}", log, status)
        played = Played(status, _ran()[self._first_run :], log, reading)
        assert all(each.fingerprint in self._listed for each in reading.causes if each.forgiven)
        # The service must agree with the status, and never see a red job as wholly excused.
        is_excused = all(each.forgiven for each in reading.causes) and not reading.tests_left_unrun
        assert reading.causes, log
        assert is_excused is (status == 0), log
        assert not any("warpwatch run:" in (each.excerpt or "") for each in reading.findings), log
        return played

    def play(self, words, known, plan=None, *, steady=False):
        """Quarantine what one plan shows, and then run another, or else the same one."""
        self.quarantine(words, known, steady=steady)
        return self.run(words, plan or known)


def _read_job(line, output, status):
    return read(actions(step(line, output, status)), failed=bool(status))


def _plant(plan):
    shutil.rmtree("plan", ignore_errors=True)
    Path("plan").mkdir()
    Path("ran").write_text("")
    for name, steps in plan.items():
        Path("plan", name.replace("/", "_")).write_text(steps)


def _ran():
    return Path("ran").read_text().splitlines()


@pytest.fixture
def job(folder, capfd, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    return Job(capfd)


@pytest.fixture
def program(folder, build):
    built = build("gtest_planned", {"gtest/gtest.h": ["-lgtest_main", "-lgtest", "-pthread"]})
    (folder / "copy_test").symlink_to(built)
    return "./copy_test"


@pytest.fixture
def python_tests(folder):
    shutil.copy(SOURCES / "pytest_planned.py", folder / "test_copy.py")
    return [sys.executable, "-m", "pytest"]
