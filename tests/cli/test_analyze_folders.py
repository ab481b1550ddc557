"""`warpwatch analyze` on folders, tar files and what is inside them. Nothing unread is clean."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs import reader
from bot.reading import archives, compression, members
from tests.support.archives import zipped
from tests.support.cli import warpwatch

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FAULT = (Path(__file__).parents[1] / "fixtures/captured/memcheck_fill_write_int.log").read_bytes()
NETWORK = b"curl: (6) Could not resolve host: example.com\n"
GREEN = b'<testsuite name="pytest"><testcase classname="test_a" name="test_ok"/></testsuite>'
NOISE = random.Random(1).randbytes(20_000)
FILLER = NOISE.hex("\n", 30).encode()
COMPRESSIONS = [gzip.compress, bz2.compress, lzma.compress, zstd.compress]


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def analyze(saved):
    """Analyze a file of these bytes, or a folder of these files, named `a`."""
    for name, data in saved.items() if isinstance(saved, dict) else [("", saved)]:
        Path("a", name).parent.mkdir(parents=True, exist_ok=True)
        Path("a", name).write_bytes(data)
    return warpwatch("analyze", "--format", "json", "a")


def failing(done):
    return [log["source"] for log in done.logs if log["findings"]]


def errors(done):
    return " ".join(log["error"] or "" for log in done.logs)


@pytest.mark.parametrize("compress", COMPRESSIONS)
def test_each_compression(compress):
    assert failing(analyze(compress(FAULT[:500]) + compress(FAULT[500:]))) == ["a"]
    assert failing(analyze(compress(tar({"./b/c.log": FAULT})))) == ["a:b/c.log"]
    assert analyze(compress(FILLER)).status == 0
    assert analyze(compress(FILLER)[:-20]).status == 2
    assert analyze(compress(FILLER) + b"?" + compress(FAULT)).status == 2


@pytest.mark.parametrize("pack", [dict, zipped, tar])
@pytest.mark.parametrize(
    "files",
    [
        {"20260506_env.txt": b"ok", "test.log": FAULT},
        {"1_build.txt": b"ok", "test.log": FAULT},
        {"1_build.txt": b"ok", "build/2_test.txt": FAULT},
        {"0_gpu.txt": FAULT, "gpu/1_Test.txt": FAULT, "gpu/system.txt": NETWORK},
        {"x/logs_7/0_gpu.txt": FAULT, "x/logs_7/gpu/1_Test.txt": FAULT, "b.xml": GREEN},
        {"ok.log": b"ok", "b/consoleText": FAULT},
        {"ok.log": b"ok", "test.log.1.gz": gzip.compress(FAULT)},
        {"ok.log": b"ok", "b.zip": zipped({"c.tgz": gzip.compress(tar({"d.out": FAULT}))})},
    ],
    ids=["dated", "numbered", "no-copy", "run", "deep-run", "no-suffix", "rotated", "nested"],
)
def test_a_failing_log_is_found_once_wherever_it_is(pack, files):
    done = analyze(pack(files))
    assert (done.status, len(failing(done))) == (1, 1)


@pytest.mark.parametrize("pack", [dict, zipped, tar])
def test_what_is_no_log_is_skipped_and_listed(pack):
    others = {"b.py": FAULT, "core": NOISE, "b.whl": zipped({"c.txt": FAULT}), "._ok.log": NOISE}
    others |= {"coverage.xml": b"<coverage/>", "sizes.json": b'{"a": 1}'}
    done = analyze(pack({"ok.log": b"ok", **others}))
    assert (done.status, len(done.logs)) == (0, 1)
    assert {name[2:] for name in json.loads(done.out)["skipped"]} == set(others)
    assert "skipped 6 files" in warpwatch("analyze", "a").err


UNREADABLE = {
    "job.log": (b'{"message": "Not Found", "status": "404"}', "a server's error, not a log: Not F"),
    "blob.log": (
        b"\xef\xbb\xbf<?xml version='1.0'?><Error><Message>No such blob.</Message></Error>",
        "a server's error, not a log: No such blob.",
    ),
    "login.txt": (b"\n<!DOCTYPE html><html><title>Sign in</title>", "web page, not a log: Sign in"),
    "curl.log": (b'HTTP/2 410\r\nserver: a\r\n\r\n{"message": "Gone"}', "a failed download"),
    "raw.log": (b"404: Not Found", "a failed download"),
    "gtest.json": (b'{"failures": 1, "testsuites": []}', "it is JSON"),
    "output.xml": (b'<robot generator="Robot"><suite/></robot>', "<robot> is not a format"),
    "cut.xml": (GREEN[:-12], "damaged or cut short"),
    "noise.log": (NOISE, "not text"),
    "zeros.log": (bytes(5000), "not text"),
    "logs.7z": (b"7z\xbc\xaf\x27\x1c" + NOISE, "packed with 7-Zip"),
    "cut.zip": (zipped({"b.log": FILLER})[:-30], "zip is damaged"),
    "cut-in-file.tar": (tar({"b.log": FILLER})[:9000], "tar file is damaged"),
    "cut-between.tar": (tar({"b.log": b"ok", "c.log": FAULT})[:1024], "tar file is damaged"),
    "spoilt.tar": (tar({"b.log": b"ok", "c.log": FAULT}).replace(b"c.log", b"x.log"), "damaged"),
    "two.tar": (tar({"b.log": b"ok"}) + tar({"c.log": FAULT}), "more data after its end"),
    "link.tar": (tar({"b.log": b"ok", "c.log": "../c.log"}), "leads out of the archive"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_cannot_be_read_is_named(name):
    data, said = UNREADABLE[name]
    alone = analyze(data)
    assert (alone.status, said in errors(alone)) == (2, True)
    beside = analyze(zipped({"network.log": NETWORK, name: data}))
    assert (beside.status, said in errors(beside)) == (2, True)
    assert failing(beside) == ["a:network.log"]
    assert [log["retry"] for log in beside.logs if log["retry"]] == []
    assert beside.logs[-1]["read_in_part"]


@pytest.mark.parametrize(
    "start",
    [
        b"<html><p>502</p></html>\n",
        b"HTTP/2 403\nserver: a\n\n",
        b'{"gpu": 0}\n',
        b"<stdin>:1: note\n",
        b"<6>[ 0.1] up\n",
        bytes(9000),
        b"[1/9] cc\n",
    ],
)
def test_a_log_may_begin_like_something_else(start):
    assert analyze(start + FAULT).status == 1


def test_a_tar_file_cut_short_gives_what_came_before():
    done = analyze(gzip.compress(tar({"b.log": FAULT + FILLER}))[:-5000])
    assert (done.status, failing(done)) == (2, ["a:b.log"])


def test_a_rerun_is_not_advised_from_a_part():
    assert analyze(gzip.compress(NETWORK)).logs[0]["retry"]
    done = analyze(gzip.compress(NETWORK)[:-4])
    assert (done.status, done.logs[0]["retry"], done.logs[0]["read_in_part"]) == (1, False, True)


def test_a_link_within_an_archive_is_no_error_even_if_its_target_begins_with_dots():
    done = analyze(tar({"..data/b.log": b"ok", "latest.log": "..data/b.log"}))
    assert [(log["source"], log["error"]) for log in done.logs] == [("a:..data/b.log", None)]


def test_a_folders_links_and_pipes_are_not_opened():
    Path("outside.log").write_bytes(FAULT)
    assert analyze({"b/ok.log": b"ok"}).status == 0
    Path("a/b/loop").symlink_to("..")
    Path("a/self").symlink_to("self")
    Path("a/latest.log").symlink_to("b/ok.log")
    assert [(log["source"], log["error"]) for log in analyze({}).logs] == [("a/b/ok.log", None)]
    Path("a/out.log").symlink_to("../outside.log")
    os.mkfifo("a/pipe.log")
    done = analyze({})
    assert (done.status, failing(done)) == (2, [])
    assert [log["source"] for log in done.logs if log["error"]] == ["a/out.log", "a/pipe.log"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_files_name_may_hold_any_bytes():
    analyze({os.fsdecode(b"caf\xe9.log"): FAULT})
    assert "caf\ufffd.log" in warpwatch("analyze", "--format", "markdown", "a").out


def nested(data, layers):
    return nested(gzip.compress(data), layers - 1) if layers else data


@pytest.mark.parametrize(
    ("module", "limit", "value", "saved", "said"),
    [
        (reader, "MAX_LOG_BYTES", 9000, FILLER + FAULT, "first 9,000 bytes"),
        (members, "MAX_ENTRIES", 2, dict.fromkeys("bcd", b"ok"), "more than 2 entries"),
        (members, "MAX_ENTRIES", 2, tar(dict.fromkeys("bcd", b"ok")), "more than 2 entries"),
        (members, "MAX_ENTRIES", 3, zipped(dict.fromkeys("bc", tar({"d": b"ok"}))), "3 entries"),
        (members, "MAX_UNPACKED_BYTES", 30_000, zipped({"b": nested(FILLER, 1)}), "unpacks to"),
        (archives, "MAX_SPOOLED_BYTES", {"tar": 9000}, nested(tar({"b": FILLER}), 1), "larger"),
        (compression, "MAX_WINDOW_BYTES", 1 << 20, lzma.compress(FAULT), "of memory"),
        (members, "MAX_ENTRIES", 2, nested(FAULT, 9), "8 layers deep"),
    ],
    ids=["log", "folder", "tar", "nested-entries", "nested-bytes", "spool", "window", "layers"],
)
def test_past_a_limit(monkeypatch, module, limit, value, saved, said):
    monkeypatch.setattr(module, limit, value)
    done = analyze(saved)
    assert (done.status, said in errors(done)) == (2, True)


PACKED = [compress(tar({"ok.log": b"ok", "b.log": FAULT})) for compress in COMPRESSIONS]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sampled_from([*PACKED, zipped({"ok.log": b"ok", "b.log": FAULT})]), st.data())
def test_no_damage_makes_a_failure_clean(packed, data):
    at = data.draw(st.integers(0, len(packed) - 1))
    rest = data.draw(st.sampled_from([b"", packed[at + 1 :]]))
    assert analyze(packed[:at] + bytes([packed[at] ^ 0x55]) + rest).status != 0 or at < 10
