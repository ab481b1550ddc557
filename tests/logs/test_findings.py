"""What people and the verdict rules are given."""

import shlex

import pytest

from bot.models.findings import Role, Site
from tests.logs.reading import captured, read


def test_a_bad_write():
    reading = read(captured("memcheck_fill_write_int"))
    cause, echo = reading.findings
    assert cause.title == "Out-of-bounds write in fill_kernel"
    assert cause.excerpt.splitlines()[:3] == [
        "Invalid __global__ write of size 4 bytes",
        "  at fill_kernel in copying.cu:14",
        "  by thread (232,0,0) in block (3,0,0)",
    ]
    assert "just past the end" in cause.advice
    assert cause.reproduce == (
        "compute-sanitizer --tool memcheck --error-exitcode 1 ./COPYING_TEST"
        " --gtest_filter=FillTest/0.PartialBlock"
    )
    assert (cause.log_line, cause.sites) == (15, (Site("copying.cu", 14),))
    assert (echo.role, echo.error) == (Role.CONSEQUENCE, "cudaErrorLaunchFailure")
    assert reading.passed == {"IotaTest.Small", "IotaTest.Large"}
    assert (reading.tools, reading.partial) == (("memcheck",), False)


def test_a_sticky_error_names_its_suspect_and_counts_its_victims():
    (cause,) = read(captured("gtest_sticky_illegal_address_victims")).causes
    assert (cause.suspect, cause.victims, cause.other_tests) == ("IotaTest.Large", 3, 0)


def test_one_bug_in_several_passing_tests():
    (cause,) = read(captured("memcheck_fill_write_three_tests_pass")).causes
    assert (cause.count, cause.other_tests) == (3, 2)


def test_a_flood_of_harmless_reports_is_one_line():
    log = captured("memcheck_use_after_free_in_api_noise")
    (noise,) = [each for each in read(log).findings if each.error == "cudaErrorNotReady"]
    assert (noise.role, noise.count) == (Role.NOISE, log.count("Program hit cudaErrorNotReady"))
    assert "--report-api-errors no" in noise.advice


def test_a_race_keeps_both_sites():
    (cause,) = read(captured("racecheck_tree_sum_hazards")).causes
    assert {Site("reduce.cu", 29), Site("reduce.cu", 32)} <= set(cause.sites)


def test_a_race_inside_a_library():
    (cause,) = read(captured("racecheck_block_reduce")).causes
    assert (cause.title, cause.library) == ("Shared-memory race in CUB", "CUB")
    assert "TempStorage" in cause.advice


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (captured("memcheck_gather_read_debug_flood"), "print limit"),
        (captured("racecheck_tree_sum_hazards"), "print limit"),
        (
            "========= COMPUTE-SANITIZER\n"
            "========= Error: Target application terminated before first instrumented API call\n",
            "checked nothing",
        ),
    ],
    ids=["memcheck", "racecheck", "no CUDA"],
)
def test_says_what_a_sanitizer_left_unchecked(log, words):
    reading = read(log)
    assert reading.partial
    assert words in reading.notes[0]


def test_a_crash_comes_with_the_command_for_a_backtrace():
    (cause,) = read(captured("gtest_shuffle_segfault")).causes
    assert cause.reproduce == (
        "gdb -batch -return-child-result -ex run -ex bt --args build/gtests/REGISTRY_TEST"
        " --gtest_filter=RegistryTest.RegistersCodec:RegistryTest.Shutdown"
        ":RegistryTest.FindsBuiltinCodec"
        " --gtest_shuffle --gtest_random_seed=10008"
    )


def test_a_hostile_test_name_stays_one_argument():
    name = "t.py::test_a[$(touch x); 'y' `z`]"
    (cause,) = read(f"FAILED {name} - assert 0").causes
    assert shlex.split(cause.reproduce) == ["python", "-m", "pytest", name]


def test_a_path_in_the_workspace_is_relative():
    (cause,) = read(captured("build_compile_error")).causes
    assert cause.file == "broken/sort.cu"


def test_a_mangled_name_is_made_readable():
    (cause,) = read(captured("build_ptxas_error")).causes
    assert "gpulib::detail::transpose_kernel" in cause.excerpt


def test_a_gpu_error_does_not_take_the_place_of_the_next():
    (cause,) = read(
        "CUDA error: invalid argument\n"
        "CUDA error: invalid configuration argument\n"
        "  current device: 0, in function sort_rows at src/sort.cu:61\n"
    ).causes
    assert (cause.error, cause.file) == ("cudaErrorInvalidValue", None)
