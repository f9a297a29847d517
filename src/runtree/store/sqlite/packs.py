"""Bodies on disk. What one write adds to a trace is compressed together, and indexed as one text."""

from collections.abc import Iterator
from compression import zstd

import msgspec
from msgspec import Raw, Struct

from runtree.model.fields import Json
from runtree.store.facts import parsed
from runtree.store.merging import Merged
from runtree.store.searching import searched, texts_in
from runtree.store.sharing import UNREADABLE, references
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.grams import terms_of
from runtree.wire.records import encode

# Larger packs compress better, and smaller ones let the index rule out more.
_FULL_BYTES = 32_000
_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class Pack(Struct, gc=False):
    """It never changes. A run that does is written again, and its row names the new pack."""

    runs: dict[str, Raw] = {}  # each a folded `Merged`, by span id
    values: dict[str, Raw] = {}  # by digest


_decode_pack = msgspec.json.Decoder(Pack).decode
decode_run = msgspec.json.Decoder(Merged).decode


def _expanded(data: bytes) -> bytes:
    """A pack's JSON. A damaged pack fails its checksum, and is empty."""
    try:
        return zstd.decompress(data) or b"{}"
    except zstd.ZstdError, TypeError:
        return b"{}"


def unpacked(data: bytes) -> Pack:
    return _decode_pack(_expanded(data))


def indexed_text(values: list[Json]) -> str:
    return terms_of(set(texts_in(values)))


def searched_in(pack: Pack) -> list[Json]:
    return [
        *map(parsed, pack.values.values()),
        *(searched(decode_run(raw).run) for raw in pack.runs.values()),
    ]


class Packs:
    """Reads one trace's packs, each at most once."""

    def __init__(self, db: Db, trace: int, at_hand: dict[str, Json] | None = None) -> None:
        self._db = db
        self._trace = trace
        self._packs: dict[int, Pack] = {}
        self._latest = 0, b""
        self._raw_values: dict[str, Raw] = {}
        self._values = dict(at_hand or {})

    def json(self, key: int) -> bytes:
        """The latest is kept, since it is often parsed next."""
        if self._latest[0] != key:
            row = self._db.execute("SELECT data FROM packs WHERE key = ?", (key,)).fetchone()
            self._latest = key, _expanded(row[0] if row else b"")
        return self._latest[1]

    def pack(self, key: int) -> Pack:
        if key not in self._packs:
            self._packs[key] = _decode_pack(self.json(key))
            self._raw_values |= self._packs[key].values
        return self._packs[key]

    def run(self, pack: int, span_id: str) -> Merged | None:
        raw = self.pack(pack).runs.get(span_id)
        return None if raw is None else decode_run(raw)

    def raw_value(self, digest: str) -> Raw | None:
        if digest not in self._raw_values:
            query = "SELECT pack FROM shared WHERE trace = ? AND digest = ?"
            for (key,) in self._db.execute(query, (self._trace, digest)).fetchall():
                self.pack(key)
        return self._raw_values.get(digest)

    def value(self, digest: str) -> Json:
        if digest not in self._values:
            raw = self.raw_value(digest)
            self._values[digest] = UNREADABLE if raw is None else parsed(raw)
        return self._values[digest]


class Packer:
    """Writes the packs of one transaction."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._compressor = zstd.ZstdCompressor(options=_COMPRESSION)
        self._texts: list[tuple[int, str]] = []
        self._shared: list[tuple[int, str, int]] = []

    def add(self, trace: int, runs: list[Merged], new_values: dict[str, Json]) -> Iterator[int]:
        """Gives each run's pack. Of the values, those that the runs refer to are taken out and kept."""
        pack, size = Pack(), 0
        texts: list[Json] = []
        for run in runs:
            encoded = encode(run)
            pack.runs[run.run.span_id] = Raw(encoded)
            texts += searched(run.run)
            size += len(encoded)
            pending = references(encoded) if new_values else []
            while pending:
                if (value := new_values.pop(digest := pending.pop(), None)) is not None:
                    encoded = encode(value)
                    pack.values[digest] = Raw(encoded)
                    texts.append(value)
                    size += len(encoded)
                    if type(value) is not str:
                        pending += references(encoded)
            if size >= _FULL_BYTES or run is runs[-1]:
                yield from [self._insert(trace, pack, texts)] * len(pack.runs)
                pack, size, texts = Pack(), 0, []

    def _insert(self, trace: int, pack: Pack, texts: list[Json]) -> int:
        data = self._compressor.compress(encode(pack), zstd.ZstdCompressor.FLUSH_FRAME)
        key = self._db.execute("INSERT INTO packs (trace, data) VALUES (?, ?)", (trace, data)).lastrowid or 0
        self._texts.append((key, indexed_text(texts)))
        self._shared += [(trace, digest, key) for digest in pack.values]
        return key

    def finish(self) -> None:
        """Last, since many statements make the index write out what it holds as one more segment."""
        self._db.executemany("INSERT INTO shared VALUES (?, ?, ?)", self._shared)
        self._db.executemany("INSERT INTO search (rowid, terms) VALUES (?, ?)", self._texts)
