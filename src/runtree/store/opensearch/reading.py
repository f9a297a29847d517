"""Documents as the results that queries return."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec

from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.ids import to_datetime
from runtree.store.facts import Facts, row_of
from runtree.store.merging import status_of
from runtree.store.opensearch import catalog
from runtree.store.opensearch.clauses import every, starts, term
from runtree.store.opensearch.cluster import Key
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.documents import merged_of, run_key, trace_key
from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.states import State, state_of
from runtree.store.prefixes import Prefix
from runtree.store.results import Feedback, Located, RunRow, Trace, Tree
from runtree.store.trees import tree_rows

TRACE_FIELDS = ["kept.row", "kept.writer"]
RUN_FIELDS = ["kept.facts", "kept.project"]


def traces(indices: Indices, sources: Sequence[Body]) -> list[Trace]:
    kept = [source["kept"] for source in sources]
    dead = catalog.dead_writers(indices, (each["writer"] for each in kept))
    for each in kept:
        row = each["row"]
        row["feedback"] = dict(row.get("feedback", ()))
        if each["writer"] in dead:
            row["status"] = "abandoned"
    return msgspec.convert([each["row"] for each in kept], list[Trace])


def traces_at(indices: Indices, keys: Sequence[Key]) -> list[Trace]:
    found = indices.get(keys, _source_includes=",".join(TRACE_FIELDS))
    return traces(indices, [held.source for held in found if held])


def runs(indices: Indices, hits: Sequence[Body]) -> list[RunRow]:
    kept = [hit["_source"]["kept"] for hit in hits]
    all_facts = msgspec.convert([each["facts"] for each in kept], list[Facts])
    dead = catalog.dead_writers(indices, (facts.writer for facts in all_facts))
    return [
        row_of(facts, hit["_routing"], each["project"], facts.writer in dead)
        for facts, hit, each in zip(all_facts, hits, kept, strict=True)
    ]


def feedback(entry: FeedbackEntry, trace_id: str | None) -> Feedback:
    return Feedback(
        id=entry.id,
        run_id=entry.run_id,
        trace_id=trace_id,
        key=entry.key,
        time=to_datetime(entry.time_us),
        score=entry.score,
        value=entry.value,
        comment=entry.comment,
        correction=entry.correction,
    )


def _partition_of(indices: Indices, trace_id: str) -> str | None:
    place = catalog.places(indices, [trace_id]).get(trace_id)
    return place.partition if place else None


def _state(indices: Indices, partition: str | None, trace_id: str) -> State:
    return state_of(indices.get([trace_key(partition, trace_id)])[0] if partition else None)


def tree(indices: Indices, trace_id: str) -> Tree | None:
    state = _state(indices, _partition_of(indices, trace_id), trace_id)
    if not state.runs:
        return None
    dead = catalog.dead_writers(indices, (facts.writer for facts in state.runs.values()))
    trace = state.row(trace_id)
    if state.head.writer in dead:
        trace.status = "abandoned"
    entries = sorted(state.feedback.values(), key=attrgetter("time_us", "id"), reverse=True)
    rows = tree_rows(list(state.runs.values()), trace_id, trace.project, dead)
    return Tree(trace, rows, [feedback(entry, trace_id) for entry in entries])


def bodies(indices: Indices, trace_id: str, span_ids: Sequence[str] | None) -> list[RunEntry]:
    if (partition := _partition_of(indices, trace_id)) is None:
        return []
    if span_ids is None:
        all_facts = _state(indices, partition, trace_id).runs.values()
        span_ids = [facts.span_id for facts in sorted(all_facts, key=attrgetter("start_us", "span_id"))]
    keys = [
        run_key(partition, trace_id, span_id) for span_id in dict.fromkeys(span_ids) if len(span_id) == 16
    ]
    found = [merged_of(held.source).run for held in indices.get(keys) if held]
    for run in found:
        run.status = run.status and status_of(run)
    return found


def texts(indices: Indices, trace_id: str) -> dict[str, str]:
    place = catalog.places(indices, [trace_id]).get(trace_id)
    return catalog.texts(place, _state(indices, place.partition, trace_id)) if place and place.pieces else {}


def locate(indices: Indices, prefix: Prefix, project: str | None, limit: int) -> list[Located]:
    lookups = [
        ("trace", "trace_id", starts("trace_id", prefix.dashed)),
        ("run", "run_id", starts("run_id", prefix.dashed)),
        ("run", "span_id", starts("span_id", prefix.digits)),
    ]
    if len(prefix.digits) > 16:  # an id that is made of a trace id's first half and a span id
        made = every(starts("trace_id", prefix.dashed[:18]), starts("span_id", prefix.digits[16:]))
        lookups.append(("run", "span_id", made))
    indices.refresh(indices.partitions)
    found: dict[Located, None] = {}
    for kind, field, clause in lookups:
        query = every(term("kind", kind), clause, term("project", project) if project else None)
        fields = ["kept.row.project", "kept.project", "kept.is_trace_root", "kept.facts.span_id"]
        for hit in indices.hits(indices.partitions, query, sort=[field], size=2 * limit, _source=fields):
            kept = hit["_source"]["kept"]
            span_id = None if kept.get("is_trace_root", True) else kept["facts"]["span_id"]
            found[Located(hit["_routing"], span_id, kept.get("row", kept)["project"])] = None
    return list(found)[:limit]
