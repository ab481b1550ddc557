"""What the runners in `cases/more_runners.toml` give beside a cause: commands, passes, lineage."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.runners import boost, cargo, go, lit, nextest
from bot.logs.runners.base import Selection
from bot.logs.runners.options import any_of
from bot.models.invocations import Invocation
from tests.logs.reading import actions, read, step
from tests.logs.test_formats import CASES

BOOST = 'Running 1 test case...\na.cpp(9): error: in "grid/typed<int>": check a == b has failed'
BAZEL_GTEST = """\
FAIL: //ops:dot_test (see /out/test.log)
==================== Test output for //ops:dot_test:
[ RUN      ] Dot.Empty
ops/dot_test.cc:9: Failure
Failed
[  FAILED  ] Dot.Empty (1 ms)
"""
COMMANDS = [
    (
        "llvm-lit -sv --filter ring build/test",
        "FAIL: spool :: a+b.cpp (1 of 9)",
        r"llvm-lit -sv build/test --filter='^spool :: a\+b\.cpp$'",
    ),
    (
        "ninja -C build check-e2e",
        "FAIL: spool :: a.cpp (1 of 9)",
        r"LIT_FILTER='^spool :: a\.cpp$' ninja -C build check-e2e",
    ),
    (
        "cargo test --features cuda -- --ignored scan",
        "running 1 test\ntest scan::sums ... FAILED",
        "cargo test --features cuda -- --ignored --exact scan::sums",
    ),
    (
        "cargo test --doc",
        "running 1 test\ntest src/lib.rs - add (line 1) ... FAILED",
        "cargo test --doc -- add",
    ),
    (
        "cargo nextest run --release --retries 2 -E 'package(ember)'",
        "FAIL [   0.012s] ember::gpu sums(1, 2)",
        r"cargo nextest run --release -E 'binary_id(=ember::gpu) & test(=sums(1\, 2\))'",
    ),
    (
        "go test -race -run Copy ./pool -args -gpu",
        "--- FAIL: TestCopy/big(2) (0.00s)",
        r"go test -race ./pool -run='^TestCopy$/^big\(2\)$' -count=1 -args -gpu",
    ),
    (
        "bazel test --config=cuda --flaky_test_attempts=3 -- //ops/... -//ops:slow",
        "//ops:dot_test  FAILED in 1.2s",
        "bazel test --config=cuda --test_output=errors --nocache_test_results //ops:dot_test",
    ),
    (
        "bazel test //ops/...",
        BAZEL_GTEST,
        "GTEST_FILTER=Dot.Empty bazel test --test_output=errors --nocache_test_results"
        " --test_env=GTEST_FILTER //ops:dot_test",
    ),
    ("./grid_test -t grid -- --gpu", BOOST, "./grid_test --run_test='grid/typed<int>' -- --gpu"),
    (
        "./mesh_test",
        "0. Mesh_int_Refine_UnitTest ...\n [FAILED]  (0.1 sec) Mesh_int_Refine_UnitTest",
        "./mesh_test --group-name='Mesh*' --test-name='*Refine'",
    ),
    (
        "mvn -B verify -pl tests",
        "- sums, then sorts *** FAILED ***",
        r"mvn test -B -pl tests -Dtests='sums\, then sorts'",
    ),
    ("sbt test", "[info] - sorts *** FAILED ***", "sbt 'testOnly * -- -z \"sorts\"'"),
    ("prove -l t", "#   Failed test 'sums'\n#   at t/a.t line 4.", "prove -l -v t/a.t"),
    ("bats tests", "not ok 1 sees [the] GPU", r"bats --filter '^sees \[the\] GPU$' tests"),
    (
        "meson test -C build --suite gpu",
        "2/7 gpu - app:sum [f16] FAIL   0.01s   exit status 1",
        "meson test -C build --print-errorlogs 'app:sum [[]f16]'",
    ),
    ("npx jest --ci", "FAIL src/a.test.ts", "npx jest --runTestsByPath src/a.test.ts --ci"),
    (
        "dotnet test -c Release --filter Gpu",
        "Starting test execution\n  Failed Tensors.Sums(size: 3) [4 ms]",
        "dotnet test -c Release --filter 'FullyQualifiedName~Tensors.Sums'",
    ),
]


@pytest.mark.parametrize(("command", "output", "wanted"), COMMANDS, ids=[c[0] for c in COMMANDS])
def test_the_command_is_the_jobs_own_for_one_test(command, output, wanted):
    (cause,) = read(actions(step(command, output, 1))).causes
    assert cause.reproduce == wanted


def test_a_sticky_error_in_cargo_runs_the_whole_selection_again():
    log = CASES["more_runners: Cargo: a kernel's assert is printed before its test's result"]["log"]
    (cause,) = read(actions(step("cargo test gather", log, 101))).causes
    assert cause.reproduce == "cargo test gather"


@pytest.mark.parametrize("runner", [lit.RUNNER, cargo.RUNNER, boost.RUNNER], ids=lambda r: r.name)
def test_a_runner_that_cannot_repeat_says_so(runner):
    assert runner.select(Invocation(), Selection(tests=("a",), repeat=3)) is None


def test_a_repeat_and_a_seed_are_passed_on():
    selection = Selection(tests=("ember t",), seed=7, repeat=3)
    assert go.RUNNER.select(Invocation(), selection).arguments[-2:] == ("-count=3", "-shuffle=7")
    assert "--stress-count=3" in nextest.RUNNER.select(Invocation(), selection).arguments


NAMES = st.text(r"ab.*+?^$(){}[]|\/ -", min_size=1, max_size=6)


@settings(derandomize=True, max_examples=60)
@given(st.lists(NAMES, min_size=1, max_size=3), NAMES)
def test_a_pattern_selects_its_names_and_no_other(names, other):
    pattern = any_of(names)
    assert all(re.search(pattern, name) for name in names)
    assert bool(re.search(pattern, other)) == (other in names)


@pytest.mark.parametrize(
    ("log", "passed"),
    [
        ("PASS: spool :: a.cpp (1 of 2)\nXFAIL: spool :: b.cpp (2 of 2)", "spool :: a.cpp"),
        ("test a - should panic ... ok\ntest b ... ignored, needs a GPU", "a"),
        ("PASS [   0.011s] (1/2) ember a\nSLOW [>  1.000s] (───) ember b", "ember a"),
        ("--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)", "TestA"),
        ("//ops:a  (cached) PASSED in 0.3s\n//ops:b  NO STATUS", "//ops:a"),
        ("1..2\nok 1 - a\nok 2 - b # SKIP no GPU", "a"),
        ("[info] SortSuite:\n[info] - a (3 milliseconds)\n[info] - b !!! IGNORED !!!", "a"),
        ("0. Mesh_a_UnitTest ... [Passed] (0.003 sec)", "Mesh_a_UnitTest"),
        ("1/2 app:a  OK   0.01s\n2/2 app:b  SKIP   0.01s", "app:a"),
    ],
)
def test_a_pass_is_kept_and_a_skip_is_not(log, passed):
    reading = read(log)
    assert (reading.passed, reading.causes) == ({passed}, ())


@pytest.mark.parametrize(
    ("case", "parts"),
    [
        ("lit: FileCheck's error is no compile error", {"lit": "spool :: scan.cpp"}),
        ("Cargo: a doctest", {"cargo": "src/lib.rs - add (line 1)"}),
        ("Go: gotestsum's summary", {"go": "TestSum"}),
        ("TAP: Bats", {"tap": "sees the device"}),
    ],
)
def test_a_message_inherits_from_the_bare_failure(case, parts):
    ((runner, test),) = parts.items()
    (cause,) = read(CASES[f"more_runners: {case}"]["log"]).causes
    assert cause.fingerprint.startswith("v2-")
    assert (("kind", "test-failure"), ("signature", runner), ("test", test)) in cause.outer_parts


LINES = sorted(
    {
        line
        for name, case in CASES.items()
        if name.startswith("more_runners")
        for line in case["log"].splitlines()
    }
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=30))
def test_a_failed_job_has_a_cause_whatever_the_order_of_the_runners_lines(lines):
    assert read("\n".join(lines), failed=True).causes
