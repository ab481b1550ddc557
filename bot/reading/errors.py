"""The error that every failure to read becomes."""


class ReadError(Exception):
    """A log or report could not be read. The message says why, and may quote a file's name."""


class ArchiveError(ReadError):
    """An archive is damaged or past a limit, so what was read of it cannot be taken for all."""
