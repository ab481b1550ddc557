"""Reads the settings file, and refuses one whose meaning is in doubt."""

import os
import re
from collections.abc import Collection, Mapping
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_ASSIGNMENT = re.compile(r"^\s*(?:export\s+)?(\w+)\s*=", re.MULTILINE)
_QUOTES = ("'", '"')
_CURLY_QUOTES = ("\u2018", "\u2019", "\u201c", "\u201d", "\u201e")
_HAS_LINE_BREAKS = "github_private_key"


class SettingsFileError(ValueError):
    """The file cannot be used. The message names the line, but never a value."""


def read(path: Path, names: Collection[str]) -> dict[str, str]:
    """Return what the file gives for these lower-case names. Raise `OSError` if it is unreadable.

    dotenv's own loader skips a line that it cannot parse, which leaves that variable's default.
    """
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SettingsFileError(f"WARPWATCH_ENV_FILE: {path} is not text: save it as UTF-8")
    values: dict[str, str] = {}
    for binding in parse_stream(StringIO(text)):
        try:
            _check_form(binding, names)
            if binding.key and binding.value is not None:
                is_ours = binding.key.lower() in names
                values[binding.key] = _value(binding, {**values, **os.environ}, strict=is_ours)
        except ValueError as error:
            raise SettingsFileError(f"{path}, line {_line(binding)}: {error}") from None
    return {name.lower(): value for name, value in values.items() if name.lower() in names}


def _check_form(binding: Binding, names: Collection[str]) -> None:
    written, name = _written(binding), (binding.key or "").lower()
    if binding.error and written.startswith(_QUOTES):
        raise ValueError("a quote is not closed, or there is more text after it")
    if binding.error or (binding.key and not _NAME.fullmatch(binding.key)):
        raise ValueError("expected NAME=value, with quotes around a value of several lines")
    # An unclosed quote is closed by the next one in the file, and swallows the lines between.
    later_lines = written.partition("\n")[2]
    swallowed = any(each.lower() in names for each in _ASSIGNMENT.findall(later_lines))
    if swallowed or (later_lines and name in names and name != _HAS_LINE_BREAKS):
        raise ValueError("a quote is not closed on its line")
    if name not in names or written.startswith(_QUOTES):
        return
    value = binding.value or ""
    if value.startswith(_CURLY_QUOTES):
        raise ValueError(f"{name.upper()} has curly quotes: use straight ones")
    if value.endswith(_QUOTES) and value.count(value[-1]) % 2:
        raise ValueError(f"{name.upper()} ends with a quote that was never opened")


def _value(binding: Binding, known: Mapping[str, str], *, strict: bool) -> str:
    """Expand `${NAME}`, except between single quotes. Any other `$` stands for itself."""
    value = binding.value or ""
    if _written(binding).startswith("'"):
        return value
    parts = list(parse_variables(value))
    needed = {part.name for part in parts if isinstance(part, Variable) and part.default is None}
    if strict and not needed <= known.keys():
        raise ValueError(
            f"{str(binding.key).upper()} uses a ${{...}} that is not set."
            " If that is part of the value, put the value in single quotes"
        )
    return "".join(part.resolve(known) for part in parts)


def _written(binding: Binding) -> str:
    """Return the value as the file has it, with its quotes."""
    return binding.original.string.partition("=")[2].strip()


def _line(binding: Binding) -> int:
    """Return the number of a binding's first line. The parser counts from the blank ones above."""
    text = binding.original.string
    return binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
