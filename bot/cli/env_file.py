"""Changes some variables in a settings file, and leaves the rest of it as it is."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values, unset_key

_PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)


def read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""


def names_set(text: str) -> set[str]:
    """Return, in upper case, the names of the variables that have a value."""
    return {name.upper() for name, value in _variables(text).items() if value}


def lines(values: Mapping[str, str | None]) -> str:
    """Format each variable as one line that a shell, Compose and systemd read alike."""
    return "".join(
        f"{name}={_quoted(value)}\n" for name, value in values.items() if value is not None
    )


def update(path: Path, values: Mapping[str, str | None]) -> None:
    """Set the variables, or remove those that are None. A failure leaves the file as it was."""
    text = read(path)
    with tempfile.TemporaryDirectory(prefix=f"{path.name}.new-", dir=path.parent) as folder:
        copy = write_new(text, prefix="old-", folder=Path(folder))
        for name in _variables(text):
            if name.upper() in values:
                unset_key(copy, name)
        kept = read(copy).rstrip()
        # `set_key` would double the backslashes of a key's `\n`, which only dotenv undoes.
        new = (f"{kept}\n" if kept else "") + lines(values)
        staged = write_new(new, prefix="new-", folder=Path(folder))
        with suppress(FileNotFoundError, PermissionError):  # Under sudo, keep the file's owner.
            os.chown(staged, path.stat().st_uid, path.stat().st_gid)
        staged.replace(path)


def write_new(text: str, *, prefix: str, folder: Path | None = None) -> Path:
    """Write the text to a new file that only its owner can read, and return the file's path."""
    handle, name = tempfile.mkstemp(prefix=prefix, dir=folder)
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(handle)
    return Path(name)


def _variables(text: str) -> dict[str, str | None]:
    return dotenv_values(stream=StringIO(text), interpolate=False)


def _quoted(value: str) -> str:
    if _PLAIN.fullmatch(value):
        return value
    return "'" + "\\n".join(value.splitlines()).replace("'", "\\'") + "'"
