"""What would act rather than show, in any medium: control characters, and links off the web."""

import re

_LINE_BREAK = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# Control codes but for tab and newline, direction overrides, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WEB_URL = re.compile(r"https?://[^\s/]", re.IGNORECASE)


def printable(untrusted: str) -> str:
    """The text with one kind of line break, and a replacement character for each control code."""
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", untrusted))


def one_line(untrusted: str) -> str:
    return printable(untrusted).replace("\n", " ")


def is_on_the_web(url: str) -> bool:
    return _WEB_URL.match(url) is not None
