"""Deletes traces. A tombstone comes first, so writers stop, and an interrupted deletion can be finished."""

from collections.abc import Sequence
from itertools import batched

from runtree.model import ids
from runtree.store.base import Progress
from runtree.store.deleting import REFUSING_DAYS
from runtree.store.opensearch import changes
from runtree.store.opensearch.catalog import place_key
from runtree.store.opensearch.clauses import either, every, exists, no, term, terms, within
from runtree.store.opensearch.cluster import Write
from runtree.store.opensearch.connection import Body
from runtree.store.opensearch.layout import DAY_US, Indices, period_end_us
from runtree.store.results import Located

_TRACES_AT_ONCE = 500
_OLDEST_FIRST = ["start_us", "trace_id"]
_TRACES = term("kind", "trace")


def clear(indices: Indices, trace_ids: Sequence[str]) -> None:
    indices.delete_matching(indices.partitions, terms("trace_id", trace_ids))
    indices.delete_matching(
        indices.catalog, either(terms("holder", trace_ids), terms("named_trace_id", trace_ids))
    )


class Eraser:
    def __init__(self, indices: Indices, progress: Progress | None) -> None:
        self._indices = indices
        self._progress = progress
        self.count = 0
        unfinished = every(term("kind", "tombstone"), exists("project"))
        indices.refresh(f"{indices.partitions},{indices.catalog}")
        for hits in batched(
            indices.scan(indices.catalog, unfinished, ["trace_id"]), _TRACES_AT_ONCE, strict=False
        ):
            self._finish([Located(hit["_id"], None, hit["_source"]["project"]) for hit in hits])
        expired = every(
            term("kind", "tombstone"), within("time_us", lt=ids.now_us() - REFUSING_DAYS * DAY_US)
        )
        silent = every(term("kind", "writer"), within("time_us", lt=ids.now_us() - DAY_US))
        indices.delete_matching(indices.catalog, either(expired, silent))

    def erase(self, query: Body) -> None:
        indices = self._indices
        found = indices.scan(indices.partitions, query, _OLDEST_FIRST, _source=["kept.row.project"])
        for hits in batched(found, _TRACES_AT_ONCE, strict=False):
            traces = [Located(hit["_id"], None, hit["_source"]["kept"]["row"]["project"]) for hit in hits]
            indices.write([self._tombstone(each.trace_id, each.project) for each in traces], refresh=True)
            self._finish(traces)
            self._advance(len(traces))

    def _tombstone(self, trace_id: str, project: str | None) -> Write:
        """It names the project until the trace is cleared."""
        source = {"kind": "tombstone", "trace_id": trace_id, "project": project, "time_us": ids.now_us()}
        return Write(place_key(self._indices, trace_id), source)

    def _finish(self, traces: list[Located]) -> None:
        clear(self._indices, [trace.trace_id for trace in traces])
        changes.log(self._indices, changes.Record(deleted=traces))
        self._indices.write([self._tombstone(trace.trace_id, None) for trace in traces], refresh=True)

    def _advance(self, count: int) -> None:
        self.count += count
        if self._progress is not None:
            self._progress(self.count)

    def prune_before(self, before_us: int, keep_failed: bool) -> None:
        indices = self._indices
        prunable = every(_prunable(keep_failed), within("start_us", lt=before_us))
        sources = [{"terms": {"field": "_index"}}]
        counts = dict.fromkeys(indices.request("GET", f"/{indices.partitions}/_alias"), (0, 0))
        for bucket in indices.buckets(indices.partitions, _TRACES, sources, old={"filter": prunable}):
            counts[bucket["key"][0]] = bucket["doc_count"], bucket["old"]["doc_count"]
        kept = []
        for name, (count, old) in counts.items():
            # One whose time is not over may be getting newer traces at this moment.
            is_over = (period_end_us(name) or 1 << 62) <= min(before_us, ids.now_us())
            if is_over and old == count:
                self._drop(name)
                self._advance(count)
            else:
                kept.append(name)
        self.erase(prunable)
        waiting = every(term("kind", "feedback"), within("time_us", lt=before_us))
        long_ago = within("time_us", lt=min(before_us, ids.now_us() - DAY_US))
        unclaimed = every(term("kind", "place"), no(terms("partition", kept)), long_ago)
        indices.delete_matching(indices.catalog, either(waiting, unclaimed))

    def _drop(self, partition: str) -> None:
        self._indices.delete_matching(self._indices.catalog, term("partition", partition))
        self._indices.request("DELETE", f"/{partition}", ignore=404)  # another server may have been first

    def prune_to(self, most_bytes: int, keep_failed: bool) -> None:
        """Takes every run to be the same size."""
        indices = self._indices
        indices.refresh(indices.partitions)
        if (used := self._bytes_used()) <= most_bytes:
            return
        runs = indices.aggregate(indices.partitions, _TRACES, {"sum": {"field": "run_count"}}).get("value", 0)
        excess, last_us = runs * (1 - most_bytes / used), None
        oldest = indices.scan(
            indices.partitions, _prunable(keep_failed), [*_OLDEST_FIRST, "run_count"], _source=False
        )
        for hit in oldest:
            last_us, _, run_count = hit["sort"]
            if (excess := excess - run_count) <= 0:
                break
        if last_us is not None:
            self.prune_before(last_us + 1, keep_failed)

    def _bytes_used(self) -> float:
        """In one copy of the partitions, less the share of deleted documents, which merging will free."""
        reply = self._indices.request("GET", f"/{self._indices.partitions}/_stats/docs,store")
        sizes = [index["primaries"] for index in reply.get("indices", {}).values()]
        return sum(
            size["store"]["size_in_bytes"] * live / (live + size["docs"]["deleted"])
            for size in sizes
            if (live := size.get("docs", {}).get("count"))
        )


def _prunable(keep_failed: bool) -> Body:
    return every(_TRACES, term("has_error", False) if keep_failed else None)
