"""The standard error that `runtree run` was started with, from any of the program's processes.

A child's own may be a pipe that its parent reads data from, so no tree goes there.
"""

import io
import os
import stat
import sys
import threading
from contextlib import suppress
from typing import NamedTuple, Self

from runtree.model.forks import after_fork

_LEFT_LINES = "lines"


class Destination(NamedTuple):
    identity: str
    path: str  # by which another process can open it, if there is one

    @classmethod
    def of_this_process(cls) -> Self:
        """A file has no such path: opened twice, it has two positions, and writes overwrite each other."""
        path = ""
        with suppress(OSError, AttributeError):  # it is closed, or this is Windows
            if os.isatty(2):
                path = os.ttyname(2)
            elif stat.S_ISFIFO(os.fstat(2).st_mode):
                path = f"/proc/{os.getpid()}/fd/2"
        return cls(_identity(2), path)


class SessionStderr(io.TextIOBase):
    """A child that cannot reach it leaves its lines in `folder`, and the main process passes them on."""

    def __init__(self, destination: Destination, folder: str, main_pid: int, *, passes_on: bool) -> None:
        self._own = sys.stderr  # the program may replace it, to capture what it prints itself
        self._destination = destination
        self._folder = folder
        self._main_pid = main_pid
        self._passes_on = passes_on
        self._passed_on_bytes = 0
        self._replace_lock()
        after_fork(self._replace_lock)

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return getattr(self._own, "encoding", None) or "utf-8"

    def fileno(self) -> int:
        return 2 if self._is_own() else super().fileno()

    def isatty(self) -> bool:
        return os.isatty(2) if self._is_own() else self._destination.path.startswith("/dev/")

    def write(self, text: str) -> int:
        if self._is_own():
            self.pass_on_left_lines()
            self._write_own(text)
        elif not self._write_by_path(text):
            self._leave(text)
        return len(text)

    def pass_on_left_lines(self) -> None:
        if os.getpid() != self._main_pid or not self._passes_on:
            return
        with self._lock, suppress(FileNotFoundError), open(self._left_lines, "rb") as file:
            file.seek(self._passed_on_bytes)
            while (line := file.readline()).endswith(b"\n"):
                self._passed_on_bytes += len(line)
                self._write_own(line.decode().encode(self.encoding, "replace").decode(self.encoding))

    @property
    def _left_lines(self) -> str:
        return os.path.join(self._folder, _LEFT_LINES)

    def _is_own(self) -> bool:
        return os.getpid() == self._main_pid or _identity(2) == self._destination.identity

    def _write_own(self, text: str) -> None:
        self._own.write(text)
        self._own.flush()

    def _write_by_path(self, text: str) -> bool:
        """Opened for each write: held open, a pipe would keep its reader waiting for this process."""
        identity, path = self._destination
        if path and _identity(path) == identity:
            with (
                suppress(OSError),
                open(os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK), "wb") as file,
            ):
                os.set_blocking(file.fileno(), True)  # only opening must not wait for a reader
                file.write(text.encode(self.encoding))
                return True
        return False

    def _leave(self, text: str) -> None:
        with suppress(ProcessLookupError):  # the session is over, and nobody would read them
            if os.name == "posix":
                os.kill(self._main_pid, 0)
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            with open(self._left_lines, "ab", buffering=0) as file:
                file.write(text.encode())

    def _replace_lock(self) -> None:
        self._lock = threading.RLock()


def _identity(file: int | str) -> str:
    try:
        status = os.stat(file)
    except OSError:
        return ""
    return f"{status.st_dev}:{status.st_ino}"
