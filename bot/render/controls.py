"""Characters that would steer a terminal or reorder a line, rather than show in it."""

import re

_LINE_BREAK = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# Control codes but for tab and newline, direction overrides, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(untrusted: str) -> str:
    """The text with one kind of line break, and a replacement character for each control code."""
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", untrusted))


def one_line(untrusted: str) -> str:
    return printable(untrusted).replace("\n", " ")
