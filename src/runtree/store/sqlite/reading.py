"""Rows as the results that queries return."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, starmap
from operator import itemgetter

from runtree.model.entries import RunEntry
from runtree.model.ids import to_datetime
from runtree.store.facts import Facts, label, milliseconds, row_of, unreadable_run
from runtree.store.merging import joined_text, status_of
from runtree.store.paging import cursor_of, key_of
from runtree.store.prefixes import Prefix
from runtree.store.results import Changes, Located, RunRow, Trace, Tree
from runtree.store.sharing import whole
from runtree.store.sqlite import feedback
from runtree.store.sqlite.conditions import Conditions
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.packs import Packs
from runtree.store.sqlite.sql import FACTS, LISTED, is_abandoned, last_change, listed
from runtree.store.trees import tree_rows

_MOST_CHANGES = 1000
_AS_STORED = (
    *("trace_id", "name", "project", "run_count", "error_count", "input_tokens", "output_tokens"),
    *("total_tokens", "cost", "unpriced_calls", "thread_id", "user_id", "input_preview", "output_preview"),
)


def traces(db: Db, keys: list[int]) -> list[Trace]:
    scores: dict[int, dict[str, float | None]] = defaultdict(dict)
    query = f"SELECT trace, key, round(avg(score), 12) FROM feedback WHERE trace IN {LISTED} GROUP BY 1, 2"
    for key, name, score in db.execute(query, [listed(keys)]):
        scores[key][name] = score
    rows = db.execute(
        f"SELECT key, iif({is_abandoned('t')}, 'abandoned', status), start_us, duration_us, "
        f"first_token_after_us, {', '.join(_AS_STORED)} FROM traces t WHERE key IN {LISTED}",
        [listed(keys)],
    )
    found = {
        key: Trace(
            status=status,
            start_time=to_datetime(start_us),
            duration_ms=milliseconds(duration_us),
            time_to_first_token_ms=milliseconds(first_token_us),
            feedback=scores[key],
            **dict(zip(_AS_STORED, stored, strict=True)),
        )
        for key, status, start_us, duration_us, first_token_us, *stored in rows
    }
    return [found[key] for key in keys]


def runs(db: Db, keys: list[int]) -> list[RunRow]:
    rows = db.execute(
        f"SELECT r.key, t.trace_id, t.project, {is_abandoned('r')}, {FACTS} "
        f"FROM runs r CROSS JOIN traces t ON t.key = r.trace WHERE r.key IN {LISTED}",
        [listed(keys)],
    )
    found = {row[0]: row_of(Facts(*row[4:]), *row[1:4]) for row in rows}
    return [found[key] for key in keys]


def _key_of(db: Db, trace_id: str) -> int | None:
    row = db.execute("SELECT key FROM traces WHERE trace_id = ?", (trace_id,)).fetchone()
    return row[0] if row else None


def tree(db: Db, trace_id: str) -> Tree | None:
    if (key := _key_of(db, trace_id)) is None:
        return None
    [trace] = traces(db, [key])
    facts = list(starmap(Facts, db.execute(f"SELECT {FACTS} FROM runs r WHERE trace = ?", (key,))))
    query = f"SELECT writer FROM (SELECT value AS writer FROM json_each(?)) r WHERE {is_abandoned('r')}"
    dead_writers = {writer for (writer,) in db.execute(query, [listed({run.writer for run in facts})])}
    return Tree(trace, tree_rows(facts, trace_id, trace.project, dead_writers), feedback.of_trace(db, key))


def bodies(db: Db, trace_id: str, span_ids: Sequence[str] | None) -> list[RunEntry]:
    if (key := _key_of(db, trace_id)) is None:
        return []
    conditions, index = Conditions().add("trace = ?", key), "runs_by_trace"
    if span_ids is not None:
        conditions.add(f"span_id IN {LISTED}", listed(span_ids))
        index = "runs_by_span"
    query = (
        f"SELECT pack, {FACTS} FROM runs r INDEXED BY {index} WHERE {conditions} ORDER BY start_us, span_id"
    )
    packs, found = Packs(db, key), {}
    for pack, span_id, *rest in db.execute(query, conditions.values).fetchall():
        merged = packs.run(pack, span_id)
        run = whole(merged.run, packs.value) if merged else unreadable_run(Facts(span_id, *rest), trace_id)
        run.status = run.status and status_of(run)
        found[span_id] = run
    return [found[span_id] for span_id in dict.fromkeys(span_ids or found) if span_id in found]


def texts(db: Db, trace_id: str) -> dict[str, str]:
    query = "SELECT span_id, offset, text FROM texts WHERE trace_id = ? ORDER BY span_id, number"
    by_run = groupby(db.execute(query, (trace_id,)), itemgetter(0))
    return {span_id: joined_text(row[1:] for row in rows) for span_id, rows in by_run}


def locate(db: Db, prefix: Prefix, project: str | None, limit: int) -> list[Located]:
    starts = "{0} >= ? AND {0} < ? || '~'".format
    of_runs = (
        "SELECT t.trace_id, iif(r.span_id = t.head AND r.parent_span_id IS NULL, NULL, r.span_id), t.project "
        "FROM runs r CROSS JOIN traces t ON t.key = r.trace"
    )
    lookups = [
        ("SELECT trace_id, NULL, project FROM traces t", "t.trace_id", prefix.dashed, ""),
        (of_runs, "r.id", prefix.dashed, ""),
        (of_runs, "r.span_id", prefix.digits, ""),
    ]
    if len(prefix.digits) > 16:  # an id that is made of a trace id's first half and a span id
        lookups.append((of_runs, "r.span_id", prefix.digits[16:], prefix.dashed[:18]))
    found: dict[Located, None] = {}
    for select, column, start, trace_start in lookups:
        conditions = Conditions().add(starts(column), start, start)
        conditions.add_given("substr(t.trace_id, 1, 18) = ?", trace_start or None)
        conditions.add_given("+t.project = ?", project and label(project))
        query = f"{select} WHERE {conditions} ORDER BY {column} LIMIT {2 * limit}"
        found |= dict.fromkeys(starmap(Located, db.execute(query, conditions.values)))
    return list(found)[:limit]


def changes(db: Db, cursor: str | None, project: str | None) -> Changes:
    latest = last_change(db)
    [after] = key_of(cursor, int) or [latest]
    if after >= latest:
        return Changes(cursor_of((latest,)))
    within = "change > :after AND change <= :latest AND (:project IS NULL OR project = :project)"
    bounds = {"after": after, "latest": latest, "project": project and label(project)}
    query = f"SELECT key, change FROM traces INDEXED BY traces_by_change WHERE {within} ORDER BY change"
    changed = db.execute(f"{query} LIMIT {_MOST_CHANGES}", bounds).fetchall()
    if len(changed) == _MOST_CHANGES:
        bounds["latest"] = changed[-1][1]
    deleted = db.execute(
        f"SELECT trace_id, NULL, project FROM deleted WHERE {within} ORDER BY change", bounds
    )
    speaking = db.execute(
        "SELECT DISTINCT trace_id, span_id, project FROM ("
        "SELECT x.trace_id, x.span_id, x.change, ifnull(t.project, x.project) AS project "
        f"FROM texts x INDEXED BY texts_by_change LEFT JOIN traces t USING (trace_id)) WHERE {within}",
        bounds,
    )
    return Changes(
        cursor_of((bounds["latest"],)),
        traces(db, [key for key, _ in changed]),
        list(starmap(Located, deleted)),
        list(starmap(Located, speaking)),
    )
