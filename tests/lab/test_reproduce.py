"""`warpwatch reproduce` on real GoogleTest, Catch2, CTest and pytest programs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bot.lab import narrowing, tallies
from bot.logs.reader import read_log
from tests.support.cli import warpwatch

FIXTURES = Path(__file__).parents[1] / "fixtures"
FREES = 'pool frees "all", [fast] * it\'s $(touch hacked)'
GATHERS = "copy gathers rows[0], with a name so long that Catch2 wraps/breaks/it/in/its/heading"
SHUFFLES = """
def pytest_addoption(parser): parser.addoption("--randomly-seed")
def pytest_report_header(): return "Using --randomly-seed=7"
"""


def reproduce(fault, *command, options=()):
    planted = ("env", f"FAULT={fault}")
    done = warpwatch("reproduce", "--format", "json", *options, "--", *planted, *command)
    result = json.loads(done.out)
    assert done.status == (result["outcome"] == "not-reproduced")
    return result


def pasted(result, shell="sh"):
    """Run the line as a person would, in a terminal that must stay open, and give its output."""
    script = f'{result["command"]}\necho "status $?"'
    done = subprocess.run([shell, "-c", script], capture_output=True, text=True, errors="replace")
    assert re.search(r"status [1-9]\d*\n$", done.stdout)
    assert not Path("hacked").exists()
    return done.stdout


@pytest.mark.parametrize(
    ("fault", "outcome", "after"),
    [
        ("steady", "steady", []),
        ("flaky", "flaky", []),
        ("sticky", "order-dependent", ["Kernel.Overruns"]),
        ("crash", "order-dependent", ["Pool.Frees"]),
        ("exit", "order-dependent", ["Pool.Frees"]),
        ("pair", "order-dependent", ["Pool.Frees", "Stream.Closes"]),
        ("flaky-order", "order-dependent", ["Pool.Frees"]),
    ],
)
def test_a_failure_is_shrunk_to_the_tests_that_it_needs(gtest, fault, outcome, after):
    result = reproduce(fault, gtest)

    assert (result["outcome"], result["test"], result["after"]) == (outcome, "Copy.Gathers", after)
    assert (result["failures"] < result["runs"]) == fault.startswith("flaky")
    assert set(re.findall(r"RUN +\] (.+)", pasted(result))) == {*after, "Copy.Gathers"}


def test_a_flake_has_its_rate_and_a_line_that_repeats_it(gtest):
    result = reproduce("flaky", gtest)

    assert result["rate"]["low"] < 0.25 < result["rate"]["high"] < 0.4
    assert all("FAILED" in pasted(result, shell) for shell in ("sh", "bash", "sh", "bash"))


def test_a_shuffle_keeps_its_order(gtest):
    result = reproduce("crash", gtest, "--gtest_shuffle", "--gtest_brief=1")

    assert (result["outcome"], result["after"]) == ("order-dependent", ["Pool.Frees"])
    assert result["failures"] == result["runs"]
    assert result["command"].endswith(f"--gtest_shuffle --gtest_random_seed={result['seed']}")
    assert pasted(result).endswith("status 139\n")


def test_a_later_victim_leads_to_the_same_poisoner(gtest):
    result = reproduce("sticky", gtest, options=["--test", "Copy.Scatters"])

    assert (result["test"], result["after"]) == ("Copy.Scatters", ["Kernel.Overruns"])


def test_a_named_parameter_is_kept_apart_from_others_with_its_fingerprint(gtest):
    result = reproduce("parameter", gtest, options=["--test", "All/Sizes.Fit/2"])

    assert result["command"] == f"FAULT=parameter {gtest} --gtest_filter=All/Sizes.Fit/2"


def test_a_fingerprint_picks_its_failure_from_among_others(gtest):
    wanted = reproduce("steady", gtest)["fingerprint"]

    first = reproduce("beside", gtest)
    chosen = reproduce("beside", gtest, options=["--fingerprint", wanted])

    assert (first["outcome"], first["test"]) == ("steady", "Host.Parses")
    assert (chosen["outcome"], chosen["test"]) == ("flaky", "Copy.Gathers")


def test_a_test_that_fails_another_way_is_not_the_failure(gtest, monkeypatch):
    wanted = reproduce("steady", gtest)["fingerprint"]
    monkeypatch.setattr("bot.lab.reproduce.MAX_RUNS", 5)

    result = reproduce("other", gtest, options=["--fingerprint", wanted])

    assert (result["outcome"], result["command"], result["runs"]) == ("not-reproduced", None, 5)
    assert "The last run showed another failure" in result["notes"][0]


@pytest.mark.parametrize(("fault", "test"), [("skipped", "Copy.Gathers"), ("steady", "No.Such")])
def test_a_test_that_does_not_run_is_said_not_to(gtest, fault, test):
    result = reproduce(fault, gtest, options=["--test", test])

    assert result["outcome"] == "not-reproduced"
    assert "did not run, or was skipped" in result["notes"][0]


@pytest.mark.parametrize(
    ("fault", "outcome", "after"),
    [("order", "order-dependent", [FREES]), ("crash", "order-dependent", [FREES]),
     ("flaky", "flaky", [])],
)  # fmt: skip
def test_catch2_selects_any_name(catch2, fault, outcome, after):
    result = reproduce(fault, catch2, "--order", "decl")

    assert (result["outcome"], result["test"], result["after"]) == (outcome, GATHERS, after)
    assert "--durations" not in result["command"]
    assert "copy gathers" in pasted(result)


def test_catch2_keeps_a_random_order(catch2):
    def fails(seed):
        words = ["env", "FAULT=order", catch2, "--order", "rand", "--rng-seed", str(seed)]
        return subprocess.run(words, capture_output=True).returncode

    result = reproduce(
        "order", catch2, "--order", "rand", "--rng-seed", next(filter(fails, range(1, 99)))
    )

    assert (result["after"], result["failures"]) == ([FREES], result["runs"])


def test_ctest_narrows_the_program_inside_its_test(ctest):
    result = reproduce("sticky", *ctest, options=["--test", "COPY_TEST"])

    assert (result["test"], result["after"]) == ("COPY_TEST", ["Kernel.Overruns"])
    assert re.findall(r"RUN +\] (.+)", pasted(result)) == ["Kernel.Overruns", "Copy.Gathers"]


def test_ctest_starts_a_program_directly_if_it_cannot_select_in_it(ctest, catch2):
    with Path("my build/CTestTestfile.cmake").open("a") as tests:
        tests.write(f'add_test(CATCH "{Path(catch2).absolute()}" --order decl)\n')

    result = reproduce("order", *ctest)

    assert result["after"] == [FREES]
    assert "copy gathers" in pasted(result)


def test_a_fingerprint_from_ctests_bare_summary_is_found(ctest):
    log = subprocess.run(["env", "FAULT=sum", *ctest], capture_output=True).stdout
    (cause,) = read_log([log], failed=True).causes

    result = reproduce("sum", *ctest, options=["--fingerprint", cause.fingerprint])

    assert (result["outcome"], result["test"]) == ("steady", "sums (a+b) [x]")
    assert result["fingerprint"] == cause.fingerprint
    assert "out of 1\n" in pasted(result)


@pytest.mark.parametrize("path", ["tests/test_copy.py", "my tests/test_copy.py"])
def test_pytest_finds_the_poisoner_whatever_its_name(copy_faults, monkeypatch, path):
    monkeypatch.setattr(narrowing, "FALSE_ORDER", 0.6)  # Each run of pytest is slow.
    monkeypatch.setattr(narrowing, "MIN_LONE_RUNS", 1)
    monkeypatch.setattr(tallies, "STEADY_RUNS", 1)

    result = reproduce("sticky", sys.executable, "-m", "pytest", "-q", copy_faults(path))

    assert result["test"] == f'{path}::TestCopy::test_gathers["$(touch hacked)" x]'
    assert result["after"] == [f"{path}::test_launches[it's [a] -k *]"]
    assert "1 failed, 1 passed" in pasted(result)


def test_a_quiet_pytest_keeps_its_shuffle(folder, monkeypatch):
    monkeypatch.setattr(tallies, "STEADY_RUNS", 1)
    Path("conftest.py").write_text(SHUFFLES)
    Path("test_copy.py").write_text("def test_rows(): assert False")

    result = reproduce("none", sys.executable, "-m", "pytest", "-qx")

    assert result["seed"] == 7
    assert "-qx test_copy.py::test_rows --randomly-seed=7 " in result["command"]


def test_pytests_fingerprint_is_the_one_in_the_jobs_log(copy_faults, monkeypatch):
    monkeypatch.setattr(tallies, "STEADY_RUNS", 1)
    command = [sys.executable, "-m", "pytest", copy_faults("test_copy.py")]
    log = subprocess.run(["env", "FAULT=steady", *command], capture_output=True).stdout

    result = reproduce("steady", *command, options=["--test", "test_gathers"])

    assert result["fingerprint"] == read_log([log], failed=True).causes[0].fingerprint


@pytest.mark.parametrize(
    ("fault", "script", "outcome"),
    [("flaky", "{}", "flaky"), ("steady", "{} | cat", "steady"), ("beside", "{}", "flaky")],
    ids=["plain", "exits-with-0", "always-fails"],
)
def test_a_script_is_repeated_and_judged_by_its_output(gtest, fault, script, outcome):
    Path("run tests.sh").write_text(script.format(gtest))

    result = reproduce(fault, "sh", "run tests.sh", options=["--test", "Copy.Gathers"])

    assert result["outcome"] == outcome
    assert "gtest_filter" not in result["command"]
    Path("count").write_text("0")
    assert "Expected equality" in pasted(result)


def test_a_script_that_prints_only_its_failures_is_still_flaky(gtest):
    result = reproduce("flaky", "sh", "-c", f"{gtest} >log || {{ cat log; exit 1; }}")

    assert (result["outcome"], result["notes"]) == ("flaky", [])
    assert result["runs"] == 4 * result["failures"]


def test_a_script_needs_no_first_line_and_its_secrets_are_not_for_posting(folder, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "inherited123")
    Path("tests").write_text("echo 'error: wrong sum'; exit 1")
    Path("tests").chmod(0o755)
    words = ("--", "HF_TOKEN=inherited123", "./tests", "--password=swordfish99")

    assert "   ./tests --password=swordfish99\n" in warpwatch("reproduce", *words).out
    assert "swordfish" not in warpwatch("reproduce", "--format=markdown", *words).out


@pytest.fixture
def sanitizer(folder, monkeypatch):
    """A compute-sanitizer that replays what each tool said of a race, as of one of our tests."""
    log = (FIXTURES / "sanitize" / "gtest_race.log").read_text()
    log = log.replace("FragmentTest.ManyFragments", "Copy.Gathers")
    for tool, output in re.findall(r"(?ms)^\+ \S+ --tool (\w+) [^\n]*\n(.*?)^warpwatch", log):
        (folder / f"{tool}.log").write_text(output)
    program = folder / "compute-sanitizer"
    program.write_text('#!/bin/sh\ncat "$2.log"\ntest "$2" != racecheck\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_the_sanitizers_add_the_race_behind_a_flake(gtest, sanitizer):
    result = reproduce("flaky", gtest)

    (race,) = result["findings"]
    assert (result["outcome"], race["kind"], race["test"]) == ("flaky", "race", "Copy.Gathers")
    assert result["sanitizers"] == ["memcheck", "racecheck", "initcheck", "synccheck"]
    assert "RACECHECK SUMMARY" in pasted({"command": race["reproduce"]})


def test_a_bug_that_only_a_sanitizer_shows_is_reproduced_under_it(gtest, sanitizer, monkeypatch):
    monkeypatch.setattr("bot.lab.reproduce.MAX_RUNS", 5)

    result = reproduce("none", gtest, options=["--test", "Copy.Gathers"])

    assert (result["outcome"], result["failure"]["kind"]) == ("steady", "race")
    assert "RACECHECK SUMMARY" in pasted(result)


def test_a_sanitizer_that_checks_nothing_is_no_failure(gtest, sanitizer, monkeypatch):
    monkeypatch.setattr("bot.lab.reproduce.MAX_RUNS", 5)
    said = "========= Error: Target application terminated before first instrumented API call"
    script = f"#!/bin/sh\necho ========= COMPUTE-SANITIZER\necho {said}\nexit 255\n"
    Path("compute-sanitizer").write_text(script)

    result = reproduce("none", gtest)

    assert (result["outcome"], result["sanitizers"]) == ("not-reproduced", [])
    assert result["notes"] == ["The sanitizers checked nothing. The test may not use CUDA."]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--", "./missing"], "cannot run ./missing: No such file"),
        (["--", "env", "A=1", "missing"], "cannot run missing: No such file"),
        (["--", "bash", "missing.sh"], "missing.sh: No such file"),
        (["--", sys.executable, "-m", "missing"], "No module named missing"),
        (["--", "pytest -q"], "drop its quotes"),
        (["--", sys.executable, "-m", "pytest", "tset.py"], "not found: tset.py"),
        (["--", sys.executable, "-m", "pytest", "--tset"], "unrecognized arguments: --tset"),
        (["--", "A=1"], "give the command"),
        (["--minutes", "0", "--", "true"], "give a number above 0"),
        (["--minutes", "nan", "--", "true"], "give a number above 0"),
        (["--fingerprint", "Copy.Gathers", "--", "true"], "a fingerprint looks like"),
    ],
)
def test_what_cannot_be_run_is_refused_with_the_reason(folder, words, reason):
    done = warpwatch("reproduce", *words)

    assert (done.status, done.out) == (2, "")
    assert reason in done.err


@pytest.mark.parametrize("output", ["text", "markdown"])
def test_a_person_sees_the_result_and_the_line(gtest, output):
    done = warpwatch("reproduce", "--format", output, "--", "env", "FAULT=sticky", gtest)

    assert "order-dependent: it fails only after" in done.out.splitlines()[0]
    assert f"FAULT=sticky {gtest} --gtest_filter=Kernel.Overruns:Copy.Gathers\n" in done.out
    assert "Looking for the failure" in done.err


def test_it_imports_only_what_a_job_installs():
    check = "import sys, bot.cli.reproduce; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()

    assert not {"aiohttp", "sqlalchemy", "cryptography", "pydantic", "rich", "jinja2"} & {*loaded}
