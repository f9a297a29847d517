"""Finds words. The index names the packs that have all of a word's trigrams, and each is then checked."""

from collections.abc import Callable, Iterator

from msgspec import Raw

from runtree.model.fields import Json
from runtree.store.facts import parsed
from runtree.store.filters import Filter
from runtree.store.results import Match
from runtree.store.searching import comparable, match_in, searched, text_of, words_of
from runtree.store.sharing import references, whole
from runtree.store.sqlite.connections import Db
from runtree.store.sqlite.packs import Packs, decode_run
from runtree.store.sqlite.sql import LISTED, listed
from runtree.wire.records import encode

FEW_PACKS = 500

_MOST_TRIGRAMS = 32
_MOST_EXPANSIONS = 500
_LONGEST_HINT = 200


def candidates(db: Db, words: list[str], most_packs: int | None = None) -> set[int] | None:
    """The traces that may have every word. None where no word narrows them down to that many packs."""
    traces: set[int] | None = None
    for word in sorted(words, key=len, reverse=True):
        if (traces is not None and len(traces) < 10) or (expression := _expression(db, word)) is None:
            continue
        limit = -1 if most_packs is None else most_packs + 1
        query = "SELECT json_group_array(rowid) FROM (SELECT rowid FROM search(?) LIMIT ?)"
        packs = parsed(db.execute(query, (expression, limit)).fetchone()[0]) if expression else []
        if len(packs) != limit:
            query = f"SELECT json_group_array(trace) FROM packs WHERE key IN {LISTED}"
            found = set(parsed(db.execute(query, [listed(packs)]).fetchone()[0]))
            traces = found if traces is None else traces & found
    return traces


def hints(where: Filter) -> list[str]:
    """Words that every match has in its searched text, so that the index serves these filters too."""
    texts = [where.name, where.model, *where.tag, *where.metadata.values()]
    usable = [text for text in texts if text and text not in ("true", "false") and len(text) < _LONGEST_HINT]
    return [
        word
        for text in usable[:8]
        if "\0" not in text
        for word in comparable(text).split()[:4]
        if len(word) > 2
    ]


def _expression(db: Db, word: str) -> str | None:
    """None where the index is no help."""
    if len(word) >= 3:
        step = len(word) // _MOST_TRIGRAMS + 1
        return " AND ".join({_quoted(word[start : start + 3]) for start in range(0, len(word) - 2, step)})
    if len(word) == 1 and word.isascii() and word.isalnum():
        return None
    query = "SELECT term FROM search_terms WHERE term >= ? AND term <= ? LIMIT ?"
    terms = db.execute(query, (word, word + "\U0010ffff" * 2, _MOST_EXPANSIONS)).fetchall()
    return " OR ".join(_quoted(term) for (term,) in terms) if len(terms) < _MOST_EXPANSIONS else None


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'


class TraceSearch:
    """Checks one trace's runs for the words, reading each shared value once."""

    def __init__(self, db: Db, trace: int, query: str | None) -> None:
        self._db = db
        self._trace = trace
        self._packs = Packs(db, trace)
        self._words = words_of(query)
        self._spellings = [(word, encode(word)[1:-1].decode()) for word in self._words]
        self._in_values: dict[str, frozenset[str]] = {}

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
        return self._match(pack, span_id) if len(self._in_run(pack, span_id)) == len(self._words) else None

    def _runs(self) -> Iterator[tuple[int, str]]:
        query = "SELECT pack, span_id FROM runs WHERE trace = ? ORDER BY start_us, span_id"
        return iter(self._db.execute(query, (self._trace,)).fetchall())

    def _match(self, pack: int, span_id: str) -> Callable[[], Match]:
        raw = self._packs.pack(pack).runs[span_id]
        return lambda: match_in(whole(decode_run(raw).run, self._packs.value), self._words[0])

    def _in_run(self, pack: int, span_id: str) -> frozenset[str]:
        return self._in(self._packs.pack(pack).runs.get(span_id), lambda raw: searched(decode_run(raw).run))

    def _in(self, raw: Raw | None, values_of: Callable[[Raw], list[Json]]) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        if raw is None:
            return found
        encoded = str(raw, "utf-8").casefold()
        if any(spelling in encoded for _, spelling in self._spellings):
            text = comparable(text_of(values_of(raw)))
            found = frozenset(word for word in self._words if word in text)
        for digest in references(raw):
            if digest not in self._in_values:
                self._in_values[digest] = self._in(self._packs.raw_value(digest), lambda raw: [parsed(raw)])
            found |= self._in_values[digest]
        return found
