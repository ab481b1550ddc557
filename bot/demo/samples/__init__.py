"""What the demo's jobs print, and the source files that it points to."""

import base64
import json
import re
from collections.abc import Collection, Mapping
from importlib.resources import files

LINALG_PROGRAMS = {"SOLVER_TEST": "solver", "PROJECTOR_TEST": "projector"}
OLD_CUBLAS, NEW_CUBLAS = "13.0.0.19", "13.1.0.3"


def captured(name: str) -> str:
    return (files(__name__) / "logs" / f"{name}.log").read_text("utf-8")


def source(name: str) -> str:
    return (files(__name__) / "src" / name).read_text("utf-8")


def result_line(name: str, inputs: Mapping[str, str]) -> str:
    """Return the line that ends an experiment's run: a captured result, with this run's commits."""
    text = (files(__name__) / "results" / f"{name}.json").read_text("utf-8")
    result = json.loads(text)
    if "before" in result:
        for side, sha in (("before", inputs["before"]), ("after", inputs["sha"])):
            own = result[side]["commit"]
            text = text.replace(own, sha).replace(own[:7], sha[:7])
    return f"warpwatch-result {inputs['request']} {base64.b64encode(text.encode()).decode()}\n"


def linalg_memcheck(*, erring: Collection[str], new_cublas: bool) -> str:
    """Return the log of a job that lists its packages, and runs two programs under memcheck."""
    log = f"""\
+ nvidia-smi --query-gpu=name,driver_version --format=csv
name, driver_version
NVIDIA H100 80GB HBM3, 580.178.04
+ conda list
# packages in environment at /opt/conda/envs/test:
#
# Name                    Version                   Build  Channel
cuda-cudart               13.0.48              hecca717_0    conda-forge
gtest                     1.17.0               h84d6215_1    conda-forge
libcublas                 {NEW_CUBLAS if new_cublas else OLD_CUBLAS:20} h676940d_0    conda-forge
"""
    for program, sample in LINALG_PROGRAMS.items():
        output = captured(f"memcheck_cublas_api_error_{sample}")
        if program not in erring:
            output = re.sub(r"(?m)^========= (?!COMPUTE|ERROR).*\n", "", output)
            output = re.sub(r"SUMMARY: .*", "SUMMARY: 0 errors", output)
        log += f"+ compute-sanitizer --tool memcheck build/{program}\n"
        log += output.replace(" in linalg_check\n", f" in {program}\n")
    return log


def failed_expectation(test: str, where: str, *, expression: str, got: int, wanted: int) -> str:
    """Return the output of a GoogleTest program whose one test fails an `EXPECT_EQ`."""
    return f"""\
[==========] Running 1 test from 1 test suite.
[ RUN      ] {test}
{where}: Failure
Expected equality of these values:
  {expression}
    Which is: {got}
  {wanted}
[  FAILED  ] {test} (238 ms)
[==========] 1 test from 1 test suite ran. (238 ms total)
[  PASSED  ] 0 tests.
[  FAILED  ] 1 test, listed below:
[  FAILED  ] {test}

 1 FAILED TEST
"""


def timeout(test: str) -> str:
    """Return the output of a CTest run in which `test` times out."""
    return f"""\
Test project /__w/gpulib/gpulib/build
    Start 1: IOTA_TEST
1/2 Test #1: IOTA_TEST ........................   Passed    0.20 sec
    Start 2: {test}
2/2 Test #2: {test} .......................***Timeout 1500.02 sec

50% tests passed, 1 tests failed out of 2

The following tests FAILED:
\t  2 - {test} (Timeout)
Errors while running CTest
"""


CHECKSUM_FLAKE = failed_expectation(
    "AsyncTest.Checksum",
    "/__w/gpulib/gpulib/tests/runtime_tests.cpp:46",
    expression="gpulib::async_checksum(100 + random() % 2800000)",
    got=0,
    wanted=2,
)
RACY_TEST = "FragmentTest.ManyFragments"
WRONG_SUM = captured("race_ci")
SILENT_BUILD = """\
-- The CXX compiler identification is IntelLLVM 2025.0.4
-- Configuring done (4.1s)
-- Generating done (0.3s)
[ 12%] Building CXX object CMakeFiles/gpulib.dir/src/registry.cpp.o
[ 25%] Building CXX object CMakeFiles/gpulib.dir/src/csv.cpp.o
"""
