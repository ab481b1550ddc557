"""Real test programs with planted faults, in a working folder whose name has a space."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bot.lab import tallies

SOURCES = Path(__file__).parents[1] / "fixtures" / "lab"
CMAKE = """cmake_minimum_required(VERSION 3.19)
project(faults NONE)
enable_testing()
add_test(NAME "sums (a+b) [x]" COMMAND sh -c "test $FAULT != sum || { echo wrong sum; exit 1; }")
add_test(NAME COPY_TEST COMMAND "${CMAKE_SOURCE_DIR}/gtest_faults")
"""


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """`.ci/run` installs every tool that these tests need, so there a skip is an error."""
    report = yield
    if report.skipped and os.environ.get("WARPWATCH_TEST_COMPILER") == "required":
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder. A failure counts as steady after fewer runs, which saves time."""
    made = tmp_path / "my project"
    made.mkdir()
    monkeypatch.chdir(made)
    monkeypatch.setattr(tallies, "QUICK_RUNS", 0)
    monkeypatch.setattr(tallies, "STEADY_RUNS", 10)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    paths = os.environ["PATH"].split(os.pathsep)
    if sanitizer := shutil.which("compute-sanitizer"):
        paths.remove(str(Path(sanitizer).parent))
    monkeypatch.setenv("PATH", os.pathsep.join(paths))
    return made


def has_header(name):
    check = ["g++", "-E", "-x", "c++", "-o", os.devnull, "-"]
    source = f"#if !__has_include(<{name}>)\n#error\n#endif".encode()
    return not subprocess.run(check, input=source, capture_output=True).returncode


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a program once, for all of xdist's workers."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared

    def build(name, options_by_header):
        if not shutil.which("g++"):
            pytest.skip("there is no g++ on PATH")
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (shared / name).exists():
                header = next(filter(has_header, options_by_header), None)
                if header is None:
                    pytest.skip(f"g++ finds no {' or '.join(options_by_header)}")
                words = ["g++", "-std=c++17", SOURCES / f"{name}.cpp", "-o", shared / name]
                subprocess.run([*words, *options_by_header[header]], check=True)
        return shared / name

    return build


@pytest.fixture
def gtest(folder, build):
    program = build("gtest_faults", {"gtest/gtest.h": ["-lgtest_main", "-lgtest", "-pthread"]})
    (folder / program.name).symlink_to(program)
    return f"./{program.name}"


@pytest.fixture
def catch2(folder, build):
    third = ["-DCATCH2_V3", "-lCatch2Main", "-lCatch2"]
    program = build(
        "catch2_faults", {"catch2/catch_test_macros.hpp": third, "catch2/catch.hpp": []}
    )
    (folder / program.name).symlink_to(program)
    return f"./{program.name}"


@pytest.fixture
def ctest(folder, gtest):
    if not shutil.which("ctest"):
        pytest.skip("there is no ctest on PATH")
    (folder / "CMakeLists.txt").write_text(CMAKE)
    subprocess.run(["cmake", "-B", "my build"], check=True, capture_output=True)
    return ["ctest", "--test-dir", "my build"]


@pytest.fixture
def copy_faults(folder):
    """Copy pytest's faults to a path of the working folder."""

    def copy(path):
        (folder / path).parent.mkdir(exist_ok=True)
        return shutil.copy(SOURCES / "pytest_faults.py", path)

    return copy
