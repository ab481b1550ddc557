"""What a process and its children use, from Linux's /proc."""

import os
import re
from contextlib import suppress
from pathlib import Path


def megabytes(pid, *, children=True):
    """Proportional set size: a page that processes share is divided among them."""
    total = 0
    for each in _family(pid) if children else [pid]:
        with suppress(OSError, TypeError):  # it has just ended
            rollup = Path(f"/proc/{each}/smaps_rollup").read_text()
            total += int(re.search(r"^Pss:\s+(\d+)", rollup, re.MULTILINE)[1])
    return total / 1024


def resident_megabytes(pid):
    """Resident set sizes, summed: shared libraries count once for each process."""
    pages = 0
    for each in _family(pid):
        with suppress(OSError):
            pages += int(Path(f"/proc/{each}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def cpu_seconds(pid):
    """Children that have ended are included."""
    ticks = 0
    for each in _family(pid):
        with suppress(OSError):
            ticks += sum(map(int, _status(each)[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def _family(pid):
    found = [pid]
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(_status(path.name)[1]) == pid:
                found.append(int(path.name))
    return found


def _status(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
