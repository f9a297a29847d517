"""Connections and transactions, for any thread, and for both sides of a fork."""

import atexit  # noqa: F401  `weakref.finalize` would import it later, perhaps on a delivery thread
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.sqlite import schema

BUSY_SECONDS = 30.0

_ATTEMPT_SECONDS = 0.05  # SQLite's own waits grow longer, which would starve whoever has waited longest
_SMALLEST_DATABASE_BYTES = 512
_MOST_IDLE = 4
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_SETTINGS = (
    "PRAGMA secure_delete = ON",  # always, since merging the search index also frees pages that hold text
    "PRAGMA synchronous = FULL",
    "PRAGMA cache_size = -16000",
    "PRAGMA wal_autocheckpoint = 4000",
    f"PRAGMA journal_size_limit = {64 << 20}",
)


class Db(sqlite3.Connection):
    file: tuple[int, int] | None = None  # the device and inode that it opened


class _Gate:
    """Lets a fork wait until no connection is in use, and closes them all before it.

    SQLite notes for the whole process which file locks it holds. A child that inherited that note would
    not take the locks, even with new connections, and its writes could be lost.
    """

    def __init__(self) -> None:
        self.databases: weakref.WeakSet[Database] = weakref.WeakSet()
        self.reset()

    def reset(self) -> None:
        self.changed = threading.Condition()
        self.users: list[int] = []
        self.forks = 0

    def before_fork(self) -> None:
        self.changed.acquire()
        self.forks += 1
        self.changed.wait_for(lambda: set(self.users) <= {threading.get_ident()})
        for database in self.databases:
            _close_all(database.idle, checkpoint=False)

    def after_fork(self) -> None:
        self.forks -= 1
        self.changed.notify_all()
        self.changed.release()


_gate = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_gate.before_fork, after_in_parent=_gate.after_fork, after_in_child=_gate.reset
    )


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        self.idle: list[Db] = []
        self._is_closed = False
        self._has_writer = False
        weakref.finalize(self, _close_all, self.idle)
        with _gate.changed:
            _gate.databases.add(self)
        with self.reading():
            pass

    def reading(self) -> AbstractContextManager[Db]:
        """All that is read inside is from one moment."""
        return self._using(lambda db: self._begin(db, "BEGIN"), "read")

    def writing(self) -> AbstractContextManager[Db]:
        return self._using(lambda db: self._begin(db, "BEGIN IMMEDIATE"), "write")

    def empty_log(self) -> None:
        """Move all from the write-ahead log into the file, and leave no old page in it."""
        with self._using(_truncate_log, "write"):
            pass

    def close(self) -> None:
        with _gate.changed:
            self._is_closed = True
            _close_all(self.idle)

    def _begin(self, db: Db, statement: str) -> None:
        db.execute(statement)
        schema.check_version(db.execute("PRAGMA user_version").fetchone()[0], self.path)

    @contextmanager
    def _using(self, begin: Callable[[Db], None], action: str) -> Iterator[Db]:
        deadline, has_begun = time.monotonic() + BUSY_SECONDS, False
        while True:
            try:
                with self._lent(action == "write", deadline) as db:
                    begin(db)
                    has_begun = True
                    yield db
                    db.commit()
                    return
            except (sqlite3.Error, OSError) as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code == sqlite3.SQLITE_NOTADB:
                    raise self._no_database() from None
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHMSIZE:
                    raise StoreError(f"cannot {action} {self.path}: its disk is full") from error
                if code not in _BUSY:
                    raise StoreError(f"cannot {action} {self.path}: {error}") from error
                if has_begun or time.monotonic() > deadline:
                    raise self._busy() from error
            time.sleep(0.001)

    @contextmanager
    def _lent(self, writes: bool, deadline: float) -> Iterator[Db]:
        with _gate.changed:
            while _gate.forks or (writes and self._has_writer):
                if not _gate.changed.wait(deadline - time.monotonic()):
                    raise self._busy()
            if self._is_closed:
                raise StoreError(f"the store at {self.path} is closed")
            if self.idle and {db.file for db in self.idle} != {self._file()}:
                _close_all(self.idle, checkpoint=False)  # what they wrote to a removed file would be lost
            self._has_writer |= writes
            _gate.users.append(user := threading.get_ident())
            db = self.idle.pop() if self.idle else None
        try:
            db = db or self._connect()
            yield db
        except BaseException:
            if db is not None and db.in_transaction:
                db.close()  # which rolls back, and ends any half-read statement
                db = None
            raise
        finally:
            with _gate.changed:
                if db is not None:
                    self.idle.append(db)
                    _close_all(self.idle, keep=0 if self._is_closed else _MOST_IDLE)
                self._has_writer &= not writes
                _gate.users.remove(user)
                _gate.changed.notify_all()

    def _connect(self) -> Db:
        self._make_file()
        db = sqlite3.connect(
            self.path, timeout=_ATTEMPT_SECONDS, isolation_level=None, check_same_thread=False, factory=Db
        )
        db.file = self._file()
        try:
            version = schema.version_of(db, self.path)
            for setting in _SETTINGS:
                db.execute(setting)
            if version == 0:
                os.chmod(self.path, 0o600)
                db.execute("PRAGMA auto_vacuum = INCREMENTAL")
                db.execute("PRAGMA journal_mode = WAL").fetchall()
            if version < len(schema.MIGRATIONS):
                db.execute("BEGIN IMMEDIATE")
                schema.migrate(db, self.path)
                db.commit()
        except BaseException:
            # A refused file's log is left as it is, but not an empty one that looking at the file made.
            log = f"{self.path}-wal"
            _close_all([db], checkpoint=os.path.isfile(log) and not os.path.getsize(log))
            raise
        return db

    def _file(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_dev, status.st_ino

    def _make_file(self) -> None:
        """Never opens a file that exists: closing it would drop every lock that the process has on it."""
        with _gate.changed, suppress(FileExistsError):
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        if os.path.isdir(self.path):
            raise StoreError(f"{self.path} is a folder; give a file's path, such as traces.db inside it")
        if 0 < os.path.getsize(self.path) < _SMALLEST_DATABASE_BYTES:
            raise self._no_database()

    def _no_database(self) -> StoreError:
        return StoreError(f"{self.path} is not a database; give another path")

    def _busy(self) -> StoreBusyError:
        return StoreBusyError(f"{self.path} is busy with another program's work; try again")


def _truncate_log(db: Db) -> None:
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        error = sqlite3.OperationalError("the log is in use")
        error.sqlite_errorcode = sqlite3.SQLITE_BUSY
        raise error


def _close_all(connections: list[Db], *, checkpoint: bool = True, keep: int = 0) -> None:
    while len(connections) > keep:
        db = connections.pop()
        db.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, not checkpoint)
        db.close()
