"""The store's interface, on one SQLite file."""

from runtree.model.invocation import TracingModules

__lazy_modules__ = TracingModules()

from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime
from typing import Literal

import msgspec

from runtree.model.entries import Entry, RunEntry
from runtree.model.ids import from_datetime
from runtree.store.base import Progress
from runtree.store.batches import Batch
from runtree.store.deleting import check_deleting, check_most_bytes
from runtree.store.engine import MOST_DECLARED, Engine
from runtree.store.filters import EVERYTHING, Filter
from runtree.store.grouping import grouping
from runtree.store.paging import SortKey, checked_limit, key_of, page_of
from runtree.store.prefixes import prefix_of, whole_id
from runtree.store.results import (
    Changes,
    Feedback,
    Group,
    Located,
    Page,
    Project,
    Refusal,
    RunRow,
    Thread,
    Token,
    Trace,
    Tree,
)
from runtree.store.sqlite import feedback, reading, summing, writing
from runtree.store.sqlite.connections import Database, Db
from runtree.store.sqlite.erasing import Eraser
from runtree.store.sqlite.selecting import Selection
from runtree.store.sqlite.sql import LISTED, listed


class SQLiteStore(Engine):
    def __init__(self, path: str) -> None:
        self._database = Database(path)

    def __repr__(self) -> str:
        return f"<the store at {self._database.path}>"

    def write(self, entries: Sequence[Entry], *, project: str | None = None) -> list[Refusal]:
        batch = Batch(entries, project)
        with self._database.writing() as db:
            return writing.write(db, batch)

    def traces(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Trace]:
        return self._page(reading.traces, where, limit, key_of(cursor, int, str), of_runs=False)

    def runs(self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None) -> Page[RunRow]:
        return self._page(reading.runs, where, limit, key_of(cursor, int, str, str), of_runs=True)

    def _page[T: (Trace, RunRow)](
        self,
        read: Callable[[Db, list[int]], list[T]],
        where: Filter,
        limit: int,
        after: SortKey | None,
        of_runs: bool,
    ) -> Page[T]:
        limit = checked_limit(limit)
        with self._database.reading() as db:
            with closing(Selection(db, where, of_runs=of_runs).hits(after, limit + 1)) as hits:
                page = page_of(((hit.sort_key, hit) for hit in hits), limit)
            items = read(db, [hit.key for hit in page.items])
            for item, hit in zip(items, page.items, strict=True):
                item.match = hit.match() if hit.match else None
            return Page(items, page.next)

    def tree(self, trace_id: str) -> Tree | None:
        with self._database.reading() as db:
            return reading.tree(db, whole_id(trace_id))

    def bodies(self, trace_id: str, span_ids: Sequence[str] | None = None) -> list[RunEntry]:
        with self._database.reading() as db:
            return reading.bodies(
                db, whole_id(trace_id), [span_ids] if isinstance(span_ids, str) else span_ids
            )

    def texts(self, trace_id: str) -> dict[str, str]:
        with self._database.reading() as db:
            return reading.texts(db, whole_id(trace_id))

    def locate(self, prefix: str, *, project: str | None = None, limit: int = 5) -> list[Located]:
        start, limit = prefix_of(prefix), checked_limit(limit)
        with self._database.reading() as db:
            return reading.locate(db, start, project or None, limit) if start else []

    def feedback(
        self,
        run_ids: Sequence[str] = (),
        where: Filter = EVERYTHING,
        *,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Feedback]:
        wanted = list(map(whole_id, [run_ids] if isinstance(run_ids, str) else run_ids))
        with self._database.reading() as db:
            return feedback.page(db, wanted, where, checked_limit(limit), cursor)

    def stats(
        self,
        where: Filter = EVERYTHING,
        *,
        by: Sequence[str] = (),
        of: Literal["traces", "runs"] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[Group]:
        keys, subject = grouping(by, of)
        with self._database.reading() as db:
            return summing.stats(db, where, keys, subject, checked_limit(limit), cursor)

    def threads(
        self, where: Filter = EVERYTHING, *, limit: int = 50, cursor: str | None = None
    ) -> Page[Thread]:
        with self._database.reading() as db:
            return summing.threads(db, where, checked_limit(limit), cursor)

    def projects(self) -> list[Project]:
        with self._database.reading() as db:
            return summing.projects(db)

    def changes(self, cursor: str | None = None, *, project: str | None = None) -> Changes:
        with self._database.reading() as db:
            return reading.changes(db, cursor, project or None)

    def delete(self, where: Filter, *, progress: Progress | None = None) -> int:
        check_deleting(where)
        with self._database.reading() as db:
            trace_ids = [hit.sort_key[1] for hit in Selection(db, where).hits()]
        eraser = Eraser(self._database, progress)
        eraser.erase(trace_ids[::-1])
        return eraser.count

    def prune(
        self,
        *,
        before: datetime | None = None,
        most_bytes: int | None = None,
        keep_failed: bool = False,
        progress: Progress | None = None,
    ) -> int:
        check_most_bytes(most_bytes)
        eraser = Eraser(self._database, progress)
        if before is not None:
            eraser.prune_before(from_datetime(before), keep_failed)
        if most_bytes is not None:
            eraser.prune_to(most_bytes, keep_failed)
        return eraser.count

    def known_traces(self, trace_ids: Sequence[str]) -> set[str]:
        with self._database.reading() as db:
            rows = db.execute(f"SELECT trace_id FROM traces WHERE trace_id IN {LISTED}", [listed(trace_ids)])
            return {trace_id for (trace_id,) in rows}

    def find_feedback(self, feedback_id: str, *, project: str | None = None) -> Feedback | None:
        with self._database.reading() as db:
            return feedback.find(db, feedback_id, project)

    def delete_feedback(self, feedback_id: str) -> None:
        Eraser(self._database, None).erase_feedback(feedback_id)

    def declare_project(self, name: str) -> None:
        with self._database.writing() as db:
            db.execute("REPLACE INTO declared_projects (name) VALUES (?)", (name,))

    def declared_projects(self) -> list[str]:
        with self._database.reading() as db:
            rows = db.execute("SELECT name FROM declared_projects ORDER BY key DESC LIMIT ?", [MOST_DECLARED])
            return [name for (name,) in rows]

    def tokens(self) -> list[Token]:
        with self._database.reading() as db:
            rows = db.execute("SELECT token FROM tokens ORDER BY name")
            return [msgspec.json.decode(token, type=Token) for (token,) in rows]

    def set_token(self, name: str, token: Token | None) -> None:
        with self._database.writing() as db:
            if token is None:
                for (held,) in db.execute(
                    "DELETE FROM tokens WHERE name = ? RETURNING token", (name,)
                ).fetchall():
                    db.execute(
                        "REPLACE INTO revoked_tokens VALUES (?)", [msgspec.json.decode(held)["digest"]]
                    )
            elif not db.execute("SELECT 1 FROM revoked_tokens WHERE digest = ?", (token.digest,)).fetchone():
                db.execute("REPLACE INTO tokens VALUES (?, ?)", (name, msgspec.json.encode(token)))

    def close(self) -> None:
        self._database.close()
