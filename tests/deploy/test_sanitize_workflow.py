"""Runs the sanitize workflow's own steps against a fake compute-sanitizer and fake tests."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
SOURCE = (ROOT / "deploy/warpwatch-sanitize.yml").read_text()
WORKFLOW = yaml.safe_load(SOURCE)
[JOB] = WORKFLOW["jobs"].values()
TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
SHA = "0123456789abcdef0123456789abcdef01234567"

FAKE_SANITIZER = """#!/usr/bin/env bash
{ printf '%s\\t' "$@"; echo; } >>"$CALLS"
[[ $2 == "${HANGS:-}" ]] && exec sleep 60
[[ $2 != "${FAILS:-}" ]]
"""
LISTING = """Running main() from gtest_main.cc
FragmentTest.
  Many
  ManyFragments
TreeSumTest/0.  # TypeParam = int
  Launches
Sizes/SequenceTest.
  MatchesHost/1  # GetParam() = 64
"""
HOSTILE = [
    "$(touch canary)",
    "`touch canary`",
    "x; touch canary",
    "x' ; touch canary ; '",
    'x" ; touch canary ; "',
    "a[$(touch canary)]",
    "x > canary",
    "--help",
    "-e",
    "*",
    ".*",
    "a|b",
    "a\\",
    "${{ github.token }}",
]

needs_ctest = pytest.mark.skipif(not shutil.which("ctest"), reason="CTest is not installed")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GPU runners run Linux")


class Runner:
    """A checkout, and as much of GitHub's runner as the workflow's `run` steps need."""

    def __init__(self, folder):
        self.checkout = folder / "checkout"
        self.record = folder / "calls"
        self.bin = folder / "bin"
        self.write(self.bin / "compute-sanitizer", FAKE_SANITIZER)
        self.gtest("build/gtests/REDUCE_TEST", LISTING)

    def write(self, path, text):
        path = self.checkout / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def gtest(self, path, listing):
        self.write(path, f"#!/bin/sh\n[ $1 = --gtest_list_tests ] && cat <<'END'\n{listing}END\n")

    def ctest(self, *names):
        tests = (f"add_test([=[{name}]=] true)\n" for name in names)
        self.write("build/CTestTestfile.cmake", "".join(tests))

    def run(self, test, *, sha=SHA, **settings):
        inputs = {"${{ inputs.test }}": test, "${{ inputs.sha }}": sha}
        env = WORKFLOW["env"] | {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "CALLS": str(self.record),
            "BUILD_COMMAND": "touch built",
            "PYTHON": sys.executable,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        self.log = ""
        for step in (step for step in JOB["steps"] if "run" in step):
            own = {key: inputs.get(value, value) for key, value in step.get("env", {}).items()}
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.checkout,
                env=env | own | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            self.log += done.stdout
            if done.returncode:
                break
        assert not list(self.checkout.rglob("canary"))
        return done.returncode

    @property
    def calls(self):
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        return [line.split("\t")[:-1] for line in lines]


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


def under_each_tool(*command):
    flags = ["--error-exitcode", "1", "--target-processes", "all"]
    return [["--tool", tool, *flags, *command] for tool in TOOLS]


def echoed(log):
    return [shlex.split(line)[2:] for line in log.splitlines() if line.startswith("+ compute-")]


def test_the_names_that_warpwatch_relies_on():
    triggers = WORKFLOW[True]  # YAML 1.1 reads `on` as a boolean
    assert list(triggers) == ["workflow_dispatch"]
    assert list(triggers["workflow_dispatch"]["inputs"]) == ["test", "sha", "request"]
    assert WORKFLOW["run-name"] == "warpwatch sanitize ${{ inputs.request }}"


def test_a_fork_s_code_is_given_nothing():
    [checkout] = [step for step in JOB["steps"] if "uses" in step]
    assert re.fullmatch("actions/checkout@[0-9a-f]{40}", checkout["uses"])
    assert checkout["with"]["ref"] == "${{ inputs.sha }}"
    assert checkout["with"]["persist-credentials"] is False
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert WORKFLOW["cache-mode"] == "none"
    assert not {"permissions", "cache-mode", "environment"} & set(JOB)
    assert set(re.findall(r"\$\{\{ *(\w*)", SOURCE)) == {"inputs"}


@pytest.mark.parametrize(
    ("server", "branch", "builds"),
    [
        ("https://github.com", "main", True),
        ("https://acme.ghe.com", "main", True),
        ("https://git.example.org", "warpwatch-sanitize", True),
        ("https://git.example.org", "main", False),
    ],
)
def test_without_cache_mode_nothing_is_built_on_a_shared_branch(runner, server, branch, builds):
    runner.run("FragmentTest.Many", GITHUB_SERVER_URL=server, GITHUB_REF=f"refs/heads/{branch}")
    assert (runner.checkout / "built").exists() == builds


def test_inputs_are_checked_first_and_never_pasted_into_a_script():
    assert JOB["steps"][0]["name"] == "Check the inputs"
    assert not any("${{" in step.get("run", "") for step in JOB["steps"])


@pytest.mark.parametrize(
    "test", ["FragmentTest.Many", "TreeSumTest/0.Launches", "Sizes/SequenceTest.MatchesHost/1"]
)
def test_a_googletest_runs_under_each_tool(runner, test):
    assert runner.run(test) == 0
    assert runner.calls == under_each_tool("build/gtests/REDUCE_TEST", f"--gtest_filter={test}")
    assert echoed(runner.log) == runner.calls


@pytest.mark.parametrize(
    ("log", "test", "program", "fails"),
    [
        ("gtest_race.log", "FragmentTest.ManyFragments", "REDUCE_TEST", "racecheck"),
        ("gtest_clean.log", "Sizes/SequenceTest.MatchesHost/1", "COPYING_TEST", ""),
    ],
)
def test_the_script_still_says_what_it_said_on_a_real_gpu(runner, log, test, program, fails):
    shutil.rmtree(runner.checkout / "build")
    runner.gtest(f"build/gtests/{program}", LISTING)
    captured = (ROOT / "tests/fixtures/sanitize" / log).read_text().splitlines()
    assert runner.run(test, FAILS=fails) == (1 if fails else 0)
    assert runner.log.splitlines() == [
        line for line in captured if line.startswith(("+ ", "warpwatch: "))
    ]


def test_a_tool_that_hangs_leaves_time_for_the_others(runner):
    assert runner.run("FragmentTest.Many", HANGS="memcheck", TOOL_TIMEOUT="1s") == 1
    assert "memcheck timed out after 1s" in runner.log
    assert "synccheck passed" in runner.log


def test_every_program_with_the_test_runs_and_no_other_is_started(runner):
    runner.gtest("build/more tests/COPY", LISTING)
    runner.write("build/tools/deploy", "#!/bin/sh\ntouch canary\n")
    runner.write("build/BROKEN_TEST", "#!/bin/sh\nexit 127 # libgtest\n")
    assert runner.run("FragmentTest.Many") == 0
    assert {call[-2] for call in runner.calls} == {
        "build/gtests/REDUCE_TEST",
        "build/more tests/COPY",
    }
    assert "build/BROKEN_TEST could not list its tests" in runner.log


@pytest.mark.parametrize(
    "test",
    [*HOSTILE, "FragmentTest.*", "FragmentTest", "fragmenttest.many", "FragmentTest.Many:x"],
)
def test_a_name_that_no_test_has_runs_nothing(runner, test):
    runner.ctest("a", "b")
    assert runner.run(test) == 2
    assert "::error::No test matched" in runner.log
    assert runner.calls == []


@pytest.mark.parametrize("case", HOSTILE)
def test_a_googletest_s_hostile_name_is_one_argument_without_operators(runner, case):
    runner.gtest("build/ODD", f"Odd.\n  {case}\n")
    assert runner.run(f"Odd.{case}") == 0
    pattern = re.sub("[*:-]", "?", case)
    assert runner.calls == under_each_tool("build/ODD", f"--gtest_filter=Odd.{pattern}")
    assert echoed(runner.log) == runner.calls


@needs_ctest
@pytest.mark.parametrize("test", [*HOSTILE, "a.b", "Sum<int> (n=1+1) [gpu]?"])
def test_a_ctest_name_selects_that_test_alone(runner, test):
    runner.ctest("a", "b", "axb", f"{test}2", f"2{test}", test)
    assert runner.run(test) == 0
    assert [call[1] for call in runner.calls] == TOOLS
    command = runner.calls[0][6:]
    listed = subprocess.check_output([*command, "--show-only=json-v1"], cwd=runner.checkout)
    assert [found["name"] for found in json.loads(listed[listed.index(b"{") :])["tests"]] == [test]


PYTEST_FILE = """import pytest
@pytest.mark.parametrize("case", ["$(touch canary) -k *", "other"])
def test_take(case): pass
"""


@pytest.mark.parametrize("file", ["tests/test_take.py", "-p.py", "@options.py"])
def test_a_pytest_name_is_one_argument_and_no_option(runner, file):
    runner.write(f"python/{file}", PYTEST_FILE)
    test = f"{file}::test_take[$(touch canary) -k *]"
    assert runner.run(test, PYTEST_DIR="python") == 0
    assert runner.calls == under_each_tool(sys.executable, "-m", "pytest", "-v", f"./{test}")


@pytest.mark.parametrize(
    "test", ["test_take.py::test_t*", "test_take.py", "../test_outside.py::test_take"]
)
def test_a_pytest_name_must_be_a_test_inside_the_folder(runner, test):
    runner.write("python/test_take.py", PYTEST_FILE)
    runner.write("test_outside.py", PYTEST_FILE)
    assert runner.run(test, PYTEST_DIR="python") == 2
    assert runner.calls == []


@pytest.mark.parametrize(
    ("test", "sha", "error"),
    [
        ("A.B", "main", "sha must be"),
        ("A.B", SHA[:7], "sha must be"),
        ("A.B", f"{SHA}\nmain", "sha must be"),
        ("A.B", "$(touch canary)", "sha must be"),
        ("", SHA, "test must be"),
        ("x\nFragmentTest.Many", SHA, "test must be"),
    ],
)
def test_bad_inputs_stop_the_job_before_the_build(runner, test, sha, error):
    assert runner.run(test, sha=sha) == 2
    assert f"::error::{error}" in runner.log
    assert not (runner.checkout / "built").exists()


def test_a_failed_build_stops_the_job(runner):
    assert runner.run("FragmentTest.Many", BUILD_COMMAND="false\ntrue") == 1
    assert runner.calls == []
