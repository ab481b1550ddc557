"""Finds the files that make up each job's log in the zip that GitHub gives for a run.

A job has a whole log, `2_build.txt`, or a folder of steps, `build/1_Set up job.txt`, or both.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from zipfile import ZipInfo

NAME_KEY_LENGTH = 60
"""Only a name's start is compared: GitHub cuts file and folder names differently, near 90."""

_NUMBERED = re.compile(r"(?:(?P<folder>[^/]+)/)?(?P<number>-?\d{1,10})_(?P<name>[^/]+)\.txt")
_PUNCTUATION = re.compile(r"[\W_]+")


def job_logs(entries: Sequence[ZipInfo]) -> list[tuple[str, list[ZipInfo]]]:
    """List each job's name and its log's parts, in order. Any other kind of zip gives no jobs."""
    top = _wrapping_folder(entries)
    numbered = [
        (found, entry)
        for entry in entries
        if (found := _NUMBERED.fullmatch(entry.filename.removeprefix(top)))
    ]
    # A negative number marks the runner's notes on a job. They are used only if it has no log.
    numbered.sort(key=lambda each: (each[0]["number"].startswith("-"), int(each[0]["number"])))
    whole: list[tuple[str, list[ZipInfo]]] = []
    names: set[str] = set()
    steps: dict[str, list[ZipInfo]] = defaultdict(list)
    for found, entry in numbered:
        if found["folder"]:
            steps[found["folder"]].append(entry)
        elif not (found["number"].startswith("-") and found["name"] in names):
            whole.append((found["name"], [entry]))
            names.add(found["name"])
    covered = set(map(_key, names))
    return whole + [(name, parts) for name, parts in steps.items() if _key(name) not in covered]


def _wrapping_folder(entries: Sequence[ZipInfo]) -> str:
    """Find the extra top folder that a zip gains when Safari unpacks it and it is zipped again."""
    tops = {entry.filename.partition("/")[0] for entry in entries}
    deep = any(entry.filename.count("/") > 1 for entry in entries)
    top = tops.pop() if len(tops) == 1 else ""
    return f"{top}/" if top and (deep or top.startswith("logs_")) else ""


def _key(job: str) -> str:
    return _PUNCTUATION.sub("", job)[:NAME_KEY_LENGTH]
