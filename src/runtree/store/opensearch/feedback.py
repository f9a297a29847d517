"""Feedback. The catalog has the latest entry of each id, and lists it until its run's trace takes a copy.

The writer of feedback looks for its run after writing it, and the writer of a run looks for its feedback
after writing that. So when they cross, at least one finds the other.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from runtree.model.entries import DEFAULT_PROJECT, FeedbackEntry
from runtree.model.parents import span_id_of
from runtree.store.checking import DELETED, FOREIGN
from runtree.store.facts import id_from_span, label
from runtree.store.opensearch import catalog, changes
from runtree.store.opensearch.clauses import every, term, terms
from runtree.store.opensearch.cluster import ABSENT, Held, Key, Version, Write, attempts
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.documents import feedback_fields, feedback_of
from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.updates import TraceUpdate, apply
from runtree.store.results import Refusal
from runtree.wire.records import encode


class _Latest(NamedTuple):
    entry: FeedbackEntry
    project: str
    is_confined: bool
    holder: str | None  # the trace that has a copy of this entry, or of an earlier one
    version: Version

    def write(self, key: Key, partition: str | None = None) -> Write:
        """Without its holder's partition, it waits for its run."""
        entry = self.entry
        kept = {"entry": encode(entry).decode(), "project": self.project, "is_confined": self.is_confined}
        source: Body = {"kind": "feedback_id", "holder": self.holder, "partition": partition, "kept": kept}
        if partition is None:
            source |= feedback_fields(entry, self.project)
            source |= {"kind": "feedback", "named_trace_id": entry.trace_id}
            source["awaited_span_id"] = span_id_of(entry.run_id)
        return Write(key, source, self.version)


def _latest(held: Held) -> _Latest:
    kept = held.source["kept"]
    entry = feedback_of(held.source)
    return _Latest(entry, kept["project"], kept["is_confined"], held.source["holder"], held.version)


def _read(indices: Indices, keys: Iterable[Key]) -> dict[Key, _Latest]:
    keys = list(keys)
    return {key: _latest(held) for key, held in zip(keys, indices.get(keys), strict=True) if held}


def add(
    indices: Indices, given: list[tuple[int, FeedbackEntry]], *, is_confined: bool
) -> tuple[set[Key], list[Refusal]]:
    """Returns what must now be settled."""
    named = catalog.places(indices, {entry.trace_id or "" for _, entry in given})
    deleted = {trace_id for trace_id, place in named.items() if place.partition is None}
    homes = _homes(indices, {entry.run_id for _, entry in given}) if is_confined else {}
    keys = {index: indices.in_catalog("feedback", entry.id) for index, entry in given}
    refusals: dict[int, str] = {}
    for _ in attempts():
        latest, changed = _read(indices, {keys[index] for index, _ in given}), set()
        for index, entry in given:
            project, held = label(entry.project or DEFAULT_PROJECT), latest.get(keys[index])
            owners = {homes.get(entry.run_id, ("", project))[1], held.project if held else project}
            if entry.trace_id in deleted:
                refusals[index] = DELETED
            elif is_confined and owners != {project}:
                refusals[index] = FOREIGN
            elif held is None or (entry.time_us, encode(entry)) > (held.entry.time_us, encode(held.entry)):
                holder, version = (held.holder, held.version) if held else (None, ABSENT)
                latest[keys[index]] = _Latest(entry, project, is_confined, holder, version)
                changed.add(keys[index])
        lost = indices.write([latest[key].write(key) for key in changed], refresh=True)
        if not (given := [item for item in given if keys[item[0]] in lost and item[0] not in refusals]):
            break
    taken = {key for index, key in keys.items() if index not in refusals}
    return taken, [Refusal(*item) for item in refusals.items()]


def settle(indices: Indices, keys: set[Key], record_id: str) -> list[TraceUpdate]:
    """Gives each feedback to its run's trace, if that has come, and takes it from any other."""
    done: list[TraceUpdate] = []
    holders: dict[Key, set[str]] = defaultdict(set)
    for _ in attempts():
        latest = _read(indices, keys)
        homes = _homes(indices, {item.entry.run_id for item in latest.values()})
        targets: dict[Key, str] = {}
        for key, item in latest.items():
            home, project = homes.get(item.entry.run_id, (None, None))
            if home and not (item.is_confined and project != item.project):
                targets[key] = home
            holders[key].update(filter(None, [item.holder, targets.get(key)]))
        updates = {
            trace_id: TraceUpdate(place.partition, trace_id, {})
            for trace_id, place in catalog.places(indices, set().union(*holders.values())).items()
            if place.partition
        }
        for key, item in latest.items():
            for trace_id in holders[key] & updates.keys():
                updates[trace_id].feedback[item.entry.id] = (
                    item.entry if trace_id == targets.get(key) else None
                )
        apply(indices, updates.values(), record_id)
        done += updates.values()
        writes = []
        for key, item in latest.items():
            if (update := updates.get(targets.get(key, ""))) and update.state.runs:
                item = item._replace(holder=update.trace_id, project=update.state.project)
                writes.append(item.write(key, update.partition))
            elif holders[key]:
                writes.append(item._replace(holder=None).write(key))
        if not (keys := indices.write(writes)):
            break
    return done


def find(indices: Indices, feedback_id: str, project: str | None) -> tuple[FeedbackEntry, str | None] | None:
    """With the id of the trace that holds it."""
    key = indices.in_catalog("feedback", feedback_id)
    held = _read(indices, [key]).get(key)
    return (held.entry, held.holder) if held and project in (None, held.project) else None


def delete(indices: Indices, feedback_id: str) -> None:
    """The catalog's entry goes last, so that asking again finishes a deletion that was cut short."""
    key = indices.in_catalog("feedback", feedback_id)
    for _ in attempts():
        if (held := _read(indices, [key]).get(key)) is None:
            return
        homes = [home for home, _ in _homes(indices, {held.entry.run_id}).values()]
        for trace_id, place in catalog.places(indices, set(filter(None, [held.holder, *homes]))).items():
            if place.partition:
                update, record_id = TraceUpdate(place.partition, trace_id, {}), changes.new_id()
                update.feedback[feedback_id] = None
                apply(indices, [update], record_id)
                changed = place.partition, trace_id, update.state.project
                changes.log(indices, changes.Record([changed]), record_id)
        if not indices.write([Write(key, None, held.version)], refresh=True):
            return


def _homes(indices: Indices, run_ids: set[str]) -> dict[str, tuple[str, str]]:
    """The trace and project of each run. A run also answers to the id that is made from its span id."""
    if not run_ids:
        return {}
    indices.refresh(indices.partitions)
    homes = {}
    for trace_id, run_id, project in _runs(indices, terms("run_id", run_ids)):
        homes[run_id] = trace_id, project
    if others := run_ids - homes.keys():
        made = terms("span_id", {span_id_of(run_id) for run_id in others})
        for trace_id, run_id, project in _runs(indices, made):
            homes.setdefault(id_from_span(trace_id, span_id_of(run_id)), (trace_id, project))
    return homes


def _runs(indices: Indices, clause: Body) -> Iterable[tuple[str, str, str]]:
    query, fields = every(term("kind", "run"), clause), ["kept.facts.id", "kept.project"]
    for hit in indices.scan(indices.partitions, query, ["trace_id", "span_id"], _source=fields):
        kept = hit["_source"]["kept"]
        yield hit["sort"][0], kept.get("facts", {}).get("id") or id_from_span(*hit["sort"]), kept["project"]
