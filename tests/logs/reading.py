"""Short ways for these tests to read a log, and to write a GitHub Actions one."""

from pathlib import Path
from textwrap import dedent

from bot.logs.reader import read_log

FIXTURES = Path(__file__).parent.parent / "fixtures"


def read(text, **options):
    return read_log([dedent(text).lstrip("\n").encode()], **options)


def captured(name):
    return (FIXTURES / "captured" / f"{name}.log").read_text()


def kinds(reading):
    return [cause.kind.value for cause in reading.causes]


def step(command, output="", exit_code=0):
    header = (
        f"##[group]Run {command}\n\x1b[36;1m{command}\x1b[0m\nshell: bash -e {{0}}\n##[endgroup]\n"
    )
    end = f"##[error]Process completed with exit code {exit_code}.\n" if exit_code else ""
    return header + dedent(output).strip("\n") + "\n" + end


def actions(*steps, finished=True):
    end = "Post job cleanup.\nCleaning up orphan processes\n" if finished else ""
    lines = ("Current runner version: '2.330.0'\n" + "".join(steps) + end).splitlines()
    return "".join(f"2026-10-02T16:13:02.1234567Z {line}\n" for line in lines)
