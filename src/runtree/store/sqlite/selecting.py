"""Selects the traces or runs that a filter matches, newest first."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import lru_cache
from typing import Any, NamedTuple

from runtree.store.facts import label
from runtree.store.filters import Filter
from runtree.store.paging import SortKey
from runtree.store.results import Match
from runtree.store.searching import words_of
from runtree.store.sqlite import search
from runtree.store.sqlite.conditions import Conditions, of_runs, of_traces
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.sql import LISTED, listed

# Misses after which it pays to read all that the index has on common words.
_MOST_MISSES, _MORE_FOR_A_HIT = 100, 20
_FEW_TRACES = 1000


class Hit(NamedTuple):
    sort_key: SortKey
    key: int
    match: Callable[[], Match] | None


class Selection:
    def __init__(self, db: Db, where: Filter, *, of_runs: bool = False) -> None:
        self._db = db
        self._where = where
        self._of_runs = of_runs
        self._words = words_of(where.q)
        self._table = "r" if of_runs else "t"
        self._order = ["r.start_us", "r.span_id", "t.trace_id"] if of_runs else ["t.start_us", "t.trace_id"]
        self._candidates = search.candidates(db, self._words + search.hints(where), search.FEW_PACKS)

    def hits(self, after: SortKey | None = None, limit: int = -1) -> Generator[Hit]:
        """The limit is how many will be read."""
        size = len(self._order)
        if not self._words:
            rows = self._rows(after, limit).fetchall()
            yield from (Hit(row[:size], row[size], None) for row in rows)
            return
        search_in = lru_cache(maxsize=16)(lambda trace: search.TraceSearch(self._db, trace, self._where.q))
        misses_left = _MOST_MISSES
        while True:
            with closing(self._rows(after, -1)) as cursor:
                for row in cursor:
                    after, (key, trace, pack) = row[:size], row[size:]
                    found = (
                        search_in(trace).in_run(pack, row[1])
                        if self._of_runs
                        else search_in(trace).in_trace()
                    )
                    if found:
                        misses_left += _MORE_FOR_A_HIT
                        yield Hit(row[:size], key, found)
                    elif (misses_left := misses_left - 1) == 0 and self._candidates is None:
                        break
                else:
                    return
            self._candidates = search.candidates(self._db, self._words)

    def keys(self) -> list[int]:
        return [hit.key for hit in self.hits()]

    def source(self) -> tuple[str, Conditions]:
        """Tables and conditions for a query that needs every match, in no order."""
        if not self._words:
            return self._source()
        tables = "runs r CROSS JOIN traces t ON t.key = r.trace" if self._of_runs else "traces t"
        return tables, Conditions().add(f"{self._table}.key IN {LISTED}", listed(self.keys()))

    def _source(self) -> tuple[str, Conditions]:
        conditions = of_runs(self._where) if self._of_runs else of_traces(self._where)
        traces = "traces t"
        if self._candidates is not None:
            traces += " NOT INDEXED"  # which leaves the lookup by key
            conditions.add(f"t.key IN {LISTED}", listed(self._candidates))
        if not self._of_runs:
            return traces, conditions
        if self._has_few_traces():
            return f"{traces} CROSS JOIN runs r INDEXED BY runs_by_trace ON r.trace = t.key", conditions
        index = (
            "failed_runs" if self._where.has_error or self._where.status == ("error",) else "runs_by_start"
        )
        return f"runs r INDEXED BY {index} CROSS JOIN traces t ON t.key = r.trace", conditions

    def _has_few_traces(self) -> bool:
        where = self._where
        if self._candidates is not None or where.thread or where.user or where.trace_id:
            return True
        query = f"SELECT 1 FROM traces WHERE project = ? LIMIT 1 OFFSET {_FEW_TRACES}"
        return where.project is not None and not self._db.execute(query, [label(where.project)]).fetchall()

    def _rows(self, after: SortKey | None, limit: int) -> Any:
        tables, conditions = self._source()
        order = ", ".join(self._order)
        if after is not None:
            conditions.add(f"({order}) < ({', '.join('?' * len(after))})", *after)
        return self._db.execute(
            f"SELECT {order}, {self._table}.key, t.key, {'r.pack' if self._of_runs else 0} FROM {tables} "
            f"WHERE {conditions} ORDER BY {' DESC, '.join(self._order)} DESC LIMIT ?",
            (*conditions.values, limit),
        )
