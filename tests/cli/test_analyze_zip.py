"""`warpwatch analyze` on a run's zip, and on others."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bot.reading import archives, members
from tests.support.cli import warpwatch

CAPTURED = Path(__file__).parents[1] / "fixtures/captured"
FAULT = (CAPTURED / "memcheck_fill_write_int.log").read_text()
REPORT = (CAPTURED / "reports/memcheck_leak.xml").read_text()
LONG = "test (" + "linux, " * 14
RUN = {
    "10_memcheck (12.9).txt": FAULT,
    "2_build.txt": "built\n",
    "-2147483648_build.txt": "Waiting for a runner\n",
    "memcheck (12.9)/system.txt": "Waiting for a runner\n",
    "memcheck (12.9)/1_Run tests.txt": FAULT,
    "build/": "",
    "build/1_Set up job.txt": "built\n",
}


@pytest.fixture
def pack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile("a.zip", "w", method) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return Path("a.zip")

    return write


def kinds(done):
    return [
        (log["source"], [found["kind"] for found in log["findings"] if found["role"] == "cause"])
        for log in done.logs
    ]


def analyze(file):
    return warpwatch("analyze", "--format", "json", file)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (RUN, {"build": [], "memcheck (12.9)": ["invalid-access"]}),
        (
            {f"run/{name}": text for name, text in RUN.items()} | {"__MACOSX/._1_x.txt": ""},
            {"build": [], "memcheck (12.9)": ["invalid-access"]},
        ),
        (
            {
                "0_a _ b.txt": "",
                "a  b/1_x.txt": "",
                f"1_{LONG[:90]}.txt": "",
                f"{LONG}/1_x.txt": "",
            },
            {"a _ b": [], LONG[:90]: []},
        ),
        ({"0_test.txt": "", "1_test.txt": FAULT}, [("test", []), ("test", ["invalid-access"])]),
        (
            {"out/a.LOG": FAULT, "a.so": FAULT, "leak.xml": REPORT, "coverage.xml": "<coverage/>"},
            {"out/a.LOG": ["invalid-access"], "leak.xml": ["leak"]},
        ),
    ],
    ids=["run", "zipped-again", "names-spelt-apart", "same-name", "artifact"],
)
def test_each_job_or_file_is_one_entry(pack, files, expected):
    pairs = expected.items() if isinstance(expected, dict) else expected
    assert kinds(analyze(pack(files))) == [(f"a.zip:{name}", found) for name, found in pairs]


def test_a_job_with_only_steps_is_joined_in_their_order(pack):
    done = analyze(pack({"gpu/10_Test.txt": FAULT, "gpu/2_Build.txt": "one\ntwo"}))
    assert kinds(done) == [("a.zip:gpu", ["invalid-access"])]
    assert done.logs[0]["findings"][0]["log_line"] == 2 + 15


def test_a_zip_can_be_piped_in(pack):
    command = [sys.executable, "-m", "bot.cli", "analyze", "-"]
    done = subprocess.run(command, input=pack(RUN).read_bytes(), capture_output=True)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, b"-:build: no cause found")


def test_a_damaged_entry_loses_no_other(pack):
    file = pack(RUN, zipfile.ZIP_STORED)
    file.write_bytes(file.read_bytes().replace(b"built", b"spilt"))
    done = analyze(file)
    assert (done.status, done.logs[0]["error"]) == (2, "2_build.txt is damaged in the zip")
    assert kinds(done)[1] == ("a.zip:memcheck (12.9)", ["invalid-access"])


def test_a_zip_cut_short_is_refused(pack):
    file = pack(RUN)
    file.write_bytes(file.read_bytes()[:-30])
    assert analyze(file).logs[0]["error"] == "the zip is damaged or cut short"


@pytest.mark.parametrize("files", [{}, {"a.so": "x"}])
def test_a_zip_with_no_log_is_not_called_clean(pack, files):
    assert analyze(pack(files)).logs[0]["error"] == "it holds no log and no test report"


def test_only_deflate_is_unpacked(pack):
    assert "deflate" in analyze(pack({"a.log": FAULT}, zipfile.ZIP_LZMA)).logs[0]["error"]


@pytest.mark.parametrize(
    ("module", "limit", "value", "said"),
    [
        (members, "MAX_ENTRIES", 6, "more than 6 entries"),
        (archives, "MAX_INDEX_BYTES", 200, "entries"),
        (members, "MAX_UNPACKED_BYTES", 1000, "unpacks to more than"),
    ],
)
def test_a_zip_past_a_limit_is_refused_unread(pack, monkeypatch, module, limit, value, said):
    monkeypatch.setattr(module, limit, value)
    done = analyze(pack(RUN))
    assert (done.status, len(done.logs)) == (2, 1)
    assert said in done.logs[0]["error"]
