"""Finds a page of runs. The store's filter narrows them, and the rest of a query is checked run by run."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from runtree.model import ids
from runtree.model.fields import Json
from runtree.server.langsmith.conditions import Condition, condition_of, narrowed, requirements
from runtree.server.langsmith.expressions import Expression, Test, parse
from runtree.server.langsmith.views import Reading, RunView, TraceView
from runtree.store import paging
from runtree.store.base import MOST_PAGE_ITEMS
from runtree.store.filters import Filter
from runtree.store.results import Page, RunRow
from runtree.wire.langsmith_values import quoted, read_id

_MOST_SECONDS = 20.0
_CURSOR = re.compile(r"([0-9]{1,16})-([0-9]{1,9})")
_MICROSECOND = timedelta(microseconds=1)


class _Place(NamedTuple):
    """A cursor that runs which arrive meanwhile do not shift."""

    start_us: int
    ties: int  # how many runs with that start have been passed


class Search:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._where = Filter(project=reading.project)
        self._conditions: list[Condition] = []
        self._run_ids: list[str] | None = None

    def in_projects(self, names: Sequence[str]) -> None:
        if len(names) == 1 and not self._where.project:
            self._where = self._where.but(project=names[0])
        self._conditions.append(lambda run: run.row.project in names)

    def among(self, run_ids: Sequence[str]) -> None:
        if len(run_ids) > MOST_PAGE_ITEMS * 10:
            raise ValueError(f"a query may name at most {MOST_PAGE_ITEMS * 10:,} runs")
        self._run_ids = list(dict.fromkeys(read_id("id", run_id) for run_id in run_ids))

    def require(self, operator: str, field: str, value: Json) -> None:
        """Does nothing where `value` was not given."""
        if value is not None and value != "":
            self._add(Test(operator, field, value))

    def filter(self, own: str | None, of_root: str | None = None, of_any: str | None = None) -> None:
        """Expressions for the run itself, for its trace's root, and for some run of its trace."""
        for name, text, add in (
            ("filter", own, self._add),
            ("trace_filter", of_root, partial(self._add_for_trace, _roots)),
            ("tree_filter", of_any, partial(self._add_for_trace, lambda trace: list(trace.rows.values()))),
        ):
            try:
                if text and text.strip():
                    add(parse(text))
            except ValueError as error:
                raise ValueError(f"{name}={quoted(text)} is not understood: {error}") from None

    def page(self, size: int, cursor: str | None, *, oldest_first: bool = False) -> Page[RunView]:
        if size < 1:
            raise ValueError("a page must have room for at least one run")
        found: list[RunView] = []
        place = _place_at(cursor) if cursor else None
        deadline, size = time.monotonic() + _MOST_SECONDS, min(size, MOST_PAGE_ITEMS)
        for row in self._rows_after(place, size, oldest_first):
            is_late = time.monotonic() > deadline
            if is_late and not found:
                raise ValueError(
                    f"nothing matched in {_MOST_SECONDS:.0f} seconds; narrow it by project or start time"
                )
            if place and (is_late or len(found) == size):
                return Page(found, "{}-{}".format(*place))
            start_us = ids.from_datetime(row.start_time)
            place = _Place(start_us, place.ties + 1 if place and place.start_us == start_us else 1)
            view = RunView(self._reading, row)
            if all(condition(view) for condition in self._conditions):
                found.append(view)
        return Page(found)

    def _add(self, expression: Expression) -> None:
        for requirement in requirements(expression):
            condition = condition_of(requirement)
            self._where = narrowed(self._where, requirement)
            match requirement:
                case Test("search") if self._run_ids is None:
                    continue  # the store's answer is exact
                case Test("eq" | "in", "id", given) if given and self._run_ids is None and not self._where.q:
                    self.among(given if type(given) is list else [given])
                case Test("eq", "parent_run_id", str(parent_id)) if not self._where.trace_id:
                    if parent := self._reading.run(read_id("parent_run_id", parent_id)):
                        self._where = self._where.but(trace_id=(parent.row.trace_id,))
            self._conditions.append(condition)

    def _add_for_trace(self, rows_of: Callable[[TraceView], list[RunRow]], expression: Expression) -> None:
        condition = condition_of(expression)

        def holds(run: RunView) -> bool:
            if not (trace := run.trace):
                return False
            if condition not in trace.answers:
                trace.answers[condition] = any(condition(RunView(run.reading, row)) for row in rows_of(trace))
            return trace.answers[condition]

        self._conditions.append(holds)

    def _rows_after(self, place: _Place | None, size: int, oldest_first: bool) -> Iterator[RunRow]:
        where, ties = self._where, place.ties if place else 0
        edge = place and ids.to_datetime(place.start_us)
        if edge:
            where = where.but(since=edge) if oldest_first else where.but(until=edge + _MICROSECOND)
        rows = self._newest_first(where, size + ties + 1)
        for row in reversed(list(rows)) if oldest_first else rows:
            if ties and row.start_time == edge:
                ties -= 1
            elif not edge or (row.start_time >= edge if oldest_first else row.start_time <= edge):
                yield row

    def _newest_first(self, where: Filter, likely_enough: int) -> Iterator[RunRow]:
        if self._run_ids is not None:
            rows = [view.row for view in map(self._reading.run, self._run_ids) if view]
            yield from sorted(rows, key=lambda row: (row.start_time, row.id), reverse=True)
            return
        query = partial(self._reading.store.runs, where)
        first = query(limit=min(likely_enough, MOST_PAGE_ITEMS))
        yield from first.items
        for page in paging.pages(query, cursor=first.next) if first.next else ():
            yield from page.items


def _roots(trace: TraceView) -> list[RunRow]:
    return [row for row in trace.rows.values() if row.parent_span_id is None]


def _place_at(cursor: str) -> _Place:
    if not (match := _CURSOR.fullmatch(cursor)):
        raise ValueError(f"cursor={quoted(cursor)} is not one that this server gave")
    return _Place(int(match[1]), int(match[2]))
