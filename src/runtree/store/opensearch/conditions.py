"""A filter as a query of the partitions."""

from runtree.model.ids import from_datetime
from runtree.store.facts import label
from runtree.store.filters import Filter, check_value_count
from runtree.store.opensearch import catalog
from runtree.store.opensearch.clauses import either, every, exists, no, starts, term, terms, within
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.documents import label_prefix
from runtree.store.opensearch.layout import GRAM, Indices
from runtree.store.searching import words_of


def of_traces(indices: Indices, where: Filter) -> Body:
    return every(own_of_traces(indices, where), *map(in_some_run, of_some_runs(where)))


def own_of_traces(indices: Indices, where: Filter) -> Body:
    return every(term("kind", "trace"), *_of_either(indices, where))


def of_some_runs(where: Filter) -> list[Body]:
    """A trace needs a run for each of these."""
    described = _describing(where)
    return [*map(has_word, words_of(where.q)), *([every(*described)] if described else [])]


def in_some_run(clause: Body) -> Body:
    return {"has_child": {"type": "run", "query": clause}}


def of_runs(indices: Indices, where: Filter) -> Body:
    return every(
        term("kind", "run"),
        *_of_either(indices, where),
        *_describing(where),
        *map(has_word, words_of(where.q)),
        _equal("is_root", where.is_root),
    )


def of_feedback(where: Filter) -> Body:
    traces = terms("trace_id", where.trace_id) if where.trace_id else None
    return every(term("kind", "feedback"), _equal("project", where.project), traces, _scored(where))


def has_word(word: str) -> Body:
    """Its grams, one after another, are the word itself, so no hit needs checking."""
    return starts("text", word) if len(word) < GRAM else {"match_phrase": {"text": word}}


def _equal(field: str, value: str | bool | None) -> Body | None:
    return None if value is None else term(field, label(value) if isinstance(value, str) else value)


def _of_either(indices: Indices, where: Filter) -> list[Body | None]:
    since_us, until_us = (time and from_datetime(time) for time in (where.since, where.until))
    return [
        _equal("project", where.project),
        _equal("thread_id", where.thread),
        _equal("user_id", where.user),
        _equal("has_error", where.has_error),
        terms("trace_id", where.trace_id) if where.trace_id else None,
        _has_status(indices, set(where.status)) if where.status else None,
        within("start_us", gte=since_us, lt=until_us),
        within("duration_ms", gte=where.min_duration_ms, lte=where.max_duration_ms),
        within("total_tokens", gte=where.min_tokens, lte=where.max_tokens),
        within("cost", gte=where.min_cost, lte=where.max_cost),
        _scored(where),
    ]


def _has_status(indices: Indices, statuses: set[str]) -> Body:
    stored = terms("status", statuses)
    if ("running" in statuses) == ("abandoned" in statuses):
        return stored
    abandoned = every(exists("writer"), no(terms("writer", catalog.live_writers(indices))))
    return either(stored, abandoned) if "abandoned" in statuses else every(stored, no(abandoned))


def _scored(where: Filter) -> Body | None:
    key = _equal("scores.key", where.feedback)
    score = within("scores.score", gte=where.min_score, lte=where.max_score)
    return {"nested": {"path": "scores", "query": every(key, score)}} if key or score else None


def _describing(where: Filter) -> list[Body]:
    check_value_count(where)
    clauses = [
        _equal("name", where.name),
        _equal("run_type", where.run_type),
        _equal("model", where.model),
        *(_equal("tags", tag) for tag in where.tag),
        *(term("labels", label_prefix(key) + label(text)) for key, text in where.metadata.items()),
    ]
    return [clause for clause in clauses if clause]
