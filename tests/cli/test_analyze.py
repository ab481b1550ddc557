"""`warpwatch analyze` on files, as people save and pack them."""

import gzip
import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import warpwatch

CAPTURED = Path(__file__).parents[1] / "fixtures/captured"
FAULT = CAPTURED / "memcheck_fill_write_int.log"
CLEAN = CAPTURED / "memcheck_clean_with_polling.log"
COMMAND = [sys.executable, "-m", "bot.cli", "analyze"]
SIGNATURE = "signatures: [{name: license, pattern: 'license .* lost', kind: infrastructure}]"


def analyze(*args):
    return warpwatch("analyze", "--format", "json", *args)


def saved(folder, data, name="job.log"):
    (folder / name).write_bytes(data)
    return folder / name


def test_json_has_the_promised_keys():
    done = analyze(FAULT)
    [log] = done.logs
    cause = log["findings"][0]
    assert '"schema": 1' in done.out
    assert (done.status, log["source"], log["seed"], log["retry"]) == (1, str(FAULT), None, False)
    assert log["tests"] == [
        {"name": "FillTest/0.PartialBlock", "outcome": "failed", "victim": False}
    ]
    assert cause.keys() >= {"fingerprint", "title", "error", "count", "excerpt", "advice"}
    assert [cause[key] for key in ("role", "kind", "function", "file", "line", "log_line")] == [
        *("cause", "invalid-access", "fill_kernel", "copying.cu", 14, 15)
    ]
    assert cause["test"] in cause["reproduce"]
    assert cause.keys() >= {"programs", "invocation"}
    assert (cause["vague"], log["read_in_part"]) == (False, False)


def test_no_cause_exits_0():
    done = analyze(CLEAN)
    [log] = done.logs
    assert done.status == 0
    assert [each for each in log["findings"] if each["role"] == "cause"] == log["tests"] == []


def test_an_empty_file_is_not_passed_in_silence(tmp_path):
    assert "The log is empty" in warpwatch("analyze", saved(tmp_path, b"")).out
    assert analyze(saved(tmp_path, b"", "junit.xml")).status == 2


def test_an_unreadable_source_wins_but_loses_no_other(tmp_path):
    done = analyze(tmp_path / "absent.log", FAULT, tmp_path, CLEAN)
    assert done.status == 2
    assert [log["error"] for log in done.logs] == [
        *("No such file or directory", None, "it holds no log and no test report", None)
    ]
    assert done.logs[1]["findings"]
    assert "absent.log: No such file" in done.err


def test_a_fault_in_the_reader_is_not_taken_for_a_cause(monkeypatch):
    monkeypatch.setattr("bot.reading.perform.read_log", lambda *_, **__: {}["a secret"])
    done = analyze(FAULT)
    assert done.status == 2
    assert "KeyError" in done.err
    assert "a secret" not in done.out + done.err


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: gzip.compress(text[:500].encode()) + gzip.compress(text[500:].encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: gzip.compress(text.encode("utf-16")),
    ],
    ids=["gzip", "two-gzips", "powershell", "utf-16-be", "gzipped-utf-16"],
)
def test_how_it_was_saved_makes_no_difference(tmp_path, save):
    file = saved(tmp_path, save(FAULT.read_text()))
    assert analyze(file).logs[0]["findings"] == analyze(FAULT).logs[0]["findings"]


def test_a_gzip_cut_short_gives_what_can_be_read(tmp_path):
    packed = gzip.compress(FAULT.read_bytes() + b"".join(b"%d\n" % n for n in range(9000)))
    done = analyze(saved(tmp_path, packed[:-2000]))
    assert (done.status, done.logs[0]["partial"]) == (1, True)
    assert done.logs[0]["findings"][0]["function"] == "fill_kernel"
    assert "cut short" in done.logs[0]["notes"][-1]


def test_a_gzip_cut_before_any_cause_is_not_called_clean(tmp_path):
    done = analyze(saved(tmp_path, gzip.compress(FAULT.read_bytes())[:100]))
    assert (done.status, done.logs[0]["error"]) == (2, "the gzip file is damaged or cut short")


def test_other_packing_is_not_called_clean(tmp_path):
    done = analyze(saved(tmp_path, lzma.compress(FAULT.read_bytes(), lzma.FORMAT_ALONE)))
    assert done.status == 2
    assert "packed with lzma" in done.err


def test_a_report_is_known_by_its_content(tmp_path):
    report = gzip.compress((CAPTURED / "reports/memcheck_leak.xml").read_bytes())
    assert analyze(saved(tmp_path, report)).logs[0]["findings"][0]["kind"] == "leak"


def test_a_repositorys_signatures_apply(tmp_path):
    config = saved(tmp_path, SIGNATURE.encode(), "w.yml")
    log = saved(tmp_path, b"license server lost\n##[error]Process completed with exit code 1.\n")
    done = analyze("--config", config, log, tmp_path / "absent", FAULT)
    assert [entry["retry"] for entry in done.logs] == [True, False, False]
    assert done.logs[2] == analyze(FAULT).logs[0]


def test_a_bad_config_reads_nothing(tmp_path):
    done = analyze("--config", saved(tmp_path, b"signature: []"), FAULT)
    assert (done.status, done.out) == (2, "")
    assert "did you mean 'signatures'?" in done.err


def test_a_piped_log_loads_none_of_the_heavy_libraries():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "-"],
        input=FAULT.read_bytes(),
        capture_output=True,
    )
    loaded = {line.rpartition("| ")[2].strip() for line in done.stderr.decode().splitlines()}
    assert (done.returncode, done.stdout[:11]) == (1, b"-: 1 cause\n")
    assert "typer" in loaded
    assert not loaded & {"aiohttp", "asyncio", "dbos", "pydantic", "rich", "sqlalchemy", "yaml"}
    assert not loaded & {"bot.models.facts", "defusedxml", "tarfile", "zipfile"}


def test_output_is_utf8_whatever_the_locale():
    log = "[ RUN      ] A.B\na.cpp:1: Failure\n唇 differs\n[  FAILED  ] A.B (0 ms)\n"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*COMMAND, "-"], input=log.encode(), capture_output=True, env=environment)
    assert "唇 differs" in done.stdout.decode()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_and_stays_out_of_the_output():
    ours, theirs = os.openpty()
    done = subprocess.run(
        [*COMMAND, "--format", "json", FAULT.name],
        cwd=CAPTURED,
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert FAULT.name.encode() in shown
    assert done.stdout.startswith(b'{\n  "schema": 1')


def test_every_format_says_where_it_ran(tmp_path):
    log = saved(
        tmp_path,
        b"GPU 0: NVIDIA L4 (UUID: GPU-1)\nGPU 1: NVIDIA L4 (UUID: GPU-2)\n"
        b"Cuda compilation tools, release 12.4, V12.4.131\nSuccessfully installed six-1.17.0\n",
    )
    assert analyze(log, "--status", "3").logs[0]["environment"] == {
        "gpus": [{"model": "NVIDIA L4", "count": 2}],
        "driver": None,
        "toolkit": "CUDA 12.4.131",
        "image": None,
        "image_digest": None,
        "packages": [{"name": "six", "version": "1.17.0", "build": None}],
    }
    assert "Ran on 2 x NVIDIA L4, CUDA 12.4.131, 1 package\n" in warpwatch("analyze", log).out
    markdown = warpwatch("analyze", "--format", "markdown", log).out
    assert "Ran on `2 x NVIDIA L4`, `CUDA 12.4.131`, 1 package" in markdown
