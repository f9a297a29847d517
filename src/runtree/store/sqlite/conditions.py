"""A filter as SQL, on `traces t`, `runs r` and `feedback f`. Users' values are only ever parameters."""

from typing import Self

from runtree.model.ids import from_datetime
from runtree.store.facts import label
from runtree.store.filters import Filter, check_value_count
from runtree.store.sqlite.sql import LISTED, is_abandoned, listed


class Conditions:
    def __init__(self) -> None:
        self._terms: list[str] = []
        self.values: list[object] = []

    def add(self, term: str, *values: object) -> Self:
        self._terms.append(term)
        self.values += values
        return self

    def add_given(self, term: str, value: object) -> None:
        if value is not None:
            self.add(term, value)

    def add_exists(self, select: str, inner: Conditions) -> None:
        if inner._terms:
            self.add(f"EXISTS ({select} AND {inner})", *inner.values)

    def __str__(self) -> str:
        return " AND ".join(self._terms) or "1"


def label_value(table: str) -> str:
    """The value of the metadata key that is its parameter."""
    return (
        "(SELECT j.value FROM labels l, json_each(l.json) j "
        f"WHERE l.trace = t.key AND l.digest = {table}.labels AND j.key = ?)"
    )


def of_traces(where: Filter) -> Conditions:
    conditions = _of_either(where, "t", "t.total_tokens", "t.cost")
    if where.has_error is not None:
        conditions.add("t.error_count > 0" if where.has_error else "t.error_count = 0")
    if where.status == ("error",):
        conditions.add("t.error_count > 0")  # which has an index
    conditions.add_exists("SELECT 1 FROM runs r WHERE r.trace = t.key", _describing(where, Conditions()))
    conditions.add_exists("SELECT 1 FROM feedback f WHERE f.trace = t.key", of_feedback(where))
    return conditions


def of_runs(where: Filter) -> Conditions:
    conditions = _of_either(where, "r", usage("total_tokens"), usage("cost"))
    if where.has_error is not None:
        conditions.add("r.status = 'error'" if where.has_error else "r.status != 'error'")
    if where.is_root is not None:
        conditions.add("r.parent_span_id IS NULL" if where.is_root else "r.parent_span_id IS NOT NULL")
    conditions.add_exists(
        "SELECT 1 FROM feedback f WHERE f.trace = r.trace AND f.span_id = r.span_id", of_feedback(where)
    )
    return _describing(where, conditions)


def of_feedback(where: Filter) -> Conditions:
    conditions = Conditions()
    conditions.add_given("f.key = ?", where.feedback)
    conditions.add_given("f.score >= ?", where.min_score)
    conditions.add_given("f.score <= ?", where.max_score)
    return conditions


def usage(key: str) -> str:
    return f"json_extract(r.usage, '$.{key}')"


def _of_either(where: Filter, table: str, tokens: str, cost: str) -> Conditions:
    conditions = Conditions()
    # The plus keeps SQLite from the project's index, where another one leaves fewer rows.
    project = "+t.project" if where.thread or where.user or where.trace_id else "t.project"
    for column, text in ((project, where.project), ("t.thread_id", where.thread), ("t.user_id", where.user)):
        conditions.add_given(f"{column} = ?", text and label(text))
    if where.trace_id:
        conditions.add(f"t.trace_id IN {LISTED}", listed(where.trace_id))
    conditions.add_given(f"{table}.start_us >= ?", where.since and from_datetime(where.since))
    conditions.add_given(f"{table}.start_us < ?", where.until and from_datetime(where.until))
    if where.status:
        conditions.add(f"({' OR '.join(_has_status(table, status) for status in set(where.status))})")
    for column, least, most in (
        (f"{table}.duration_us / 1000.0", where.min_duration_ms, where.max_duration_ms),
        (tokens, where.min_tokens, where.max_tokens),
        (cost, where.min_cost, where.max_cost),
    ):
        conditions.add_given(f"{column} >= ?", least)
        conditions.add_given(f"{column} <= ?", most)
    return conditions


def _has_status(table: str, status: str) -> str:
    """`Filter` has checked the status. A partial index needs it as a literal."""
    if status in ("running", "abandoned"):
        return f"({table}.status = 'running' AND {'NOT ' * (status == 'running')}{is_abandoned(table)})"
    return f"{table}.status = '{status}'"


def _describing(where: Filter, conditions: Conditions) -> Conditions:
    check_value_count(where)
    conditions.add_given("r.name = ?", where.name and label(where.name))
    conditions.add_given("r.run_type = ?", where.run_type)
    conditions.add_given("r.model = ?", where.model and label(where.model))
    for tag in where.tag:
        conditions.add("r.tags IS NOT NULL AND ? IN (SELECT value FROM json_each(r.tags))", tag)
    for key, text in where.metadata.items():
        conditions.add(f"{label_value('r')} = ?", key, label(text))
    return conditions
