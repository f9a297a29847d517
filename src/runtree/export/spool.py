"""Undelivered items on disk, shared by all of a user's processes.

A file holds one batch: `runtree spool 1`, a newline, then a zstd frame of MessagePack. Its name
says all that is needed to choose it. It is written under another name and then renamed, and a
process claims it by renaming it again. It also locks the file, which shows others that it is alive.
"""

import hashlib
import os
import re
import sys
import time
from collections import deque
from compression import zstd
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import platformdirs

from runtree.export.counters import Counters
from runtree.model import variables
from runtree.model.limits import MIB

MOST_BYTES = 512 * MIB
CLAIM_SECONDS = 120  # after this long with no sign of life, the process that claimed a file is stuck

_HEADER = b"runtree spool 1\n"
_NAME = re.compile(r"(\d{20})-([0-9a-f]{32})-(\d+)-(\d+)-[0-9a-f]+\.v1(?=(?:\.\w+)?\Z)")
_UNUSABLE = (".partial", ".corrupt")
_BLOCK_BYTES = 4096
_RECOUNT_BYTES = 4 * MIB  # how far one process may go by its own last count of the folder
_ZSTD: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class Item(msgspec.Struct, array_like=True, gc=False):
    data: bytes
    runs: int  # 0 for a run's start, so that each run counts once
    stamp: int = 0  # when it was queued, in nanoseconds
    is_start: bool = False  # then it alone has the run's inputs
    strikes: int = 0  # how often a receiver that took other runs has failed on it


class Entry(NamedTuple):
    name: str
    stamp: int
    destination: str
    runs: int
    size: int
    suffix: str  # of a file that is claimed, half written or corrupt


def runs_in(items: list[Item]) -> int:
    return sum([item.runs for item in items])


def drop(items: list[Item], counters: Counters, reason: str, detail: str = "") -> None:
    counters.drop(runs_in(items), reason, detail)
    counters.drop(sum([item.is_start for item in items]), reason, detail, what="run start")


_decode = msgspec.msgpack.Decoder(list[Item]).decode


def folder_from_environment() -> Path:
    chosen = variables.text("RUNTREE_SPOOL")
    return Path(
        os.path.expanduser(chosen) or platformdirs.user_state_path("runtree", False) / "spool"
    ).absolute()


class Spool:
    """One destination's share of the folder. Its caller keeps two threads from using it at once."""

    def __init__(self, folder: Path, identity: tuple[str, ...], counters: Counters) -> None:
        self.folder = folder
        self._destination = hashlib.sha256(msgspec.msgpack.encode(identity)).hexdigest()[:32]
        self._counters = counters
        self._suffix = f".{os.getpid()}_{os.urandom(4).hex()}"
        self._listed: deque[Entry] = deque()
        self._locked: dict[str, int] = {}
        self._room = 0

    def write(self, items: list[Item]) -> str:
        """Returns the file's name, or raises `OSError`."""
        content = _HEADER + zstd.compress(msgspec.msgpack.encode(items), options=_ZSTD)
        runs = runs_in(items)
        name = f"{items[0].stamp:020}-{self._destination}-{runs}-{len(content)}-{os.urandom(6).hex()}.v1"
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self._make_room(len(content) + _BLOCK_BYTES)
        partial = self.folder / f"{name}.partial"
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
            partial.rename(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)
        return name

    def waiting(self) -> list[Entry]:
        """This destination's files, oldest first, with those that some process is sending now."""
        return [
            entry
            for entry in self._entries()
            if entry.destination == self._destination and entry.suffix not in _UNUSABLE
        ]

    def is_held_by_another(self, entry: Entry) -> bool:
        with suppress(OSError):
            return entry.suffix not in ("", self._suffix) and _is_held(
                self.folder / (entry.name + entry.suffix)
            )
        return False

    def claim_next(self, *, skip: set[str | None]) -> tuple[str, list[Item]] | None:
        """Each file has its turn before the folder is listed again, so none can hold up the rest."""
        for may_list in (False, True):
            if may_list:
                self._listed.extend(self.waiting())
            while self._listed:
                entry = self._listed.popleft()
                with suppress(OSError):  # another process was quicker
                    if entry.name not in skip and (items := self._claim(entry)):
                        return entry.name, items
                if entry.name not in skip:
                    self._unlock(entry.name)
        return None

    def renew(self, name: str) -> None:
        with suppress(OSError):
            os.utime(self.folder / (name + self._suffix))

    def release(self, name: str) -> None:
        self._unlock(name)
        with suppress(OSError):
            (self.folder / (name + self._suffix)).rename(self.folder / name)

    def remove(self, name: str) -> None:
        for suffix in (self._suffix, ""):
            with suppress(OSError):
                (self.folder / (name + suffix)).unlink()
        self._unlock(name)

    def _claim(self, entry: Entry) -> list[Item] | None:
        path, claimed = self.folder / (entry.name + entry.suffix), self.folder / (entry.name + self._suffix)
        if entry.suffix and _is_held(path):
            return None
        content = path.read_bytes()  # first, as closing any handle on it gives up the lock
        self._lock(entry.name, path, must=not entry.suffix or _is_fresh(path))
        os.utime(path)
        path.rename(claimed)
        with suppress(zstd.ZstdError, msgspec.MsgspecError):
            if content.startswith(_HEADER):
                return _decode(zstd.decompress(content[len(_HEADER) :]))
        aside = claimed.rename(self.folder / f"{entry.name}.corrupt")
        self._counters.drop(entry.runs, "a spool file is corrupt", f", and was set aside as {aside}")
        return None

    def _lock(self, name: str, path: Path, *, must: bool) -> None:
        if sys.platform != "win32":  # where an open file cannot be renamed
            self._locked[name] = file = os.open(path, os.O_WRONLY)
            try:
                os.lockf(file, os.F_TLOCK, 0)
            except OSError as error:  # any other error is of a file system that has no locks
                if must and isinstance(error, BlockingIOError | PermissionError):
                    raise

    def _unlock(self, name: str) -> None:
        if name in self._locked:
            os.close(self._locked.pop(name))

    def _entries(self) -> list[Entry]:
        try:
            names = sorted(os.listdir(self.folder))
        except OSError:
            return []
        return [
            Entry(match[0], int(match[1]), match[2], int(match[3]), int(match[4]), name[match.end() :])
            for name in names
            if (match := _NAME.match(name))
        ]

    def _make_room(self, size: int) -> None:
        """The oldest files go, whatever their destination: a key that was replaced leaves some behind."""
        if self._room < size:
            entries = self._entries()
            free, lost = MOST_BYTES - sum(entry.size + _BLOCK_BYTES for entry in entries), 0
            wanted = size if free >= size else size + MOST_BYTES // 128
            for entry in entries:
                if free >= wanted:
                    break
                with suppress(FileNotFoundError):
                    (self.folder / (entry.name + entry.suffix)).unlink()
                    lost += 0 if entry.suffix in _UNUSABLE else entry.runs
                free += entry.size + _BLOCK_BYTES
            self._counters.drop(lost, f"the spool in {self.folder} is full, so its oldest runs were removed")
            self._room = min(free, _RECOUNT_BYTES)
        self._room -= size


def _is_held(claimed: Path) -> bool:
    """The system lets go of a killed process's lock at once, and no forked child inherits it."""
    if sys.platform != "win32":
        with claimed.open("r+b") as file, suppress(OSError):
            os.lockf(file.fileno(), os.F_TEST, 0)
            return False
    return _is_fresh(claimed)


def _is_fresh(claimed: Path) -> bool:
    return time.time() - claimed.stat().st_mtime < CLAIM_SECONDS
