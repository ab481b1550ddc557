"""Guards any medium against control characters, and against links that are not to the web."""

import re

_LINE_BREAK = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# This matches control codes except tab and newline, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WEB_URL = re.compile(r"https?://[^\s/]", re.IGNORECASE)


def printable(untrusted: str) -> str:
    """Normalise the line breaks, and put a replacement character in place of each control code."""
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", untrusted))


def one_line(untrusted: str) -> str:
    return printable(untrusted).replace("\n", " ")


def for_a_job_log(message: str) -> str:
    """Escape a message, since a name in it can hold a command that an Actions runner obeys."""
    return one_line(message).replace("##[", "## [")


def is_on_the_web(url: str) -> bool:
    return _WEB_URL.match(url) is not None
