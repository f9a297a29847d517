"""Deletes traces so that none of their text stays in the file, its log or the search index.

The work is done in short transactions, so that writers get their turns.
"""

import sqlite3
import time
from collections.abc import Iterator

from runtree.model import ids
from runtree.store.base import Progress
from runtree.store.deleting import REFUSING_DAYS
from runtree.store.sqlite import feedback
from runtree.store.sqlite.connections import Database, Db
from runtree.store.sqlite.packs import indexed_text, searched_in, unpacked
from runtree.store.sqlite.sql import LISTED, listed, next_change

CAN_ERASE_IN_PLACE = sqlite3.sqlite_version_info >= (3, 42)

_DAY_US = 86_400_000_000
_TURN_SECONDS = 0.25
_PAUSE_SECONDS = 0.03  # longer than a waiting writer sleeps
_PAGES_A_STEP = 500
# Erasing one pack's words in place costs about as much as rewriting this many packs' part of the index.
_IN_PLACE_COST = 200
_ROW_BYTES = 400  # roughly, of a run outside its pack

# Flags in `state.holds_erased_text`, so that work that was cut short is finished by the next deletion.
_IN_LOG, _IN_INDEX = 1, 2
_NOTE_ERASED = "UPDATE state SET holds_erased_text = holds_erased_text | ?"


class Eraser:
    def __init__(self, database: Database, progress: Progress | None) -> None:
        self._database = database
        self._progress = progress
        self.count = 0

    def erase(self, trace_ids: list[str]) -> None:
        with self._database.reading() as db:
            query = f"SELECT count(*) FROM traces t JOIN packs ON trace = t.key WHERE trace_id IN {LISTED}"
            [packs] = db.execute(query, [listed(trace_ids)]).fetchone()
            [all_packs] = db.execute("SELECT count(*) FROM packs").fetchone() if packs else [0]
        in_place = CAN_ERASE_IN_PLACE and packs * _IN_PLACE_COST < all_packs
        pending = trace_ids[::-1]
        while pending:
            with self._database.writing() as db:
                self.count += _erase_some(db, pending, in_place)
            if self._progress is not None:
                self._progress(self.count)
            time.sleep(_PAUSE_SECONDS * bool(pending))
        self._clean_up()

    def erase_feedback(self, feedback_id: str) -> None:
        with self._database.writing() as db:
            feedback.delete(db, feedback_id)
            db.execute(_NOTE_ERASED, [_IN_LOG])
        self._clean_up()

    def prune_before(self, before_us: int, keep_failed: bool) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM feedback WHERE trace IS NULL AND time_us < ?", (before_us,))
            unclaimed = "arrived_us < ? AND trace_id NOT IN (SELECT trace_id FROM traces)"
            db.execute(f"DELETE FROM texts WHERE {unclaimed}", (min(before_us, ids.now_us() - _DAY_US),))
        with self._database.reading() as db:
            query = f"SELECT trace_id FROM traces WHERE start_us < ? AND {_prunable(keep_failed)}"
            trace_ids = [trace_id for (trace_id,) in db.execute(query, (before_us,))]
        self.erase(trace_ids)

    def prune_to(self, most_bytes: int, keep_failed: bool) -> None:
        while True:
            with self._database.reading() as db:
                trace_ids = _oldest_beyond(db, most_bytes, keep_failed)
            self.erase(trace_ids)
            if not trace_ids:
                return

    def _clean_up(self) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM deleted WHERE time_us < ?", (ids.now_us() - REFUSING_DAYS * _DAY_US,))
            db.execute("DELETE FROM writers WHERE seen_us < ?", (ids.now_us() - _DAY_US,))
            [places] = db.execute("SELECT holds_erased_text FROM state").fetchone()
            [latest] = db.execute("SELECT max(change) FROM deleted").fetchone()
        if not places:
            return
        for step in [_merge_index] * bool(places & _IN_INDEX) + [_release_pages]:
            is_first = True
            while True:
                with self._database.writing() as db:
                    deadline = time.monotonic() + _TURN_SECONDS
                    while (has_more := step(db, is_first)) and time.monotonic() < deadline:
                        is_first = False
                if not has_more:
                    break
                is_first = False
                time.sleep(_PAUSE_SECONDS)
        self._database.empty_log()
        with self._database.writing() as db:
            db.execute(
                "UPDATE state SET holds_erased_text = 0 WHERE ? IS (SELECT max(change) FROM deleted)",
                [latest],
            )


def _erase_some(db: Db, pending: list[str], in_place: bool) -> int:
    """Takes trace ids off the end for one turn, and returns how many of them it found."""
    deadline, count = time.monotonic() + _TURN_SECONDS / 4, 0
    texts: list[tuple[int, str]] = []
    while pending and not (count and (in_place or time.monotonic() > deadline)):
        trace_id = pending.pop()
        row = db.execute("SELECT key, project FROM traces WHERE trace_id = ?", (trace_id,)).fetchone()
        if row is None:
            continue
        key, project = row
        texts += _indexed_texts(db, key)
        for table in ("runs", "packs", "shared", "labels", "sums_below", "feedback"):
            db.execute(f"DELETE FROM {table} WHERE trace = ?", (key,))
        db.execute("DELETE FROM feedback WHERE trace IS NULL AND named_trace_id = ?", (trace_id,))
        for table in ("texts", "traces"):
            db.execute(f"DELETE FROM {table} WHERE trace_id = ?", (trace_id,))
        db.execute(
            "INSERT INTO deleted VALUES (?, ?, ?, ?)", (next_change(db), trace_id, project, ids.now_us())
        )
        count += 1
    db.execute(_NOTE_ERASED, [_IN_LOG if in_place else _IN_INDEX])
    if CAN_ERASE_IN_PLACE:
        db.execute("INSERT INTO search (search, rank) VALUES ('secure-delete', ?)", (in_place,))
    db.executemany("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)", sorted(texts))
    return count


def _indexed_texts(db: Db, trace: int) -> Iterator[tuple[int, str]]:
    for key, data in db.execute("SELECT key, data FROM packs WHERE trace = ?", (trace,)):
        yield key, indexed_text(searched_in(unpacked(data)))


def _merge_index(db: Db, is_first: bool) -> bool:
    """A negative number starts to merge all segments into one, and a positive one goes on with that."""
    before = db.total_changes
    db.execute(
        "INSERT INTO search (search, rank) VALUES ('merge', ?)",
        [-_PAGES_A_STEP if is_first else _PAGES_A_STEP],
    )
    return db.total_changes - before > 1


def _release_pages(db: Db, is_first: bool) -> bool:
    [free] = db.execute("PRAGMA freelist_count").fetchone()
    for _ in range(min(free, _PAGES_A_STEP)):
        db.execute("PRAGMA incremental_vacuum(1)").close()
    return bool(0 < db.execute("PRAGMA freelist_count").fetchone()[0] < free)


def _prunable(keep_failed: bool) -> str:
    return "error_count = 0" if keep_failed else "1"


def _oldest_beyond(db: Db, most_bytes: int, keep_failed: bool) -> list[str]:
    """Estimates each trace's share of the file, and errs towards too few."""
    [used] = db.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()
    if used <= most_bytes:
        return []
    rows = db.execute(
        f"SELECT trace_id, {_prunable(keep_failed)}, run_count * {_ROW_BYTES} + "
        "(SELECT total(length(data)) FROM packs WHERE trace = t.key) "
        "FROM traces t ORDER BY start_us, trace_id"
    ).fetchall()
    excess = sum(weight for _, _, weight in rows) * (1 - most_bytes / used)
    trace_ids = []
    for trace_id, is_prunable, weight in rows:
        if is_prunable and excess > 0:
            trace_ids.append(trace_id)
            excess -= weight
    return trace_ids
