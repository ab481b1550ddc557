"""Reads one log or report in this process."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from bot.logs.reader import read_log
from bot.models.findings import Reading
from bot.reading.errors import ReadError
from bot.reading.streams import as_utf8
from bot.reading.wire import Request


def perform(request: Request, chunks: Iterable[bytes]) -> Reading:
    """Read a log or report. Any failure is a `ReadError`, so one bad input never stops the rest."""
    try:
        if request.is_report:
            from bot.reading.reports import read_report  # Most runs need no XML parser.

            return read_report(chunks, signatures=request.signatures)
        return read_log(
            as_utf8(chunks),
            signatures=request.signatures,
            failed=request.failed,
            trailer=request.trailer,
        )
    except ReadError:
        raise
    except MemoryError:
        raise ReadError("reading it takes more memory than is allowed") from None
    except Exception as error:
        # The exception's message is left out, because it may quote a secret from the log.
        where = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(where.filename).name}:{where.lineno}"
        raise ReadError(f"the reader failed with {type(error).__name__} at {place}") from error
