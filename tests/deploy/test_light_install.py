"""The light install's packages are enough for a job's commands, and follow `pyproject.toml`."""

import bz2
import gzip
import json
import lzma
import os
import pty
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bot.cli import COMMANDS
from tests.support.action import ROOT
from tests.support.cli import warpwatch
from tests.support.stories import CAPTURED, WRITE

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

IN_A_JOB = [
    name
    for name in COMMANDS
    if name in ("analyze", "check-config", "reproduce", "bisect", "verify", "run")
]


def names(lines):
    wanted = (Requirement(line) for line in lines if line and line[0] not in "#-")
    applies = (r for r in wanted if not r.marker or r.marker.evaluate({"extra": ""}))
    return {canonicalize_name(each.name) for each in applies}


LIGHT = names((ROOT / "requirements-light.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment that links to our installed copies of those packages, and has no others."""
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder, symlinks=True)
    site = folder / os.path.relpath(sysconfig.get_path("purelib"), sys.prefix)
    (site / "bot").symlink_to(ROOT / "bot")
    for package in map(distribution, LIGHT):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    return folder / "bin" / "python"


def light(python, *arguments, module="bot.cli", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([python, "-I", "-m", module, *map(str, arguments)], **options)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("inputs"), WRITE.read_bytes()
    for ending, library in {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}.items():
        (folder / f"job.log.{ending}").write_bytes(library.compress(log))
    (folder / "utf-16.log").write_text(log.decode(), "utf-16")
    shutil.copy(CAPTURED / "racecheck_block_reduce.log", folder)
    shutil.copy(CAPTURED / "memcheck_misaligned_no_lineinfo.log", folder)
    for kind in ("zip", "gztar"):
        shutil.make_archive(folder / "reports", kind, CAPTURED / "reports")
    (folder / "legacy.xml").write_bytes(
        '<?xml version="1.0" encoding="Shift_JIS"?><testsuite><testcase name="試験">'
        "<failure>no</failure></testcase></testsuite>".encode("shift_jis")
    )
    (folder / "nunit.xml").write_text(
        '<test-run><test-case fullname="A.B" result="Failed"><failure/></test-case></test-run>'
    )
    (folder / "licence.log").write_text("no seats left\n")
    return folder


@pytest.mark.parametrize("output", ["text", "markdown", "json"])
def test_analyze_gives_what_a_full_install_does(python, inputs, tmp_path, output):
    arguments = ["analyze", inputs, "--format", output]
    if output == "json":
        config = "signatures: [{name: licence, pattern: 'no seats left', kind: infrastructure}]"
        (tmp_path / "config.yml").write_text(config)
        arguments += ["--config", tmp_path / "config.yml"]
    done = light(python, *arguments)
    assert (done.returncode, done.stdout) == (1, warpwatch(*arguments).out), done.stderr
    assert output != "json" or not any(log["error"] for log in json.loads(done.stdout)["logs"])


def test_a_terminal_gets_its_progress_bar(python):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb"), os.fdopen(theirs, "wb"):
        done = light(python, "analyze", "-", input=WRITE.read_text(), stderr=theirs)
    assert (done.returncode, "fill_kernel" in done.stdout) == (1, True)


def test_every_module_of_a_jobs_commands_loads(python):
    modules = [f"bot.cli.{name.replace('-', '_')}" for name in IN_A_JOB] + ["bot.action.analyze"]
    modules += ["bot.action.run", "bot.github.quarantine_list"]
    # The plugin for pytest is loaded by the project's Python, and never by ours.
    found = (file for file in (ROOT / "bot").glob("lab/**/*.py") if file.parent.name != "plugin")
    files = [file.relative_to(ROOT) for file in found]
    modules += [".".join(file.with_suffix("").parts) for file in files]
    done = subprocess.run([python, "-I", "-c", f"import {', '.join(modules)}"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("arguments", [["serve"], ["analyze", "http://127.0.0.1:9/a/b"]])
def test_a_command_that_lacks_its_packages_says_so(python, arguments):
    done = light(python, *arguments)
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert line.startswith(f"warpwatch {arguments[0]}: this needs the package ")


def test_the_list_is_pinned_and_is_part_of_the_full_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = {name: names(distribution(name).requires or ()) for name in LIGHT}
    indirect = set().union(*(needs[name] for name in LIGHT - {"rich"}))
    assert (LIGHT & names(project["dependencies"])) | indirect == LIGHT
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert names(line.partition(";")[0] for line in pins) >= LIGHT
