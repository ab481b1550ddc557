"""Finds the files that make up each job's log in the zip that GitHub gives for a run.

A job has a whole log, `2_build.txt`, or a folder of steps, `build/1_Set up job.txt`, or both.
The zip may have been unpacked, and packed again.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from bot.reading.members import Member

NAME_KEY_LENGTH = 60
"""Only a name's start is compared: GitHub cuts file and folder names differently, near 90."""
STEP_OVERHEAD_BYTES = 8
"""A step's file has a byte order mark and a line end that the whole log may lack."""

# A negative number marks the runner's notes on a job. A long positive one is a date.
_NUMBERED = re.compile(r"(?P<number>\d{1,3}|-\d{1,10})_(?P<name>.+)\.txt")
_PUNCTUATION = re.compile(r"[\W_]+")


def by_job(members: Sequence[Member]) -> list[Member]:
    """Give one member for each job's log, and then every file that is no part of a job's log."""
    numbered: dict[str, list[Member]] = defaultdict(list)
    for member in sorted(filter(_parts, members), key=_order):
        numbered[posixpath.dirname(member.name)].append(member)
    runs = {"", *map(posixpath.dirname, numbered)}
    runs |= {folder for folder in numbered if posixpath.basename(folder).startswith("logs_")}
    steps = {folder: parts for folder, parts in numbered.items() if folder not in runs}
    whole = [log for run in sorted(runs) for log in _whole_logs(numbered.get(run, ()))]
    copies = _copies(whole, steps)
    jobs = [replace(log, label=_job(log)) for log in whole]
    jobs += [_joined(folder, parts) for folder, parts in steps.items() if folder not in copies]
    keys = {*map(_key, steps), *(_key(job.label) for job in jobs)}
    others = [each for each in members if not (_parts(each) or _is_runner_notes(each, keys))]
    # Safari unpacks the zip into a folder, which is in every name if it is zipped again.
    tops = {member.name.partition("/")[0] for member in members}
    top = f"{tops.pop()}/" if len(tops) == 1 else ""
    return [replace(job, label=job.label.removeprefix(top)) for job in jobs] + others


def _parts(member: Member) -> re.Match[str] | None:
    return _NUMBERED.fullmatch(posixpath.basename(member.name))


def _order(member: Member) -> tuple[bool, int]:
    number = int(posixpath.basename(member.name).partition("_")[0])
    return number < 0, number


def _job(log: Member) -> str:
    folder, name = posixpath.split(log.name)
    return posixpath.join(folder, name.partition("_")[2].removesuffix(".txt"))


def _whole_logs(files: Sequence[Member]) -> Iterator[Member]:
    """Leave out the runner's notes on each job that has a log."""
    jobs: set[str] = set()
    for file in files:
        if not (_order(file)[0] and _job(file) in jobs):
            jobs.add(_job(file))
            yield file


def _copies(whole: list[Member], steps: dict[str, list[Member]]) -> set[str]:
    """Find the folders of steps that only repeat a whole log. In doubt a folder is read too."""
    logs: dict[tuple[str, str], list[int]] = defaultdict(list)
    folders: dict[tuple[str, str], list[str]] = defaultdict(list)
    for log in whole:
        logs[_key(_job(log))].append(log.size)
    for folder in steps:
        folders[_key(folder)].append(folder)
    copies: set[str] = set()
    for key, alike in folders.items():
        size = sum(step.size - STEP_OVERHEAD_BYTES for folder in alike for step in steps[folder])
        if len(alike) <= len(logs[key]) and size <= sum(logs[key]):
            copies.update(alike)
    return copies


def _is_runner_notes(member: Member, jobs: set[tuple[str, str]]) -> bool:
    folder, name = posixpath.split(member.name)
    return name == "system.txt" and _key(folder) in jobs


def _joined(folder: str, parts: list[Member]) -> Member:
    size = sum(part.size for part in parts)
    return Member(parts[0].name, size, partial(_read_all, parts), label=folder)


def _read_all(parts: list[Member]) -> Iterator[bytes]:
    last = b"\n"
    for part in parts:
        if not last.endswith(b"\n"):
            yield b"\n"
        for last in part.read():
            yield last


def _key(job: str) -> tuple[str, str]:
    run, name = posixpath.split(job)
    return run, _PUNCTUATION.sub("", name)[:NAME_KEY_LENGTH]
