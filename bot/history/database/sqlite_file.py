"""Notices when the SQLite file is deleted, replaced or damaged, which open connections do not.

They keep writing to a file that has no name any more, and keep reading pages from their caches.
"""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from weakref import WeakSet

import structlog

SMALL_BYTES = 8 << 20  # Every page of such a file is checked in some tens of milliseconds.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE '%WITHOUT ROWID%'"

_HELD: "WeakSet[SqliteFile]" = WeakSet()

log = structlog.get_logger()


class LostFileError(sqlite3.OperationalError):
    """What is written to the database now would be lost."""

    sqlite_errorcode = sqlite3.SQLITE_IOERR


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE


def require_in_place(path: str) -> None:
    """Raise `LostFileError` if this process holds a database at that path, and it has gone."""
    for file in list(_HELD):
        if file.path == Path(path).resolve():
            file.require_in_place()


class SqliteFile:
    def __init__(self, path: str) -> None:
        self.path = Path(path).resolve()
        self.damage: str | None = None
        """What was found to be damaged. Only a check of every page clears it."""
        self._lock_path = Path(f"{self.path}-lock")
        self._inodes: dict[Path, int | None] = {}
        self._holder: sqlite3.Connection | None = None
        self._closed = threading.Event()

    def hold(self) -> None:
        """Note which files are the database. A connection keeps SQLite from removing its log."""
        if self._holder is None:
            self._holder = self._connect()
            self._holder.execute(_TABLES).fetchall()
            self._inodes = {path: _inode(path) for path in (self.path, Path(f"{self.path}-wal"))}
            _HELD.add(self)

    def close(self) -> None:
        self._closed.set()
        if self._holder is not None:
            self._holder.close()
        self._holder, self._inodes = None, {}
        _HELD.discard(self)

    def require_in_place(self) -> None:
        for path, inode in self._inodes.items():
            if _inode(path) != inode:
                raise LostFileError(f"{path} has been deleted or replaced")

    def require_intact(self) -> None:
        """Raise `LostFileError` if the file is gone, or known to be damaged. This reads no page."""
        self.require_in_place()
        if self.damage:
            raise LostFileError(f"{self.path} is damaged: {self.damage}")

    def note_damage(self, damage: str) -> None:
        if self.damage is None:
            log.error("database damaged", reason=damage)
        self.damage = damage

    def check(self, *, whole: bool) -> None:
        """Look for damage: in every page if `whole` or if the file is small, else in a few."""
        self.require_in_place()
        whole = whole or self.path.stat().st_size <= SMALL_BYTES
        try:
            with closing(self._connect()) as connection:  # A new one has nothing in its cache.
                connection.set_progress_handler(self._closed.is_set, 100_000)
                found = _check_every_page(connection) if whole else _read_ends(connection)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            found = str(error)
        if found:
            self.note_damage(found)
        elif whole:
            self.damage = None

    @contextmanager
    def serving(self) -> Iterator[bool]:
        """Say whether this is the only server on the file. If so, record which file it has open."""
        with self._lock_path.open("a") as lock:
            if is_first := _try_lock(lock.fileno(), fcntl.LOCK_EX):
                lock.truncate(0)
                print(_inode(self.path), file=lock, flush=True)
            yield is_first

    @property
    def was_served(self) -> bool:
        return self._lock_path.exists()

    def replaced_under_a_server(self) -> bool:
        """Say whether a server is running on files that are no longer at the database's path."""
        if not os.access(self._lock_path, os.R_OK):
            return False
        with self._lock_path.open() as lock:
            same = lock.read().strip() in ("", str(_inode(self.path)))
            if same and Path(f"{self.path}-wal").exists():
                return False
            return not _try_lock(lock.fileno(), fcntl.LOCK_SH)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, check_same_thread=False)


def _check_every_page(connection: sqlite3.Connection) -> str | None:
    [(found,)] = connection.execute("PRAGMA quick_check(1)").fetchall()
    return None if found == "ok" else str(found).splitlines()[-1]


def _read_ends(connection: sqlite3.Connection) -> str | None:
    """Read each table's first and last rows, which raises if the pages above them are damaged."""
    tables = connection.execute(_TABLES).fetchall()
    for (table,) in tables:
        quoted = table.replace('"', '""')
        for order in ("ASC", "DESC"):
            connection.execute(f'SELECT rowid FROM "{quoted}" ORDER BY rowid {order} LIMIT 1')
    return None if tables else "it has no tables"


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
