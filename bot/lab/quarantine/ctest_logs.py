"""Reads the log that CTest leaves in its build folder, which has the output that it hid."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bot.logs.lines import blocks
from bot.reading.streams import chunks_of

_LAST_LOG = "Testing/Temporary/LastTest.log"
_RESULT = re.compile(rb"\[ +(RUN|OK) +\] (?:\x1b\[\d*m)?(\S+)")


def started_and_not_passed(folders: Iterable[str]) -> set[str]:
    """Name the GoogleTest tests that were skipped, or that ended their program."""
    names: dict[bytes, set[bytes]] = {b"RUN": set(), b"OK": set()}
    for folder in folders:
        # A script may have run CTest in a container, whose folders are not here.
        with suppress(OSError, ValueError), Path(folder, _LAST_LOG).open("rb") as file:
            for block in blocks(chunks_of(file)):
                for word, name in _RESULT.findall(block.data):
                    names[word].add(name)
    return {name.decode(errors="replace") for name in names[b"RUN"] - names[b"OK"]}
