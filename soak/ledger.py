"""The application's own record of its runs. It shares no code with runtree."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

NAMES = ("agent", "step", "model", "retrieve", "calculate", "flaky")
STATUSES = ("running", "ok", "error", "cancelled")

_RECORD = struct.Struct("IBBBx")


class Key(NamedTuple):
    """Names one run by what the application gave it, so a copy under a new id is still a duplicate."""

    request: int
    step: int
    name: str


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / f"{os.getpid()}.ledger", os.O_CREAT | os.O_APPEND | os.O_WRONLY)

    @contextmanager
    def noting(self, request: int, step: int, name: str) -> Iterator[None]:
        def note(status: str) -> None:
            os.write(self._file, _RECORD.pack(request, step, NAMES.index(name), STATUSES.index(status)))

        note("running")
        try:
            yield
        except BaseException as error:
            note("error" if isinstance(error, Exception) else "cancelled")
            raise
        note("ok")


def runs_so_far(folder: Path) -> int:
    """About: an open run counts as a half."""
    return sum(path.stat().st_size for path in folder.glob("*.ledger")) // (2 * _RECORD.size)


def notes(folder: Path) -> Iterator[tuple[int, Key, str]]:
    """Each start and end, with the worker that noted it."""
    for path in folder.glob("*.ledger"):
        worker = int(path.stem)
        for request, step, name, status in _RECORD.iter_unpack(path.read_bytes()):
            yield worker, Key(request, step, NAMES[name]), STATUSES[status]
