"""The command that a finding gives, from the job's own command in the log."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.shell.words import command_line
from bot.models.invocations import Invocation
from tests.logs.reading import FIXTURES, actions, read, step

MEMCHECK = "compute-sanitizer --tool memcheck --error-exitcode 1"
UP_TO_STABLE = "--gtest_filter=Sort.Small:Sort.Launches:Sort.HostOnly:Sort.Stable"
LOOKUP = "tests/test_lookup.py::test_"
BANNER = "[==========] Running 2 tests from 1 test suite.\n"
FAILS = "[ RUN      ] S.B\na.cc:3: Failure\nValue of: ok\n[  FAILED  ] S.B (1 ms)\n"
GTEST = BANNER + FAILS
STICKY = (
    "unknown file: Failure\n"
    'C++ exception with description "cudaErrorIllegalAddress" thrown in the test body.\n'
    "[  FAILED  ] S.B (1 ms)\n"
)
PYTEST = "FAILED tests/test_a.py::test_b - assert 0\n"
CTEST = "Test project /ci/b\n  Start 1: a+b\n1/1 Test #1: a+b ......***Failed  0.1 sec\n"
SUREFIRE = "[ERROR] io.q.PoolTest.limit -- Time elapsed: 0.1 s <<< FAILURE!\njava.io.Error: no\n"
MODULES = "-Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false"


def causes_in(name):
    return read((FIXTURES / "commands" / f"{name}.log").read_text()).causes


def passes(count):
    return "".join(f"[ RUN      ] S.A{n}\n[       OK ] S.A{n} (1 ms)\n" for n in range(count))


def paste(command, folder=None):
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(["sh", "-c", command], cwd=folder, env=environment, **options)


@pytest.mark.parametrize(
    ("log", "command"),
    [
        ("sticky", f"{MEMCHECK} gtests/SORT_TEST --rmm_mode=cuda {UP_TO_STABLE}"),
        ("sticky_memcheck", f"{MEMCHECK} gtests/SORT_TEST --rmm_mode=cuda {UP_TO_STABLE}"),
        ("sticky_brief", f"GTEST_BRIEF=1 {MEMCHECK} gtests/SORT_TEST --rmm_mode=cuda"),
        (
            "loop_traced",
            f"GTEST_BRIEF=1 timeout 60 {MEMCHECK} gtests/AVRO_TEST --rmm_mode=cuda"
            " --gtest_filter=Avro.Blocks",
        ),
        (
            "ctest",
            f"(cd build && GTEST_BRIEF=1 TERN_STREAM_MODE='new default' {MEMCHECK}"
            " ../gtests/AVRO_TEST --rmm_mode=cuda --gtest_filter=Avro.Blocks)",
        ),
        (
            "ctest_plain",
            "GTEST_FILTER=Avro.Blocks ctest --test-dir build --output-on-failure --no-tests=error"
            " -R '^AVRO_TEST$'",
        ),
        ("pytest_q", "python -m pytest -p no:cacheprovider -q --tb=short tests"),
        (
            "pytest_v",
            "python -m pytest -p no:cacheprovider -v --tb=short"
            f" {LOOKUP}sum {LOOKUP}launches {LOOKUP}host_only {LOOKUP}mean",
        ),
    ],
)
def test_commands_that_fail_on_a_real_gpu(log, command):
    assert causes_in(log)[0].reproduce == command


@pytest.mark.parametrize("log", ["loop_traced", "loop_quiet", "ctest", "ctest_plain"])
def test_a_finding_lists_each_program_that_has_it(log):
    first, *others = causes_in(log)
    assert (first.test, first.programs) == ("Avro.Blocks", ("AVRO_TEST", "ORC_TEST"))
    assert [each.programs for each in others] in ([], [("JOIN_TEST",), ("SORT_TEST",)])


def test_a_finding_carries_the_whole_invocation():
    assert causes_in("loop_traced")[0].invocation == Invocation(
        program="gtests/AVRO_TEST",
        arguments=("--rmm_mode=cuda", "--gtest_output=xml:reports/AVRO_TEST.xml"),
        environment=(("GTEST_BRIEF", "1"),),
        wrappers=(("timeout", "60"), tuple(MEMCHECK.split())),
    )


def test_a_program_that_is_only_named_says_what_is_missing():
    cause = causes_in("loop_quiet")[0]
    assert cause.reproduce == f"{MEMCHECK} ./AVRO_TEST --gtest_filter=Avro.Blocks"
    assert "not its folder" in cause.reproduce_note
    assert "flags" in cause.reproduce_note


def test_a_library_error_in_passing_brief_programs_lists_each():
    run = (
        "Running compute-sanitizer on {}\n========= COMPUTE-SANITIZER\n"
        '========= Program hit CUDA_ERROR_INVALID_CONTEXT (error 201) due to "invalid device'
        ' context" on CUDA API call to cuCtxPopCurrent_v2.\n'
        "=========     Saved host backtrace up to driver entry point at error\n"
        "=========     Host Frame: [0x12] in libcufile.so.0\n=========\n"
        "[==========] 9 tests from 2 test suites ran. (9 ms total)\n[  PASSED  ] 9 tests.\n"
        "========= ERROR SUMMARY: 1 error\n"
    )
    (cause,) = read(run.format("CSV_TEST") + run.format("ORC_TEST")).causes
    assert cause.programs == ("CSV_TEST", "ORC_TEST")
    assert cause.reproduce == f"{MEMCHECK} ./CSV_TEST"


@pytest.mark.parametrize(
    "end", ["[==========] 2 tests from 1 test suite ran. (1 ms total)\n", ""], ids=["ends", "dies"]
)
def test_a_brief_program_is_no_victim_of_the_one_before(end):
    log = f"+ b/a_test\n{STICKY}{end}+ b/c_test\n{STICKY.replace('S.B', 'T.C')}"
    assert [(each.programs, each.victims) for each in read(log).causes] == [
        (("a_test",), 0),
        (("c_test",), 0),
    ]


ECHOES = {
    "bash's trace": ("+ MODE=a\n+ b/t --x=1\n+ tee t.log\n", "MODE=a b/t --x=1"),
    "dash's trace": ("+ MODE=a b/t --x=1\n", "MODE=a b/t --x=1"),
    "exported settings": (
        "+ export NCCL_DEBUG=INFO CONDA_PREFIX=/c DATA=/mnt/d OLD=1\n+ unset OLD\n+ b/t\n",
        "NCCL_DEBUG=INFO b/t",
    ),
    "a folder": ("+ cd b\n+ ./t\n", "(cd b && ./t"),
    "a prompt": ("$ cd b && MODE='a b' ./t --x 2>&1 | tee log\n", "(cd b && MODE='a b' ./t --x"),
    "wrappers": (
        "+ env A=1 timeout -s KILL 9m /opt/mpi/bin/mpirun -np 2 --hostfile ci/hosts b/t\n",
        "A=1 timeout -s KILL 9m mpirun -np 2 --hostfile ci/hosts b/t",
    ),
    "srun": ("+ sudo srun -p test --gpus 1 b/t\n", "srun -p test --gpus 1 b/t"),
    "a sanitizer's own options": (
        "+ compute-sanitizer --log-file out/x --padding 32 --kill b/t\n",
        "compute-sanitizer --padding 32 --kill --error-exitcode 1 b/t",
    ),
    "a debugger": ("Starting program: /ci/b/t --x\n", "/ci/b/t --x"),
    "a shard and a report": ("+ GTEST_TOTAL_SHARDS=2 b/t --gtest_output=xml:r\n", "b/t"),
    "a loop's line": ("+ ci/run.sh\nRunning gtest b/ORC_TEST\n", "b/ORC_TEST"),
    "GitHub's workspace": ("+ /home/runner/work/r/r/b/t --data=/__w/r/r/d/x\n", "b/t --data=d/x"),
    "a value that was never expanded": ("$ b/t --x=1 --mode=$MODE\n", "b/t --x=1"),
}


@pytest.mark.parametrize("name", ECHOES)
def test_keeps_the_jobs_own_command(name):
    echo, start = ECHOES[name]
    (cause,) = read(echo + GTEST).causes
    assert cause.reproduce.removesuffix(")") == f"{start} --gtest_filter=S.B"


@pytest.mark.parametrize(
    "above",
    [
        "",
        "+ ci/run.sh\n",
        "+ b/make_data\n+ set +x\n",
        "+ /bin/rm -rf /\n",
        f"+ ./run_all\n{BANNER}{passes(1)}",
        step("b/make_data") + step("ci/run.sh"),
        step("b/a_test; b/b_test"),
    ],
    ids=["nothing", "script", "no trace", "tool", "launcher", "earlier step", "two programs"],
)
def test_an_unknown_program_is_explained_and_refused_by_the_shell(above):
    (cause,) = read(above + GTEST).causes
    assert "set TEST_PROGRAM to its path" in cause.reproduce_note
    pasted = paste(cause.reproduce)
    assert pasted.returncode != 0
    assert "TEST_PROGRAM: set it to the path" in pasted.stdout


def script(*lines, output):
    body = "\n".join(lines)
    env = "env:\n  GTEST_BRIEF: 0\n  MODE: cuda\n  KEY: ***\n  CCACHE_SIZE: 1G\n"
    header = f"##[group]Run {lines[0]}\n{body}\nshell: bash -e {{0}}\n{env}##[endgroup]\n"
    return actions(f"{header}{output}##[error]Process completed with exit code 1.\n")


def test_reads_a_steps_script_and_variables():
    log = script("make -j$(nproc) # go", "cd b", "./t \\", '  --mode="$MODE" > log', output=GTEST)
    assert read(log).causes[0].reproduce == (
        "(cd b && GTEST_BRIEF=0 MODE=cuda ./t --mode=cuda --gtest_filter=S.B)"
    )


def test_a_loop_in_a_script_gives_the_flags_and_its_line_the_program():
    lines = ("for t in b/*_TEST; do", 'echo "Running $(basename $t)"', '"$t" --x=1', "done")
    log = script(*lines, output=f"Running A_TEST\n{BANNER}{passes(1)}Running B_TEST\n{GTEST}")
    assert read(log).causes[0].reproduce.endswith(" b/B_TEST --x=1 --gtest_filter=S.B")


def test_an_error_after_a_program_has_ended_is_not_that_programs():
    log = f"+ b/t\n{BANNER}{passes(1)}+ b/bench --n=3\nSegmentation fault (core dumped)\n"
    assert read(log).causes[0].reproduce.endswith("--args b/bench --n=3")
    log = f"+ b/t\n{BANNER}{passes(1)}+ make\na.cc:1:2: error: no type named x\n"
    assert read(log).causes[0].reproduce is None


@pytest.mark.parametrize("echo", ["+ b/t --gtest_filter=S.*\n", "+ b/t\n"])
def test_thousands_of_earlier_tests_fall_back_to_the_jobs_filter(echo):
    log = f"{echo}Note: Google Test filter = S.*\n{BANNER}{passes(2000)}[ RUN      ] S.B\n{STICKY}"
    assert read(log).causes[0].reproduce == f"{MEMCHECK} b/t --gtest_filter='S.*'"


def test_a_flaky_test_is_repeated():
    again = "Repeating all tests (iteration {}) . . .\n" + BANNER
    log = f"+ b/t\n{again.format(1)}{FAILS}{again.format(2)}[       OK ] S.B (1 ms)\n"
    assert read(log).causes[0].reproduce == "b/t --gtest_filter=S.B --gtest_repeat=20"


@pytest.mark.parametrize(
    ("log", "command"),
    [
        (
            f"+ pytest -m not slow --mode cuda -n4 --junitxml r.xml --runslow tests more\n{PYTEST}",
            "pytest -m 'not slow' --mode cuda --runslow tests/test_a.py::test_b",
        ),
        (
            f"+ uv run --extra test coverage run -m pytest -k b .\n{PYTEST}",
            "uv run --extra test coverage run -m pytest tests/test_a.py::test_b",
        ),
        (
            f"+ ctest -j4 -L gpu --repeat until-pass:3 --output-junit r.xml\n{CTEST}",
            r"(cd /ci/b && ctest -j4 --output-on-failure --no-tests=error -R '^a\+b$')",
        ),
        (
            f"+ ./mvnw -B clean deploy -pl app -Dmaven.test.failure.ignore\n{SUREFIRE}",
            f"./mvnw test -B -pl app -Dtest='PoolTest#limit' {MODULES}",
        ),
        (
            "[ERROR] limit  Time elapsed: 0.1 s  <<< ERROR!\njava.io.Error: no\n"
            "\tat io.q.Pool.open(Native Method)\n\tat io.q.PoolTest.limit(PoolTest.java:9)\n",
            f"mvn test -Dtest='PoolTest#limit' {MODULES}",
        ),
        (
            "[ERROR] limit[2]  Time elapsed: 0.1 s  <<< ERROR!\njava.io.Error: no\n",
            f"mvn test -Dtest='*#limit*' {MODULES}",
        ),
        (
            "+ ./gradlew publish :app:test -Pgpu\nPoolTest > limit() FAILED\n    java.io.Error\n",
            "./gradlew :app:test --tests PoolTest.limit -Pgpu",
        ),
        (
            "+ python -m unittest discover -s t\nFAIL: test_b (m.T.test_b)\n",
            "python -m unittest discover -s t -k '*m.T.test_b'",
        ),
        ("+ python t/test_m.py -v\nFAIL: test_b (__main__.T)\n", "python t/test_m.py -v T.test_b"),
        (
            "+ b/t -r junit [gpu] --device 1\nRandomness seeded to: 7\n"
            f"{'-' * 79}\n-a, b\n{'-' * 79}\nt.cc:3: FAILED:\n  CHECK( x )\n",
            r"b/t '\-a\, b' --device 1 --rng-seed 7",
        ),
        (
            "+ b/t -tc=a* -d\nTEST CASE:  a, b\n\nt.cc:3: ERROR: CHECK( x ) is NOT correct!\n",
            r"b/t -d --test-case='a\, b'",
        ),
    ],
)
def test_each_runner_narrows_its_own_command(log, command):
    assert read(log).causes[0].reproduce == command


def test_no_secret_reaches_the_command_or_the_invocation():
    echo = "+ HF_TOKEN=hunter2 MODE=a b/t --password 'hunter2 too' --url=https://u:hunter2@x.test\n"
    (cause,) = read(echo + GTEST).causes
    assert "hunter2" not in repr(cause)
    assert cause.reproduce.startswith("MODE=a b/t --password '[redacted]'")
    assert "in place of [redacted]" in cause.reproduce_note


def test_a_real_pytest_fails_again_only_after_the_test_that_poisoned_it(tmp_path):
    (tmp_path / "test_a.py").write_text(
        "lost = []\n"
        "def test_launch(): lost.append(1)\n"
        "def test_host(): pass\n"
        "def test_copy():\n"
        "    if lost: raise RuntimeError('HIP error: an illegal memory access was encountered')\n"
        "def test_later(): pass\n"
    )
    job = paste("set -x; PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -v .", tmp_path)
    (cause,) = read(job.stdout).causes
    again = paste(cause.reproduce, tmp_path)
    assert "1 failed, 2 passed" in again.stdout
    assert read(again.stdout).causes[0].fingerprint == cause.fingerprint


HOSTILE = st.text(" '\"\\$`!*?~#&;|<>(){}[]=-aé\n", max_size=12)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(HOSTILE, min_size=1, max_size=8), HOSTILE)
def test_a_real_shell_passes_every_word_on_unchanged(words, value):
    words = [*words, f"--option={words[0]}"]
    invocation = Invocation(
        program="sh",
        arguments=("-c", 'printf "%s\\0" "$VALUE" "$@"', "sh", *words),
        environment=(("VALUE", value),),
        wrappers=(("env", f"OTHER={value}"),),
        directory=".",
    )
    assert paste(command_line(invocation)).stdout.split("\0")[:-1] == [value, *words]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(["+ b/t ", "$ b/t ", "+ ", "$ ", "+ export ", "Running "]), HOSTILE)
def test_any_echo_gives_one_command_that_selects_the_test(start, text):
    (cause,) = read(f"{start}{text}\n{GTEST}").causes
    words = shlex.split(cause.reproduce)
    assert words[-1].removesuffix(")") == "--gtest_filter=S.B"
