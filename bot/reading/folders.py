"""Lists the files under a folder, following no link and opening nothing but regular files."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bot.reading import members
from bot.reading.formats import TOOL_FOLDERS
from bot.reading.members import Member, too_many_entries, unreadable
from bot.reading.streams import chunks_at


def members_of(folder: str) -> list[Member]:
    root = Path(os.path.realpath(folder))
    found: list[Member] = []
    waiting, count = [root], 0
    while waiting:
        current = waiting.pop()
        try:
            with os.scandir(current) as entries:
                for entry in entries:
                    count += 1
                    if count > members.MAX_ENTRIES:
                        raise too_many_entries()
                    if not entry.is_dir(follow_symlinks=False):
                        found += _file(root, entry)
                    elif entry.name not in TOOL_FOLDERS:
                        waiting.append(Path(entry))
        except OSError as error:
            if current == root:
                raise
            name = current.relative_to(root).as_posix()
            found.append(unreadable(f"{name}/", error.strerror or str(error)))
    return sorted(found, key=lambda member: member.name)


def _file(root: Path, entry: os.DirEntry[str]) -> Iterator[Member]:
    name = Path(entry).relative_to(root).as_posix()
    if entry.is_symlink():
        # What a link within the folder leads to is read under its own name.
        target = Path(os.path.realpath(entry))
        if not target.is_relative_to(root):
            yield unreadable(name, "it is a link that leads out of the folder; name it to read it")
        elif not os.path.lexists(target):
            yield unreadable(name, "it is a link to a file that is missing")
    elif entry.is_file(follow_symlinks=False):
        yield Member(name, entry.stat().st_size, partial(chunks_at, entry.path), entry.path)
    else:
        yield unreadable(name, "it is not a regular file")
