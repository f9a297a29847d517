"""Finds words. The index names the packs that have all of a word's terms, and each is then checked."""

from collections.abc import Callable

from msgspec import Raw

from runtree.model.fields import Json
from runtree.store.facts import parsed
from runtree.store.filters import Filter
from runtree.store.results import Match
from runtree.store.searching import comparable, match_in, searched, text_of, words_of
from runtree.store.sharing import references, whole
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.grams import expression_for
from runtree.store.sqlite.packs import Packs, decode_run
from runtree.store.sqlite.sql import LISTED, listed
from runtree.wire.records import encode

FEW_PACKS = 500

_LONGEST_HINT = 200
_SMALL_TRACE_PACKS = 8


def candidates(db: Db, words: list[str], most_packs: int | None = None) -> set[int] | None:
    """The traces that may have every word. None where no word narrows them down to that many packs."""
    traces: set[int] | None = None
    for word in sorted(words, key=len, reverse=True):
        if traces is not None and len(traces) < 10:
            break
        if (packs := _packs_with(db, word, most_packs)) is not None:
            query = f"SELECT json_group_array(trace) FROM packs WHERE key IN {LISTED}"
            found = set(parsed(db.execute(query, [listed(packs)]).fetchone()[0]))
            traces = found if traces is None else traces & found
    return traces


def _packs_with(db: Db, word: str, most: int | None, keys: range = range(1 << 62)) -> list[int] | None:
    """Those that may have the word. None where they are too many, or the index cannot tell."""
    if (expression := expression_for(word, at_any_cost=most is None)) is None:
        return None
    limit = -1 if most is None else most + 1
    query = "SELECT rowid FROM search(?) WHERE rowid >= ? AND rowid < ? LIMIT ?"
    query = f"SELECT json_group_array(rowid) FROM ({query})"
    packs: list[int] = parsed(db.execute(query, (expression, keys.start, keys.stop, limit)).fetchone()[0])
    return None if len(packs) == limit else packs


def hints(where: Filter) -> list[str]:
    """Words that every match has in its searched text, so that the index serves these filters too."""
    texts = [where.name, where.model, *where.tag, *where.metadata.values()]
    usable = [text for text in texts if text and text not in ("true", "false") and len(text) < _LONGEST_HINT]
    return [word for text in usable[:8] if "\0" not in text for word in comparable(text).split()[:4]]


def _absent(spellings: list[bytes], encoded: bytes) -> list[bytes]:
    lowered = encoded.lower()
    absent = [spelling for spelling in spellings if spelling not in lowered]
    if absent and not encoded.isascii():  # folding all of Unicode takes ten times as long
        folded = encoded.decode().casefold().encode()
        return [spelling for spelling in absent if spelling not in folded]
    return absent


class TraceSearch:
    """Checks one trace's runs for the words, reading each shared value once."""

    def __init__(self, db: Db, trace: int, query: str | None) -> None:
        self._db = db
        self._trace = trace
        self._packs = Packs(db, trace)
        self._words = words_of(query)
        self._spellings = [encode(word)[1:-1] for word in self._words]  # as JSON has them
        self._in_values: dict[str, frozenset[str]] = {}
        query = "SELECT key FROM packs WHERE trace = ? ORDER BY key"
        keys = [key for (key,) in db.execute(query, (trace,))]
        self._likely_packs = (
            self._by_spelling(keys) if len(keys) <= _SMALL_TRACE_PACKS else self._by_index(keys)
        )

    def _by_spelling(self, keys: list[int]) -> set[int]:
        """All of the packs or none. It rules out most small traces without parsing them."""
        missing = self._spellings
        for key in keys:
            if not (missing := _absent(missing, self._packs.json(key))):
                return set(keys)
        return set()

    def _by_index(self, keys: list[int]) -> set[int]:
        """The packs that may have a word, and the later ones that refer to a value with one."""
        likely, span = set(), range(keys[0], keys[-1] + 1)
        for word in self._words:
            if (packs := _packs_with(self._db, word, FEW_PACKS, span)) is None:
                return set(keys)
            likely.update(packs)
        likely.intersection_update(keys)
        if 4 * len(likely) > len(keys):
            return set(keys)
        digests: set[str] = set()
        for key in keys:
            if key in likely or (digests and not digests.isdisjoint(references(self._packs.json(key)))):
                likely.add(key)
                digests.update(filter(self._in_value, self._packs.pack(key).values))
        return likely

    def in_trace(self) -> Callable[[], Match] | None:
        """If each word is in some run, what gives the match in the earliest run with the first word."""
        missing, first = set(self._words), None
        for pack, span_id in self._runs():
            found = self._in_run(pack, span_id)
            if first is None and self._words[0] in found:
                first = self._match(pack, span_id)
            missing -= found
            if not missing:
                return first
        return None

    def in_run(self, pack: int, span_id: str) -> Callable[[], Match] | None:
        has_all = pack in self._likely_packs and len(self._in_run(pack, span_id)) == len(self._words)
        return self._match(pack, span_id) if has_all else None

    def _runs(self) -> list[tuple[int, str]]:
        query = (
            f"SELECT pack, span_id FROM runs WHERE trace = ? AND pack IN {LISTED} ORDER BY start_us, span_id"
        )
        return self._db.execute(query, (self._trace, listed(self._likely_packs))).fetchall()

    def _match(self, pack: int, span_id: str) -> Callable[[], Match]:
        raw = self._packs.pack(pack).runs[span_id]
        return lambda: match_in(whole(decode_run(raw).run, self._packs.value), self._words[0])

    def _in_run(self, pack: int, span_id: str) -> frozenset[str]:
        return self._in(self._packs.pack(pack).runs.get(span_id), lambda raw: searched(decode_run(raw).run))

    def _in(self, raw: Raw | None, values_of: Callable[[Raw], list[Json]]) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        if raw is None:
            return found
        if len(_absent(self._spellings, bytes(raw))) < len(self._words):
            text = comparable(text_of(values_of(raw)))
            found = frozenset(word for word in self._words if word in text)
        return found.union(*map(self._in_value, references(raw)))

    def _in_value(self, digest: str) -> frozenset[str]:
        if digest not in self._in_values:
            self._in_values[digest] = self._in(self._packs.raw_value(digest), lambda raw: [parsed(raw)])
        return self._in_values[digest]
