"""Runs the experiments workflow's own steps, with a Warpwatch that only records its arguments."""

import base64
import re
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.experiments import JOB, SOURCE, WORKFLOW, Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GPU runners run Linux")

BAD, GOOD = "b" * 40, "a" * 40
INPUTS = {"experiment": "reproduce", "request": "r1", "minutes": "60", "sha": BAD, "before": GOOD}
HOSTILE = "-x $(touch canary) `touch canary` ' \" ; touch canary [a]"
RECORDER = """#!/usr/bin/env bash
printf '%s\\0' "$@" >>"$RUNNER_TEMP/calls"
eval "${THEN:-echo '{}'}"
"""


@pytest.fixture
def runner(tmp_path):
    runner = Runner(tmp_path)
    for name in ("warpwatch", "compute-sanitizer"):
        runner.write(runner.bin / name, RECORDER)
    return runner


def run(runner, inputs=(), **settings):
    return runner.run(INPUTS | dict(inputs), **{"BUILD_COMMAND": "touch built"} | settings)


def arguments(runner):
    calls = runner.temp / "calls"
    return calls.read_text().split("\0")[:-1] if calls.exists() else []


def printed(runner):
    word, request, text = runner.log.splitlines()[-1].split(" ")
    assert request == "r1"
    return word.removeprefix("warpwatch-"), base64.b64decode(text).decode().strip()


def test_a_fork_s_code_is_given_nothing_and_has_no_say_in_the_installation():
    names = [step.get("name") for step in JOB["steps"]]
    [checkout] = [step for step in JOB["steps"] if "uses" in step]
    assert names[:3] == ["Check the inputs", "Install Warpwatch", None]
    assert re.fullmatch("actions/checkout@[0-9a-f]{40}", checkout["uses"])
    assert checkout["with"]["persist-credentials"] is False
    assert (WORKFLOW["permissions"], WORKFLOW["cache-mode"]) == ({"contents": "read"}, "none")
    assert not {"permissions", "cache-mode", "environment"} & set(JOB)
    assert not re.search(r"secrets\.|github\.token", SOURCE)
    assert not any("${{" in step.get("run", "") for step in JOB["steps"])


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ("{path}", "second"),
        ("file://{path}", "second"),
        ("git+file://{path}@v1", "first"),
        ("warpwatch", None),
        ("", None),
    ],
)
def test_warpwatch_comes_from_its_source_and_never_from_an_index(
    runner, tmp_path, source, installed
):
    folder = tmp_path / "warp watch"
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for version in ("first", "second"):
        runner.write(folder / "bot/action/install.py", f"print('Installed the {version}')")
        for words in (["init"], ["add", "."], ["commit", "-m", version]):
            subprocess.run([*git, *words], check=True, capture_output=True)
    subprocess.run([*git, "tag", "v1", "HEAD~"], check=True)
    run(runner, install_from=source.format(path=folder))
    if installed:
        assert f"Installed the {installed}" in runner.log
    else:
        assert (arguments(runner), "WARPWATCH_GIT_URL" in printed(runner)[1]) == ([], True)


@pytest.mark.parametrize(
    ("experiment", "commits"),
    [
        ("reproduce", []),
        ("bisect", ["--good", GOOD, "--bad", BAD]),
        ("verify", ["--before", GOOD, "--after", BAD]),
    ],
)
def test_the_inputs_reach_the_command_as_data(runner, experiment, commits):
    assert run(runner, {"experiment": experiment, "fingerprint": "v1-0a", "test": HOSTILE}) == 0
    given = arguments(runner)
    assert given[:4] == [experiment, "--format", "json", "--minutes"] and 50 < int(given[4]) < 60
    assert given[5 : 7 + len(commits)] == ["--fingerprint=v1-0a", f"--test={HOSTILE}", *commits]
    assert (runner.checkout / "built").exists() == ("--build" not in given) == (not commits)
    assert printed(runner) == ("result", "{}")


@pytest.mark.parametrize(
    ("command", "tool", "words"),
    [
        ("A=1 pytest \\\n -k 'a|b c'\n", "", ["A=1", "pytest", "-k", "a|b c"]),
        ("cd build && ctest", "", ["bash", "-euo", "pipefail", "-c", "cd build && ctest"]),
        ("./a\n./b", "", ["bash", "-euo", "pipefail", "-c", "./a\n./b"]),
        (
            "./a",
            "racecheck",
            ["compute-sanitizer", "--tool", "racecheck", "--target-processes", "all", "./a"],
        ),
    ],
)
def test_one_command_is_passed_as_words_so_that_its_runner_is_known(runner, command, tool, words):
    run(runner, {"tool": tool}, TEST_COMMAND=command)
    assert arguments(runner)[arguments(runner).index("--") + 1 :] == words


@pytest.mark.parametrize(
    "name", ["experiment", "minutes", "sha", "before", "fingerprint", "test", "tool"]
)
def test_a_bad_input_stops_the_job_with_the_reason(runner, name):
    assert run(runner, {"experiment": "bisect", name: "a[$(touch canary)]\nb"}) == 2
    assert (arguments(runner), printed(runner)[1].startswith(f"{name} must")) == ([], True)


def test_without_cache_mode_nothing_is_built_on_a_shared_branch(runner):
    server = {"GITHUB_SERVER_URL": "https://git.example.org"}
    assert run(runner, GITHUB_REF="refs/heads/main", **server) == 2
    assert not (runner.checkout / "built").exists()
    assert run(runner, GITHUB_REF="refs/heads/warpwatch-experiments", **server) == 0


def test_the_reason_for_no_result_is_printed(runner):
    assert run(runner, BUILD_COMMAND="false\ntrue") == 1
    assert printed(runner) == ("error", "The build failed")
    assert run(runner, THEN="echo Running >&2; echo No such test >&2; exit 2") == 2
    assert printed(runner) == ("error", "No such test")


def test_a_job_that_is_cut_off_still_prints_what_is_known(runner):
    def cancel(process):
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)

    wait = "trap 'echo so far; exit 1' TERM; echo started >&2; while :; do sleep 0.01; done"
    assert run(runner, during=cancel, THEN=wait) == 1
    assert printed(runner) == ("result", "so far")


@pytest.mark.parametrize(
    ("test", "command"),
    [
        ("Sort.Stable", ["./out/gtests/SORT", "--gtest_filter=Sort.Stable"]),
        (
            "tests/test_a.py::test_b",
            [sys.executable, "-m", "pytest", "-v", "./tests/test_a.py::test_b"],
        ),
        pytest.param(
            "a (b)",
            ["ctest", "--test-dir", "./out", "--verbose", "--no-tests=error", "-R", r"^a \(b\)$"],
            marks=pytest.mark.skipif(not shutil.which("ctest"), reason="CTest is not installed"),
        ),
        (HOSTILE, None),
    ],
)
def test_sanitize_finds_the_test_wherever_it_was_built(runner, test, command):
    runner.write("out/gtests/SORT", "#!/bin/sh\nprintf 'Sort.\\n  Stable\\n' # gtest_list_tests\n")
    runner.write("out/CTestTestfile.cmake", 'add_test("a (b)" true)\n')
    runner.write("out/gtests/CTestTestfile.cmake", "")
    runner.write("python/tests/test_a.py", "def test_b(): pass\n")
    settings = {
        "TEST_COMMAND": f"{sys.executable} -m pytest",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    assert run(runner, {"experiment": "sanitize", "test": test}, **settings) == (
        0 if command else 2
    )
    flags = ["--error-exitcode", "1", "--target-processes", "all"]
    tools = ("memcheck", "racecheck", "initcheck", "synccheck") if command else ()
    assert arguments(runner) == [w for tool in tools for w in ("--tool", tool, *flags, *command)]
