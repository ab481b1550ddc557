"""Reads the sources of `analyze`, and accounts for whatever could not be read."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bot.cli.progress import Progress
from bot.logs.secrets import redact
from bot.models.findings import Kind, Reading
from bot.reading.errors import ArchiveError, ReadError
from bot.reading.exit_status import as_green, read_failed
from bot.reading.files import Content, Skipped, Unread, contents
from bot.reading.perform import perform
from bot.reading.readings import joined, with_unread
from bot.reading.streams import STDIN
from bot.reading.wire import Request
from bot.render.analysis import Entry

if TYPE_CHECKING:
    from bot.config import Config


def is_url(source: str) -> bool:
    return source.lower().startswith(("https://", "http://"))


def read_sources(
    sources: list[str], config: "Config | None", status: int | None
) -> tuple[list[Entry], list[str]]:
    """Return an entry for each log, report and unread file, and the names of the skipped files."""
    request = Request(signatures=config.signatures if config else (), list_passed=False)
    entries: list[Entry] = []
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())
        files = _Files(request, progress, status, only_source=len(sources) == 1)
        if request.signatures:  # Custom signatures need a deadline, and so a child process.
            from bot.reading.blocking import blocking_reader

            files.perform = stack.enter_context(blocking_reader())
        for source in sources:
            if is_url(source):
                from bot.cli.analyze_url import read_url

                entries += read_url(source, config, progress)
            else:
                entries += files.read(source)
        if status and not any(entry.reading.causes for entry in entries):
            entries = files.with_a_cause(entries, status)
    return [_accounted_for(entry, status) for entry in entries], files.skipped


@dataclass
class _Files:
    request: Request
    progress: Progress
    status: int | None
    only_source: bool
    perform: Callable[[Request, Iterator[bytes]], Reading] = perform
    skipped: list[str] = field(default_factory=list)
    _logs: list[tuple[str, str]] = field(default_factory=list)
    """The source and the name of each log that was read."""

    def read(self, source: str) -> list[Entry]:
        entries = []
        for found in contents(source):
            if isinstance(found, Skipped):
                self.skipped.append(_shown(found.name))
            elif isinstance(found, Unread):
                entries.append(Entry(found.name, error=found.reason))
            else:
                # A failed command may have left several logs, and most of them may be green.
                entries.append(self._entry(found, blame=self.only_source and found.name == source))
                self._logs += [] if found.is_report else [(source, found.name)]
        if len(entries) > 1 and any(e.error or e.reading.read_in_part for e in entries):
            return list(map(_without_rerun, entries))
        return entries

    def with_a_cause(self, entries: list[Entry], status: int) -> list[Entry]:
        """Give a failed command its cause: from its one log if it has one, or else its status."""
        if (entry := self._only_log_as_failed()) and entry.reading.causes:
            return [entry if each.source == entry.source else each for each in entries]
        bare = read_failed((), status)
        if len(entries) > 1:
            return [*entries, Entry(f"exit status {status}", bare)]
        bare = replace(bare, environment=entries[0].reading.environment)
        return [replace(entries[0], reading=joined([entries[0].reading, bare]))]

    def _only_log_as_failed(self) -> Entry | None:
        if len(self._logs) != 1:
            return None
        [(source, name)] = self._logs
        if source != STDIN and (Path(source).is_file() or Path(source).is_dir()):
            for found in contents(source):
                if isinstance(found, Content) and found.name == name:
                    return self._entry(found, blame=True)
        return None

    def _entry(self, content: Content, *, blame: bool) -> Entry:
        request = replace(
            self.request,
            is_report=content.is_report,
            failed=False if self.status == 0 else None,
            exit_status=(self.status or 0) if blame else 0,
        )
        try:
            with self.progress.task(_shown(content.name)) as task:
                reading = self.perform(request, map(task.count, content.chunks))
        except ReadError as error:
            return Entry(content.name, error=str([*content.damage, error][0]))
        reading = as_green(reading) if self.status == 0 else reading
        if not content.damage:
            return Entry(content.name, reading)
        damage = content.damage[0]
        if isinstance(damage, ArchiveError) or not _shows_a_cause(reading, self.status):
            return Entry(content.name, reading, error=str(damage))
        return Entry(content.name, with_unread(reading, f"There may be more: {damage}."))


def _accounted_for(entry: Entry, status: int | None) -> Entry:
    """Make it an error that part of a log went unread, unless the rest shows a cause."""
    reading, error = entry.reading, entry.error
    if reading.read_in_part and not error and not _shows_a_cause(reading, status):
        error = " ".join(reading.notes).removesuffix(".")
    if error:
        reading, error = with_unread(reading), _shown(error)
    return replace(entry, source=_shown(entry.source), reading=reading, error=error)


def _without_rerun(entry: Entry) -> Entry:
    if not entry.reading.retry:
        return entry
    note = "A file beside this one was not read in full, and may show another cause."
    return replace(entry, reading=with_unread(entry.reading, note))


def _shows_a_cause(reading: Reading, status: int | None) -> bool:
    """Whether the log itself shows a cause. A failing status gives `unknown` to any log."""
    return any(not status or cause.kind is not Kind.UNKNOWN for cause in reading.causes)


def _shown(name: str) -> str:
    """Make a name fit to print, since a file's name can hold any bytes."""
    return redact(os.fsencode(name).decode(errors="replace"))
