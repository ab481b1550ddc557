"""How reading can fail."""


class ReadError(Exception):
    """A log or report could not be read. The message says why, and may quote a file's name."""
