"""Logs to fail jobs with, and what to look for in a comment or an issue."""

import re
from pathlib import Path

import pytest

from bot.config import CONFIG_PATH
from bot.demo.github import failed, passed
from tests.support.service import WAYS_IN

ON_SQLITE = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
"""For stories about rules, which would prove nothing more on a second database."""

ONCE_ON_POSTGRESQL = pytest.mark.once_on_postgresql
"""For a story whose cases use storage alike. All run on SQLite, and the first on PostgreSQL too."""

EVERY_WAY_IN = pytest.mark.parametrize("way_in", WAYS_IN)
"""Plays a story by webhook, and by `sync` with a person's token and with a workflow's."""

CAPTURED = Path(__file__).parent.parent / "fixtures" / "captured"

WRITE = CAPTURED / "memcheck_fill_write_int.log"
READ = CAPTURED / "memcheck_gather_read_device_function.log"
RACE = CAPTURED / "racecheck_block_reduce.log"
# A pass counts only if the test ran, so these are the tests that `WRITE` and `READ` fail.
CLEAN = (
    (CAPTURED / "memcheck_clean_with_polling.log")
    .read_text()
    .replace("InterruptibleTest.PollsUntilDone", "FillTest/0.PartialBlock")
    .replace("PoolTest.ReserveForSmallTable", "GatherTest.ShiftedMap")
)
STICKY = CAPTURED / "gtest_sticky_illegal_address_victims.log"
NO_GPU = CAPTURED / "gtest_no_device.log"
COMPILE_ERROR = CAPTURED / "build_compile_error.log"
DISK_FULL = "cp: error writing 'build/libgpulib.so': No space left on device\n"
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"


def gtest(*, fails=(), passes=(), message="Value of: sorted(keys)", seed=None):
    """A GoogleTest program's output."""
    lines = [] if seed is None else [f"Note: Randomizing tests' orders with a seed of {seed} ."]
    lines.append(f"[==========] Running {len(fails) + len(passes)} tests from 1 test suite.")
    for test in passes:
        lines += [f"[ RUN      ] {test}", f"[       OK ] {test} (3 ms)"]
    for test in fails:
        lines += [f"[ RUN      ] {test}", "tests/runtime_tests.cpp:46: Failure", message]
        lines += ["  Actual: false", "Expected: true", f"[  FAILED  ] {test} (5 ms)"]
    lines.append(
        f"[==========] {len(fails) + len(passes)} tests from 1 test suite ran. (9 ms total)"
    )
    lines.append(f"[  PASSED  ] {len(passes)} tests.")
    return "\n".join(lines) + "\n"


def assertion(test="Sort.Stable", **options):
    return failed(gtest(fails=[test], **options))


def success(test="Sort.Stable", **options):
    """A green job whose log shows that the test ran."""
    return passed(gtest(passes=[test], **options))


def pytest_log(*, fails=(), passes=(), skips=(), error="assert 3 == 4"):
    """The output of `pytest -v`."""
    ended = {"PASSED": passes, "SKIPPED": skips, "FAILED": fails}
    lines = ["=== test session starts ==="]
    lines += [f"{test} {word} [ 50%]" for word, tests in ended.items() for test in tests]
    lines += ["=== short test summary info ==="] if fails else []
    lines += [f"FAILED {test} - {error}" for test in fails]
    totals = [f"{len(tests)} {word.lower()}" for word, tests in ended.items() if tests]
    return "\n".join([*lines, f"=== {', '.join(totals)} in 1.00s ==="]) + "\n"


def findings(report):
    """The fingerprint and verdict of each cause in a comment."""
    return re.findall(r"<!-- warpwatch:finding (\S+) (\S+) -->", report or "")


def verdicts(pull):
    return [verdict for _, verdict in findings(pull.report)]


def headline(pull):
    return pull.report.splitlines()[0]


def advises(pull, opening):
    """Whether the headline begins with these words."""
    return headline(pull).startswith(f"**{opening}")


def tracked(issue):
    return re.findall(r"<!-- warpwatch:issue (\S+) -->", issue.body)


def section(issue, heading):
    """The names that an issue lists under a heading."""
    lines = issue.body.partition(f"### {heading}\n")[2].partition("\n\n")[0]
    return re.findall(r"(?m)^- [^`]*`([^`]+)`", lines)


def configure(repo, text):
    repo.push(files={CONFIG_PATH: text})


async def on_main(bot, repo, results, branch="main", **options):
    """A new commit on a branch, and its run."""
    repo.push(branch)
    return await bot.run(repo, branch, results, **options)


async def several_on_main(bot, repo, count, results, **options):
    return [await on_main(bot, repo, results, **options) for _ in range(count)]


async def on_pull(bot, repo, results, *, author="author-1", **options):
    """A new pull request, and its run."""
    pull = await repo.open_pull(author=author, **options)
    return pull, await bot.run(repo, pull, results)


async def flip_on_main(bot, repo, result, job="test"):
    await bot.replay(await on_main(bot, repo, {job: result}))
