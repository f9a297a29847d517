"""Where each trace is, what its open runs have said, which writers are alive, and the tokens."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import msgspec

from runtree.model import ids
from runtree.model.entries import ABANDONED_SECONDS, TextEntry
from runtree.store.engine import MOST_DECLARED
from runtree.store.facts import label
from runtree.store.merging import joined_text
from runtree.store.opensearch.clauses import every, term, within
from runtree.store.opensearch.cluster import ABSENT, Held, Key, Version, Write, attempts
from runtree.store.opensearch.layout import Indices
from runtree.store.opensearch.states import State
from runtree.store.results import Token

type Piece = tuple[str, int, int, str]  # a span id, then a text entry's number, offset and text


class Place(NamedTuple):
    """A trace's first write chooses its partition for good, so that all that comes later joins it."""

    partition: str | None  # None once it is deleted
    pieces: list[Piece]
    version: Version  # ABSENT for one that was only just made


def place_key(indices: Indices, trace_id: str) -> Key:
    return Key(indices.catalog, trace_id)


def places(indices: Indices, trace_ids: Iterable[str]) -> dict[str, Place]:
    keys = [place_key(indices, trace_id) for trace_id in trace_ids if trace_id]
    return {key.id: _place(held) for key, held in zip(keys, indices.get(keys), strict=True) if held}


def _place(held: Held) -> Place:
    if held.source["kind"] == "tombstone":
        return Place(None, [], held.version)
    return Place(held.source["partition"], list(map(tuple, held.source["kept"]["pieces"])), held.version)


def _placing(indices: Indices, trace_id: str, place: Place) -> Write:
    source = {"kind": "place", "partition": place.partition, "time_us": ids.now_us()}
    return Write(place_key(indices, trace_id), source | {"kept": {"pieces": place.pieces}}, place.version)


def claim(indices: Indices, starts_us: Mapping[str, int], writers: Iterable[str]) -> dict[str, Place]:
    """The place of each trace, made for its start if it has none. The heartbeats share the request."""
    beats = [
        Write(indices.in_catalog("writer", name), {"kind": "writer", "name": label(name), "time_us": now_us})
        for now_us in [ids.now_us()]
        for name in writers
    ]
    found: dict[str, Place] = {}
    for _ in attempts():
        found |= places(indices, starts_us.keys() - found.keys())
        made = {
            trace_id: Place(indices.partition_for(start_us), [], ABSENT)
            for trace_id, start_us in starts_us.items()
            if trace_id not in found
        }
        lost = indices.write([*beats, *(_placing(indices, *item) for item in made.items())])
        found |= {trace: place for trace, place in made.items() if place_key(indices, trace) not in lost}
        if not lost:
            break
    return found


def update_texts(
    indices: Indices, known: Mapping[str, Place], traces: Mapping[str, tuple[State, list[TextEntry]]]
) -> None:
    """Adds the new pieces, and takes away those of runs that have ended."""
    for _ in attempts():
        writes = []
        for trace_id, place in known.items():
            if trace_id in traces and place.partition:
                state, entries = traces[trace_id]
                given = [*place.pieces, *((new.span_id, new.number, new.offset, new.text) for new in entries)]
                pieces = {piece[:2]: piece for piece in sorted(given) if not state.has_ended(piece[0])}
                if list(pieces.values()) != place.pieces:
                    writes.append(_placing(indices, trace_id, place._replace(pieces=list(pieces.values()))))
        if not (known := places(indices, (key.id for key in indices.write(writes)))):
            return


def texts(place: Place, state: State) -> dict[str, str]:
    """A piece can cross with its run's end on another server, so the run has the last word."""
    return {
        span_id: joined_text(piece[2:] for piece in pieces)
        for span_id, pieces in groupby(place.pieces, itemgetter(0))
        if not state.has_ended(span_id)
    }


def _alive_since_us() -> int:
    return ids.now_us() - int(ABANDONED_SECONDS * 1_000_000)


def dead_writers(indices: Indices, among: Iterable[str | None]) -> set[str]:
    names = list({name for name in among if name is not None})
    beats = indices.get([indices.in_catalog("writer", name) for name in names])
    since_us = _alive_since_us()
    return {
        name for name, beat in zip(names, beats, strict=True) if not beat or beat.source["time_us"] < since_us
    }


def live_writers(indices: Indices) -> list[str]:
    indices.refresh(indices.catalog)
    query = every(term("kind", "writer"), within("time_us", gte=_alive_since_us()))
    return [hit["sort"][0] for hit in indices.scan(indices.catalog, query, ["name"], _source=False)]


def declare_project(indices: Indices, name: str) -> None:
    source = {"kind": "project", "time_us": ids.now_us(), "kept": {"name": name}}
    indices.write([Write(indices.in_catalog("project", name), source)], refresh=True)


def declared_projects(indices: Indices) -> list[str]:
    hits = indices.hits(
        indices.catalog, term("kind", "project"), sort=[{"time_us": "desc"}], size=MOST_DECLARED
    )
    return [hit["_source"]["kept"]["name"] for hit in hits]


def tokens(indices: Indices) -> list[Token]:
    hits = indices.scan(indices.catalog, term("kind", "token"), ["name"])
    return [msgspec.convert(hit["_source"]["kept"], Token) for hit in hits]


def set_token(indices: Indices, name: str, token: Token | None) -> None:
    key = indices.in_catalog("token", name)
    if token is None:
        for held in filter(None, indices.get([key])):
            revoked = indices.in_catalog("revoked", held.source["kept"]["digest"])
            indices.write([Write(revoked, {"kind": "revoked"}), Write(key, None)], refresh=True)
    elif not any(indices.get([indices.in_catalog("revoked", token.digest)])):
        indices.write([Write(key, {"kind": "token", "name": label(name), "kept": token})], refresh=True)
