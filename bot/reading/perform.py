"""Reads one log or report in this process."""

import traceback
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from bot.logs.reader import read_log
from bot.models.findings import Reading
from bot.reading.errors import ReadError
from bot.reading.exit_status import read_failed
from bot.reading.gh_log import is_gh_log, read_jobs
from bot.reading.streams import as_utf8, batched, peek
from bot.reading.wire import Request


def perform(request: Request, chunks: Iterable[bytes]) -> Reading:
    """Read a log or report. Any failure is a `ReadError`, so one bad input never stops the rest."""
    try:
        if request.is_report:
            from bot.reading.reports import read_report  # Most runs need no XML parser.

            return read_report(
                chunks,
                signatures=request.signatures,
                failed=request.failed,
                list_passed=request.list_passed,
            )
        return _read_log(request, as_utf8(chunks))
    except ReadError:
        raise
    except MemoryError:
        raise ReadError("reading it takes more memory than is allowed") from None
    except Exception as error:
        # The exception's message is left out, because it may quote a secret from the log.
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(where.filename).name}:{where.lineno}"
        raise ReadError(f"the reader failed with {type(error).__name__} at {place}") from error


def _read_log(request: Request, chunks: Iterator[bytes]) -> Reading:
    read = partial(
        read_log,
        signatures=request.signatures,
        failed=request.failed,
        list_passed=request.list_passed,
    )
    head, chunks = peek(batched(chunks))
    if not request.failed and not request.trailer and is_gh_log(head):
        return read_jobs(chunks, read)
    if request.exit_status:
        return read_failed(chunks, request.exit_status, read)
    return read(chunks, trailer=request.trailer)
