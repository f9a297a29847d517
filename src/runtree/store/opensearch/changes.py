"""The log of recent writes. It has one shard, whose sequence numbers order them whatever the clocks say."""

import uuid
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from runtree.model import ids
from runtree.store.opensearch import reading
from runtree.store.opensearch.clauses import every, within
from runtree.store.opensearch.cluster import Key, Write
from runtree.store.opensearch.connection import ReplyError
from runtree.store.opensearch.documents import trace_key
from runtree.store.opensearch.layout import Indices
from runtree.store.paging import cursor_of, key_of
from runtree.store.results import Changes, Located

KEPT_US = 3_600_000_000

_ENOUGH = 1000
_RECORDS_AT_ONCE = 100


class Record(Struct, omit_defaults=True):
    traces: Sequence[tuple[str, str, str]] = ()  # each one's partition, id and project
    deleted: Sequence[Located] = ()
    speaking: Sequence[Located] = ()


def new_id() -> str:
    return uuid.uuid7().hex


def missing(indices: Indices, record_ids: set[str]) -> set[str]:
    """Those that were never written, or have been trimmed."""
    keys = [Key(indices.changes, record_id) for record_id in record_ids if record_id]
    return {key.id for key, held in zip(keys, indices.get(keys, _source="time_us"), strict=True) if not held}


def log(indices: Indices, record: Record, record_id: str = "") -> None:
    """Only after the writes that it names, since a reader fetches those."""
    if record.traces or record.deleted or record.speaking:
        key = Key(indices.changes, record_id or new_id())
        indices.write([Write(key, {"time_us": ids.now_us(), "kept": record})])


def trim(indices: Indices) -> None:
    indices.delete_matching(indices.changes, every(within("time_us", lt=ids.now_us() - KEPT_US)))


def since(indices: Indices, cursor: str | None, project: str | None) -> Changes:
    given = key_of(cursor, int)
    end = _count_written(indices)
    if given is None or given[0] >= end:
        return Changes(cursor_of((end,)))
    indices.refresh(indices.changes)
    traces: dict[Key, None] = {}
    deleted: dict[Located, None] = {}
    speaking: dict[Located, None] = {}
    query = every(within("_seq_no", gte=given[0], lt=end))
    for hit in indices.scan(indices.changes, query, ["_seq_no"], _RECORDS_AT_ONCE, preference="_primary"):
        record = msgspec.convert(hit["_source"]["kept"], Record)
        traces |= {trace_key(*trace[:2]): None for trace in record.traces if project in (None, trace[2])}
        deleted |= {trace: None for trace in record.deleted if project in (None, trace.project)}
        speaking |= {run: None for run in record.speaking if project in (None, run.project)}
        if len(traces) + len(deleted) + len(speaking) >= _ENOUGH:
            end = hit["sort"][0] + 1
            break
    rows = [row for row in reading.traces_at(indices, list(traces)) if project in (None, row.project)]
    return Changes(cursor_of((end,)), rows, list(deleted), list(speaking))


def _count_written(indices: Indices) -> int:
    """Writes can finish out of order. Up to the primary's checkpoint, none is still under way."""
    wanted = "indices.*.shards.*.routing.primary,indices.*.shards.*.seq_no.local_checkpoint"
    reply = indices.request("GET", f"/{indices.changes}/_stats/indexing", level="shards", filter_path=wanted)
    for index in reply.get("indices", {}).values():
        for copy in index["shards"]["0"]:
            if copy["routing"]["primary"] and "seq_no" in copy:
                return int(copy["seq_no"]["local_checkpoint"]) + 1
    raise ReplyError(f"{indices.target} has no live shard for its changes; see to the cluster's health")
