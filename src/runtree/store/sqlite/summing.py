"""Statistics, threads and projects."""

from typing import Any

from runtree.model.ids import to_datetime
from runtree.store.facts import parsed
from runtree.store.filters import Filter
from runtree.store.grouping import Key, Subject, p50_and_p95_ms
from runtree.store.paging import key_of, page_of
from runtree.store.results import Group, Page, Project, Thread
from runtree.store.sqlite.conditions import label_value, usage
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.selecting import Selection

_BELOW = "SELECT 1 FROM sums_below b WHERE b.trace = r.trace AND b.span_id = {}.span_id".format
_COUNTS = f"r.usage IS NOT NULL AND NOT EXISTS ({_BELOW('r')} AND b.calls)"
_IS_STOOD_FOR = f"""EXISTS (
    WITH RECURSIVE above (span_id, parent_span_id, usage) AS (
        SELECT r.span_id, r.parent_span_id, NULL UNION
        SELECT p.span_id, p.parent_span_id, p.usage FROM above a CROSS JOIN runs p
        ON p.span_id = a.parent_span_id AND p.trace = r.trace
    )
    SELECT 1 FROM above WHERE usage IS NOT NULL AND NOT EXISTS ({_BELOW("above")} AND b.calls)
)"""
_IS_SILENT = f"""CASE WHEN r.is_answer AND r.usage IS NULL AND t.silent_calls
    THEN NOT EXISTS ({_BELOW("r")} AND b.calls + b.silent_calls) AND NOT {_IS_STOOD_FOR} END"""
# Input tokens, output tokens, cost and unpriced calls.
_SPENT = {
    "traces": ["t.input_tokens", "t.output_tokens", "t.cost", "t.unpriced_calls"],
    "runs": [
        *(f"iif({_COUNTS}, {usage(key)}, NULL)" for key in ("input_tokens", "output_tokens", "cost")),
        f"iif({_COUNTS}, {usage('cost')} IS NULL, {_IS_SILENT})",
    ],
}


def stats(db: Db, where: Filter, keys: list[Key], of: Subject, limit: int, cursor: str | None) -> Page[Group]:
    [skipped] = key_of(cursor, int) or [0]
    table = of[0]
    tables, conditions = Selection(db, where, of_runs=of == "runs").source()
    if Key("model") in keys:
        conditions.add("r.model IS NOT NULL")
    columns = [f"{_key_column(key, table)} AS key{place}" for place, key in enumerate(keys)]
    names = [f"key{place}" for place in range(len(keys))]
    times = [name for name, key in zip(names, keys, strict=True) if key.kind == "time"]
    inputs, outputs, cost, unpriced = _SPENT[of]
    columns += [
        f"count(*) AS size, sum({table}.status = 'error')",
        *(
            f"json_group_array({table}.{time}) FILTER (WHERE {table}.{time} IS NOT NULL)"
            for time in ("duration_us", "first_token_after_us")
        ),
        f"total({inputs}), total({outputs}), sum({cost} * 1.0), total({unpriced})",
    ]
    rows = db.execute(
        f"SELECT {', '.join(columns)} FROM {tables} WHERE {conditions} "
        f"{'GROUP BY ' * bool(keys)}{', '.join(names)} "
        f"ORDER BY {', '.join([*times, 'size DESC', *names])} LIMIT ? OFFSET ?",
        (*(key.metadata_key for key in keys if key.metadata_key), *conditions.values, limit + 1, skipped),
    ).fetchall()
    groups = (_group(keys, row) for row in rows if row[len(keys)])
    return page_of((((place,), group) for place, group in enumerate(groups, skipped + 1)), limit)


def _key_column(key: Key, table: str) -> str:
    return {
        "time": f"{table}.start_us / {key.interval_us} * {key.interval_us}",
        "metadata": label_value(table),
        "model": "r.model",
        "name": f"{table}.name",
        "user": "t.user_id",
        "project": "t.project",
    }[key.kind]


def _group(keys: list[Key], row: tuple[Any, ...]) -> Group:
    count, errors, durations, first_tokens, inputs, outputs, cost, unpriced = row[len(keys) :]
    p50_ms, p95_ms = p50_and_p95_ms(parsed(durations))
    first_token_p50_ms, first_token_p95_ms = p50_and_p95_ms(parsed(first_tokens))
    return Group(
        keys=[key.text(value) for key, value in zip(keys, row, strict=False)],
        count=count,
        errors=errors,
        error_rate=errors / count,
        p50_ms=p50_ms,
        p95_ms=p95_ms,
        first_token_p50_ms=first_token_p50_ms,
        first_token_p95_ms=first_token_p95_ms,
        input_tokens=int(inputs),
        output_tokens=int(outputs),
        cost=cost and round(cost, 12),
        unpriced_calls=int(unpriced),
    )


def threads(db: Db, where: Filter, limit: int, cursor: str | None) -> Page[Thread]:
    tables, conditions = Selection(db, where).source()
    after = key_of(cursor, int, str, str) or (1 << 62, "", "")
    rows = db.execute(
        "SELECT max(t.start_us) AS last_us, t.thread_id, t.project, min(t.start_us), count(*), "
        f"sum(t.error_count > 0), sum(t.total_tokens), sum(t.cost), max(t.user_id) FROM {tables} "
        f"WHERE {conditions} AND t.thread_id IS NOT NULL GROUP BY 2, 3 "
        "HAVING (last_us, t.thread_id, t.project) < (?, ?, ?) ORDER BY 1 DESC, 2 DESC, 3 DESC LIMIT ?",
        (*conditions.values, *after, limit + 1),
    ).fetchall()
    return page_of(((row[:3], _thread(db, row)) for row in rows), limit)


def _thread(db: Db, row: tuple[Any, ...]) -> Thread:
    last_us, thread_id, project, start_us, count, errors, tokens, cost, any_user = row
    query = "SELECT input_preview, user_id FROM traces WHERE start_us = ? AND thread_id = ? AND project = ?"
    latest, user = db.execute(f"{query} ORDER BY trace_id DESC LIMIT 1", row[:3]).fetchone()
    return Thread(
        thread_id=thread_id,
        project=project,
        user_id=user or any_user,
        trace_count=count,
        error_count=errors,
        start_time=to_datetime(start_us),
        last_time=to_datetime(last_us),
        total_tokens=tokens,
        cost=cost and round(cost, 12),
        input_preview=latest,
    )


def projects(db: Db) -> list[Project]:
    rows = db.execute("SELECT project, count(*), max(start_us) FROM traces GROUP BY project ORDER BY project")
    return [Project(name, count, to_datetime(last_us)) for name, count, last_us in rows]
