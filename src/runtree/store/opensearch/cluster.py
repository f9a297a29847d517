"""Reads, writes and searches documents. A reply that lacks an item or a shard is an error."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from runtree.store.errors import StoreBusyError
from runtree.store.opensearch.connection import REPLY_SECONDS, Body, Connection, ReplyError
from runtree.wire.records import encode

type Version = tuple[int, int]

ABSENT: Version = (-1, -1)
SCAN_SIZE = 1000

_BULK_BYTES = 8 << 20
_SECONDS_PER_MIB = 10
_GET_SIZE = 2000
_CONFLICT, _MISSING = 409, 404
_CONTENTION_SECONDS = 20
_SHARD_WAITS = (0.05, 0.15, 0.3, 0.5, 1)  # a shard that is being made or promoted is soon there
_LONG_SECONDS = 3600
# A closed index must fail a search, which would otherwise pass over it.
_EVERY_INDEX = {"expand_wildcards": "open,closed"}


class Key(NamedTuple):
    index_name: str
    id: str
    routing: str | None = None


class Held(NamedTuple):
    source: Body
    version: Version


class Write(NamedTuple):
    key: Key
    source: object | None  # None deletes it
    over: Version | None = None  # what must be there still, or None for anything


class Cluster(Connection):
    def get(self, keys: Sequence[Key], **options: object) -> list[Held | None]:
        """As last written, with no need of a refresh."""
        return [
            held
            for some in batched(keys, _GET_SIZE, strict=False)
            for held in _patiently(self._get, some, options)
        ]

    def _get(self, keys: Sequence[Key], options: Body) -> list[Held | None]:
        docs = [{"_index": key.index_name, "_id": key.id, "routing": key.routing or key.id} for key in keys]
        found: list[Held | None] = []
        for doc in self.request("POST", "/_mget", {"docs": docs}, **options)["docs"]:
            if "error" in doc and doc["error"].get("type") != "index_not_found_exception":
                raise self.failure(503, doc["error"])
            is_there = doc.get("found")
            found.append(Held(doc["_source"], (doc["_seq_no"], doc["_primary_term"])) if is_there else None)
        return found

    def write(self, writes: Sequence[Write], *, refresh: bool = False) -> set[Key]:
        """Returns the keys that another writer changed first. All the others are on every copy's disk."""
        conflicts = set()
        for some, body in _bulks(writes):
            wanted = "items.*.status,items.*.error"
            # Giving up does not stop the work, so a large run that was sent again would only take longer.
            seconds = REPLY_SECONDS + _SECONDS_PER_MIB * (len(body) >> 20)
            reply = self.request(
                "POST", "/_bulk", body, seconds, refresh=refresh, timeout="10s", filter_path=wanted
            )
            if len(reply.get("items", ())) != len(some):
                raise self.stranger()
            for write, item in zip(some, reply["items"], strict=True):
                [outcome] = item.values()
                status = outcome["status"]
                if status == _CONFLICT:
                    conflicts.add(write.key)
                elif status >= 300 and not (status == _MISSING and write.source is None):
                    raise self.failure(status, outcome.get("error"))
        return conflicts

    def refresh(self, indices: str) -> None:
        """Lets searches find all that any process has written."""
        self.search(indices, {"match_none": {}}, size=0)  # it fails at once where a refresh would hang
        _patiently(self._refresh, indices)

    def _refresh(self, indices: str) -> None:
        self._check_failures(self.request("POST", f"/{indices}/_refresh"))

    def search(self, indices: str, query: Body, *, preference: str = "", **body: object) -> Body:
        options = _EVERY_INDEX | ({"preference": preference} if preference else {})
        return _patiently(self._search, indices, {"query": query, "track_total_hits": False} | body, options)

    def _search(self, indices: str, body: Body, options: Body) -> Body:
        reply = self.request(
            "POST", f"/{indices}/_search", body, allow_partial_search_results=False, **options
        )
        self._check_failures(reply)
        if reply["timed_out"] or reply["_shards"]["successful"] < reply["_shards"]["total"]:
            raise ReplyError(f"{self.target} did not hear from every shard; see to the cluster's health")
        return reply

    def _check_failures(self, reply: Body) -> None:
        for failure in reply["_shards"].get("failures", ()):
            raise self.failure(503, failure["reason"])

    def hits(self, indices: str, query: Body, **body: Any) -> list[Body]:
        return list(self.search(indices, query, **body)["hits"]["hits"])

    def aggregate(self, indices: str, query: Body, aggregation: Body, **body: Any) -> Body:
        """Empty while there is no index."""
        reply = self.search(indices, query, size=0, aggs={"it": aggregation}, **body)
        return dict(reply.get("aggregations", {}).get("it", {}))

    def scan(
        self, indices: str, query: Body, sort: list[Any], size: int = SCAN_SIZE, **body: Any
    ) -> Iterator[Body]:
        """Every hit. No two may sort alike."""
        while True:
            yield from (hits := self.hits(indices, query, sort=sort, size=size, **body))
            if len(hits) < size:
                return
            body["search_after"] = hits[-1]["sort"]

    def buckets(self, indices: str, query: Body, sources: list[Body], **aggs: Body) -> Iterator[Body]:
        """Every combination of the sources' values, in order, as `key`."""
        named = [{str(place): source} for place, source in enumerate(sources)]
        composite: Body = {"size": 5 * SCAN_SIZE, "sources": named}
        while True:
            reply = self.aggregate(indices, query, {"composite": composite, "aggs": aggs})
            for bucket in (buckets := reply.get("buckets", [])):
                yield bucket | {"key": [bucket["key"][str(place)] for place in range(len(sources))]}
            if len(buckets) < composite["size"]:
                return
            composite["after"] = reply["after_key"]

    def delete_matching(self, indices: str, query: Body) -> None:
        for _ in attempts():
            self.refresh(indices)
            path = f"/{indices}/_delete_by_query"
            try:
                reply = self.request(
                    "POST", path, {"query": query}, _LONG_SECONDS, conflicts="proceed", refresh=True
                )
            except ReplyError as error:
                if error.status != _MISSING:  # another process has dropped an index meanwhile
                    raise
                continue
            if reply["failures"] or reply["timed_out"]:
                raise ReplyError(f"{self.target} could not delete from every shard; try again")
            if not reply["version_conflicts"]:
                return


def attempts() -> Iterator[int]:
    """Paces the tries of a write that loses to other writers. It ends only by raising."""
    deadline, number = time.monotonic() + _CONTENTION_SECONDS, 0
    while number < 5 or time.monotonic() < deadline:
        yield number
        time.sleep(random.SystemRandom().uniform(0, min(0.005 * 2**number - 0.005, 0.25)))
        number = min(number + 1, 10)
    raise StoreBusyError("too many writers are changing one trace at once; try again")


def _patiently[**P, T](read: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    for seconds in _SHARD_WAITS:
        try:
            return read(*arguments, **options)
        except ReplyError as error:
            if error.status < 500:
                raise
        time.sleep(seconds)
    return read(*arguments, **options)


def _bulks(writes: Sequence[Write]) -> Iterator[tuple[Sequence[Write], bytes]]:
    lines: list[bytes] = []
    first = size = 0
    for end, (key, source, over) in enumerate(writes, 1):
        where: Body = {"_index": key.index_name, "_id": key.id}
        if key.routing:
            where["routing"] = key.routing
        if over and over != ABSENT:
            where["if_seq_no"], where["if_primary_term"] = over
        lines.append(encode({"delete" if source is None else "create" if over == ABSENT else "index": where}))
        if source is not None:
            lines.append(encode(source))
        size += len(lines[-1])
        if size >= _BULK_BYTES or end == len(writes):
            yield writes[first:end], b"\n".join([*lines, b""])
            lines, first, size = [], end, 0
