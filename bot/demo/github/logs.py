"""A job's output, as the runner stores it."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain
from pathlib import Path

from bot.demo.github.git import Commit
from bot.demo.github.results import Log, Result

# The runner writes blocks of this size, each with its own byte order mark.
BLOCK_BYTES = 2 * 1024 * 1024

_STAMPED = re.compile(rb"(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT[\d:.]+Z ")


def stored_log(result: Result, at: datetime, tested: Commit | None = None) -> Iterator[bytes]:
    """Add the runner's steps and timestamps to a log, unless it is `raw` or has timestamps."""
    chunks = _chunks(result.log or b"")
    first = next(chunks, b"")
    output = chain([first], chunks)
    if result.raw or _STAMPED.match(first):
        return output
    framed = chain([_opening(result, tested)], _whole_lines(output), [_closing(result)])
    return _stamped(framed, at.strftime("%Y-%m-%dT%H:%M:%S.0000000Z ").encode())


def _chunks(log: Log) -> Iterator[bytes]:
    if isinstance(log, Path):
        return iter([log.read_bytes()])
    if isinstance(log, str):
        return iter([log.encode()])
    return iter([log] if isinstance(log, bytes) else log())


def _opening(result: Result, tested: Commit | None) -> bytes:
    if result.checkout:
        checkout = _checkout(result.checkout, "Change the code")
    else:
        checkout = _checkout(tested.sha, tested.message) if tested else ""
    step = (
        "##[group]Run ci/run.sh\n\x1b[36;1mci/run.sh\x1b[0m\n"
        "shell: /usr/bin/bash -e {0}\n##[endgroup]\n"
    )
    shown = "" if result.hide_checkout else checkout
    return f"Current runner version: '2.330.0'\n{shown}{step}".encode()


def _checkout(sha: str, message: str) -> str:
    return (
        "##[group]Run actions/checkout@v4\n##[endgroup]\n"
        f"##[group]Checking out the ref\nHEAD is now at {sha[:7]} {message}\n##[endgroup]\n"
        f"[command]/usr/bin/git log -1 --format=%H\n{sha}\n"
    )


def _closing(result: Result) -> bytes:
    if not result.steps_finished:
        return b""
    error = f"##[error]{result.error}\n" if result.error else ""
    return f"{error}Post job cleanup.\nCleaning up orphan processes\n".encode()


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    last = b"\n"
    for last in filter(None, chunks):
        yield last
    if not last.endswith(b"\n"):
        yield b"\n"


def _stamped(chunks: Iterable[bytes], stamp: bytes) -> Iterator[bytes]:
    at_line_start, in_block = True, BLOCK_BYTES
    for chunk in filter(None, chunks):
        lead = stamp if at_line_start else b""
        if at_line_start and in_block >= BLOCK_BYTES:
            lead, in_block = BOM_UTF8 + lead, 0
        stamped = lead + chunk[:-1].replace(b"\n", b"\n" + stamp) + chunk[-1:]
        at_line_start = chunk.endswith(b"\n")
        in_block += len(stamped)
        yield stamped
