"""Applies one batch, in a number of requests that does not grow with it."""

from collections.abc import Iterable
from operator import attrgetter

from runtree.model import ids
from runtree.model.entries import DEFAULT_PROJECT
from runtree.store.batches import Batch, TraceBatch
from runtree.store.checking import DELETED, FOREIGN
from runtree.store.facts import label, start_of
from runtree.store.opensearch import catalog, changes, erasing, feedback
from runtree.store.opensearch.clauses import either, every, term, terms
from runtree.store.opensearch.cluster import ABSENT, Key
from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.updates import TraceUpdate, apply
from runtree.store.results import Located, Refusal


def write(indices: Indices, batch: Batch) -> list[Refusal]:
    refusals, confined_to = list(batch.refusals), batch.project and label(batch.project)
    starts_us = {trace_id: _start_us(part) for trace_id, part in batch.traces.items()}
    places = catalog.claim(indices, starts_us, batch.writers)
    updates = {
        trace_id: TraceUpdate(
            place.partition,
            trace_id,
            batch.traces[trace_id].runs,
            confined_to=confined_to or None,
            seems_new=place.version == ABSENT,
        )
        for trace_id, place in places.items()
        if place.partition
    }
    record_id = changes.new_id()
    apply(indices, updates.values(), record_id)
    for trace_id, part in batch.traces.items():
        if trace_id not in updates or updates[trace_id].is_foreign:
            refusals += [
                Refusal(index, FOREIGN if trace_id in updates else DELETED) for index in part.indices
            ]
    done = [update for update in updates.values() if not update.is_foreign]

    texts = {update.trace_id: (update.state, batch.traces[update.trace_id].texts) for update in done}
    catalog.update_texts(indices, places, texts)
    speaking = {
        Located(
            trace_id, text.span_id, state.project if state.runs else label(text.project or DEFAULT_PROJECT)
        )
        for trace_id, (state, entries) in texts.items()
        for text in entries
        if not state.has_ended(text.span_id)
    }

    span_ids = {span_id for update in done for span_id in batch.traces[update.trace_id].runs}
    unsettled = _look_back(indices, updates.keys(), span_ids) if span_ids else set()
    if batch.feedback:
        taken, refused = feedback.add(indices, batch.feedback, is_confined=bool(confined_to))
        unsettled |= taken
        refusals += refused
    if unsettled:
        done += (settled := feedback.settle(indices, unsettled, record_id))
        named = {entry.trace_id for _, entry in batch.feedback if entry.trace_id}
        _look_back(indices, named.union(update.trace_id for update in settled), set())

    # A repeat changes nothing, but the write that it repeats may have died before it was logged.
    untold = changes.missing(indices, {each.state.record_id for each in done if not each.has_changed})
    changed = [
        (each.partition, each.trace_id, each.state.project)
        for each in done
        if each.has_changed or each.state.record_id in untold
    ]
    changes.log(indices, changes.Record(changed, speaking=list(speaking)), record_id)
    return sorted(refusals, key=attrgetter("index"))


def _start_us(part: TraceBatch) -> int:
    return min(filter(None, (start_of(merged.run) for merged in part.runs.values())), default=ids.now_us())


def _look_back(indices: Indices, written: Iterable[str], span_ids: set[str]) -> set[Key]:
    """Erases what a deletion crossed with, and returns the feedback that may be waiting for these runs."""
    tombstones = every(term("kind", "tombstone"), terms("trace_id", written))
    query = either(tombstones, terms("awaited_span_id", span_ids))
    hits = list(indices.scan(indices.catalog, query, ["feedback_id", "trace_id"], _source=["kind"]))
    if deleted := [hit["_id"] for hit in hits if hit["_source"]["kind"] == "tombstone"]:
        erasing.clear(indices, deleted)
    return {Key(indices.catalog, hit["_id"]) for hit in hits if hit["_source"]["kind"] == "feedback"}
