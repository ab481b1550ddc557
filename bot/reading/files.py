"""Finds the logs and reports in a file, a folder or an archive, by their content."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.reading import folders, formats
from bot.reading.compression import compression_of, decompressed
from bot.reading.errors import ArchiveError, ReadError
from bot.reading.formats import Format, Refusal
from bot.reading.members import Member, UnpackBudget
from bot.reading.run_zip import by_job
from bot.reading.streams import STDIN, batched, chunks_at, open_source, peek, until_damage

MAX_LAYERS = 8
"""Each archive and each compression is a layer, so a `.tar.gz` in an artifact's zip makes three."""


@dataclass(frozen=True)
class Content:
    """One log or report. Read it before asking for the next."""

    name: str
    chunks: Iterator[bytes]
    is_report: bool = False
    damage: list[ReadError] = field(default_factory=list)
    """Once `chunks` is exhausted, this says why it ended early, if it did."""


@dataclass(frozen=True)
class Unread:
    """A file that may hold a failure, but cannot be read."""

    name: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """A file in a folder or archive that is no log or report, such as a library or a picture."""

    name: str


Found = Content | Unread | Skipped


@dataclass(frozen=True, kw_only=True)
class _Place:
    """Where a file was found, which decides the limits on it."""

    is_member: bool = False
    layers: int = 0
    budget: UnpackBudget | None = None
    """What is left to the outermost archive around the file."""
    reports_only: bool = False


def contents(source: str) -> Iterator[Found]:
    """Account for every file in a source. There is always a `Content` or an `Unread`."""
    skipped_all = True
    for found in _source(source):
        skipped_all = skipped_all and isinstance(found, Skipped)
        yield found
    if skipped_all:
        yield Unread(source, "it holds no log and no test report")


def reports_in(chunks: Iterator[bytes], *, max_bytes: int) -> Iterator[Found]:
    """Find the reports in an artifact. Each is named for its place in it, such as `:a.xml`."""
    place = _Place(budget=UnpackBudget(max_bytes), reports_only=True)
    return _file(Member("", 0, lambda: chunks), "", place)


def _source(source: str) -> Iterator[Found]:
    try:
        is_stream = source == STDIN or not Path(source).is_file()
        if source and source != STDIN and Path(source).is_dir():
            inside = _Place(is_member=True)
            yield from _members(folders.members_of(source), f"{source.rstrip('/')}/", inside)
        else:
            file = Member(source, 0, lambda: chunks_at(source), None if is_stream else source)
            yield from _file(file, source, _Place())
    except ReadError as error:
        yield Unread(source, str(error))
    except OSError as error:
        yield Unread(source, error.strerror or str(error))


def _members(members: Sequence[Member], prefix: str, place: _Place) -> Iterator[Found]:
    wanted = []
    for member in members:
        if formats.is_named_as_other(member.name) or (
            place.reports_only and not formats.may_hold_reports(member.name)
        ):
            yield Skipped(prefix + member.name)
        else:
            wanted.append(member)
    wanted = by_job(wanted)
    if place.budget:  # The libraries hold each member to the size that it declares.
        place.budget.spend(size=sum(member.size for member in wanted), entries=len(members))
    for member in wanted:
        label = member.name if member.path else member.label or member.name
        yield from _file(member, prefix + label, place)


def _file(file: Member, name: str, place: _Place) -> Iterator[Found]:
    damage: list[ReadError] = []
    head, chunks = peek(batched(until_damage(file.read(), damage)))
    path = file.path
    while (compression := compression_of(head)) and place.layers < MAX_LAYERS:
        unpacked = decompressed(compression, chunks)
        if place.budget or place.layers:
            place = replace(place, budget=place.budget or UnpackBudget())
        unpacked = place.budget.charged(unpacked) if place.budget else unpacked
        head, chunks = peek(batched(until_damage(unpacked, damage)))
        path, place = None, replace(place, layers=place.layers + 1)
    kind = formats.format_of(file.name, head)
    if place.layers >= MAX_LAYERS and (compression or kind in (Format.ZIP, Format.TAR)):
        yield Unread(name, f"it is packed more than {MAX_LAYERS} layers deep")
    elif damage and (isinstance(kind, Refusal) or not head):
        yield Unread(name, str(damage[0]))
    elif isinstance(kind, Refusal):
        skip = place.is_member and not kind.may_hold_results
        yield Skipped(name) if skip else Unread(name, kind.reason)
    elif kind in (Format.ZIP, Format.TAR):
        yield from _archive(kind.name.lower(), name, path or chunks, place, damage)
        if damage:
            yield Unread(name, str(damage[0]))
    else:
        if kind is Format.LOG and formats.is_misnamed_log(file.name):
            damage.append(ReadError("it is not what its name says, and was read as a log"))
        yield Content(name, chunks, kind is Format.REPORT, damage)


def _archive(
    kind: str, name: str, source: str | Iterator[bytes], place: _Place, damage: list[ReadError]
) -> Iterator[Found]:
    from bot.reading import archives  # Most runs need no library for archives.

    budget = place.budget or UnpackBudget()
    inside = replace(place, is_member=True, layers=place.layers + 1, budget=budget)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(
                open_source(source)
                if isinstance(source, str)
                else archives.spooled(kind, source, damage)
            )
            yield from _members(archives.members_of(kind, file, damage), f"{name}:", inside)
    except ArchiveError as error:
        damage.append(error)
    except OSError as error:
        damage.append(ArchiveError(error.strerror or str(error)))
