"""Changing some variables in a settings file, and leaving the rest of it as it is."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream

_PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)


def read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""


def names_set(text: str) -> set[str]:
    return {each.key.upper() for each in parse_stream(StringIO(text)) if each.key and each.value}


def updated(text: str, values: Mapping[str, str | None]) -> str:
    """None removes a variable. Each is one line that a shell, Compose and systemd read alike."""
    kept = "".join(
        each.original.string
        for each in parse_stream(StringIO(text))
        if (each.key or "").upper() not in values
    ).rstrip()
    lines = [f"{name}={_quoted(value)}" for name, value in values.items() if value is not None]
    return "\n".join([kept, *lines] if kept else lines) + "\n"


def check_writable(path: Path) -> None:
    with tempfile.TemporaryFile(dir=path.parent):
        pass


def write_new(text: str, *, prefix: str, folder: Path | None = None) -> Path:
    """To a file of a new name, which only its owner can read."""
    handle, name = tempfile.mkstemp(prefix=prefix, dir=folder)
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(handle)
    return Path(name)


def replace(path: Path, text: str) -> None:
    """All or nothing."""
    staged = write_new(text, prefix=f"{path.name}.new-", folder=path.parent)
    try:
        with suppress(FileNotFoundError, PermissionError):  # under sudo, keep it the service's
            os.chown(staged, path.stat().st_uid, path.stat().st_gid)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _quoted(value: str) -> str:
    if _PLAIN.fullmatch(value):
        return value
    return "'" + "\\n".join(value.splitlines()).replace("'", "\\'") + "'"
