"""Feedback, which waits without a trace until its run arrives."""

from collections.abc import Sequence
from typing import Any

import msgspec

from runtree.model.entries import DEFAULT_PROJECT, FeedbackEntry
from runtree.model.ids import to_datetime
from runtree.model.parents import span_id_of
from runtree.store.checking import DELETED, FOREIGN
from runtree.store.facts import label
from runtree.store.filters import Filter
from runtree.store.paging import key_of, page_of
from runtree.store.results import Feedback, Page
from runtree.store.sharing import UNREADABLE
from runtree.store.sqlite.conditions import Conditions, of_feedback
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.sql import LISTED, listed, next_change
from runtree.wire.records import encode

_FROM = "FROM feedback f LEFT JOIN traces t ON t.key = f.trace"
_PROJECT = "ifnull(t.project, f.project)"
_SELECT = f"SELECT f.time_us, f.id, f.run_id, t.trace_id, f.key, f.score, f.entry {_FROM}"
_decode = msgspec.json.Decoder(FeedbackEntry).decode


def add(db: Db, entry: FeedbackEntry, *, is_confined: bool) -> str | None:
    """Returns the reason, if it is refused."""
    project, line = label(entry.project or DEFAULT_PROJECT), encode(entry)
    if db.execute("SELECT 1 FROM deleted WHERE trace_id = ?", (entry.trace_id,)).fetchall():
        return DELETED
    trace, trace_project = _trace_of(db, entry.run_id) or (None, project)
    query = f"SELECT f.time_us, f.entry, f.trace, {_PROJECT} {_FROM} WHERE f.id = ?"
    held = db.execute(query, (entry.id,)).fetchone()
    if is_confined and (trace_project != project or (held and held[3] != project)):
        return FOREIGN
    if held is None or (entry.time_us, line) > held[:2]:
        run = entry.run_id, span_id_of(entry.run_id), trace, entry.trace_id
        db.execute(
            "REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (entry.id, *run, project, is_confined, entry.key, entry.time_us, entry.score, line),
        )
        _note_changes(db, {trace, held and held[2]})
    return None


def delete(db: Db, feedback_id: str) -> None:
    rows = db.execute("DELETE FROM feedback WHERE id = ? RETURNING trace", (feedback_id,))
    _note_changes(db, {trace for (trace,) in rows})


def _note_changes(db: Db, traces: set[int | None]) -> None:
    for key in traces - {None}:
        db.execute("UPDATE traces SET change = ? WHERE key = ?", (next_change(db), key))


def attach_waiting(db: Db, span_ids: list[str]) -> None:
    query = (
        f"SELECT id, run_id, project, is_confined FROM feedback WHERE trace IS NULL AND span_id IN {LISTED}"
    )
    for feedback_id, run_id, project, is_confined in db.execute(query, [listed(span_ids)]).fetchall():
        found = _trace_of(db, run_id)
        if found and not (is_confined and found[1] != project):
            db.execute("UPDATE feedback SET trace = ? WHERE id = ?", (found[0], feedback_id))


def _trace_of(db: Db, run_id: str) -> Any:
    """The key and project of a run's trace. A run also answers to the id that is made from its span id."""
    return db.execute(
        "SELECT t.key, t.project FROM runs r CROSS JOIN traces t ON t.key = r.trace "
        "WHERE r.span_id = ?1 AND (r.id = ?2 OR substr(t.trace_id, 1, 18) = substr(?2, 1, 18)) "
        "ORDER BY r.id IS ?2 DESC LIMIT 1",
        (span_id_of(run_id), run_id),
    ).fetchone()


def page(db: Db, run_ids: Sequence[str], where: Filter, limit: int, cursor: str | None) -> Page[Feedback]:
    conditions = of_feedback(where)
    conditions.add_given(f"{_PROJECT} = ?", where.project and label(where.project))
    if run_ids:
        conditions.add(f"f.run_id IN {LISTED}", listed(run_ids))
    if where.trace_id:
        conditions.add(f"t.trace_id IN {LISTED}", listed(where.trace_id))
    if after := key_of(cursor, int, str):
        conditions.add("(f.time_us, f.id) < (?, ?)", *after)
    return page_of(((row[:2], _feedback(*row)) for row in _rows(db, conditions, limit + 1)), limit)


def find(db: Db, feedback_id: str, project: str | None) -> Feedback | None:
    conditions = Conditions().add("f.id = ?", feedback_id)
    conditions.add_given(f"{_PROJECT} = ?", project and label(project))
    return next((_feedback(*row) for row in _rows(db, conditions, 1)), None)


def of_trace(db: Db, trace: int) -> list[Feedback]:
    return [_feedback(*row) for row in _rows(db, Conditions().add("f.trace = ?", trace), -1)]


def _rows(db: Db, conditions: Conditions, limit: int) -> list[Any]:
    query = f"{_SELECT} WHERE {conditions} ORDER BY f.time_us DESC, f.id DESC LIMIT {limit}"
    return db.execute(query, conditions.values).fetchall()


def _feedback(
    time_us: int,
    feedback_id: str,
    run_id: str,
    trace_id: str | None,
    key: str,
    score: float | None,
    line: bytes,
) -> Feedback:
    feedback = Feedback(
        id=feedback_id, run_id=run_id, trace_id=trace_id, key=key, time=to_datetime(time_us), score=score
    )
    try:
        entry = _decode(line)
        feedback.value, feedback.comment, feedback.correction = entry.value, entry.comment, entry.correction
    except msgspec.DecodeError:
        feedback.comment = UNREADABLE
    return feedback
