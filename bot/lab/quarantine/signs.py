"""Finds in a run's output what only `warpwatch run` needs, and the reader does not keep."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from bot.logs.lines import blocks

_SESSION = b" test session starts "
_PYTHON_CRASH = b"Fatal Python error"
_FAILED_MARK = re.compile(rb"(?m)^(?:\S.*\.py )?[.sxXR]*+(?!Extension modules|Fatal Python)[FE]")
_PYTEST_END = re.compile(rb"\[100%\]| short test summary info | in \d++\.\d++ ?s")
_SKIPS = re.compile(rb"[( ]skipped=(\d{1,9})[,)]")
_CTEST_FOLDER = re.compile(rb"Test project (/[^\r\n]{1,4096})")
_COVERAGE = re.compile(rb"[-_] coverage: platform ")
_TOO_LITTLE_COVERAGE = re.compile(rb"FAIL Required test coverage|Coverage failure: total of")


@dataclass
class Signs:
    python_crashed: bool = False
    has_failed_mark: bool = False
    """The last pytest session may have printed an `F` or an `E`."""
    pytest_ended: bool = False
    """pytest got as far as its last test or its summary."""
    skips: int = 0
    """How many tests unittest's totals give as skipped."""
    ctest_folders: set[str] = field(default_factory=set)
    measures_coverage: bool = False
    misses_coverage: bool = False


def signs_in(chunks: Iterable[bytes]) -> Signs:
    signs = Signs()
    for block in blocks(chunks):
        _, session, marks = block.data.rpartition(_SESSION)
        signs.python_crashed |= _PYTHON_CRASH in block.data
        if session or not signs.has_failed_mark:
            signs.has_failed_mark = bool(_FAILED_MARK.search(marks))
        signs.pytest_ended = signs.pytest_ended or bool(_PYTEST_END.search(block.data))
        signs.ctest_folders.update(map(os.fsdecode, _CTEST_FOLDER.findall(block.data)))
        if b"skipped=" in block.data:
            signs.skips += sum(map(int, _SKIPS.findall(block.data)))
        if b"overage" in block.data:
            signs.measures_coverage |= bool(_COVERAGE.search(block.data))
            signs.misses_coverage |= bool(_TOO_LITTLE_COVERAGE.search(block.data))
    return signs
