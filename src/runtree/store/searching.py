"""The text that a search looks in, and the words that it looks for."""

import re
from bisect import bisect_left

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.store.results import Match
from runtree.store.sharing import MARK

MOST_WORDS = 64

_REFERENCE_LENGTH = 17
_SHORTEST_MEDIA = 1000
_MEDIA = re.compile(r"(?:data:[^,]{0,100},)?[A-Za-z0-9+/_-]{1000,}+=*")
_BEFORE, _AFTER = 60, 120


def words_of(query: str | None) -> list[str]:
    words = list(dict.fromkeys(comparable(query or "").split()))
    if len(words) > MOST_WORDS:
        raise ValueError(f"q has {len(words):,} different words; search for at most {MOST_WORDS}")
    return words


def comparable(text: str) -> str:
    return text.casefold().replace("\0", " ")


def searched(run: RunEntry) -> list[Json]:
    """The values of a run, folded or whole, that are searched."""
    events = [(run.events or [])]
    metadata = list((run.metadata or {}).values())
    return [run.inputs, run.outputs, run.error, *events, run.name, run.model, run.tags, metadata]


def text_of(values: list[Json]) -> str:
    """Strings and numbers, without keys, messages' roles, base64 media, vectors and references."""
    texts: list[str] = []
    _collect(values, texts)
    return "\n".join(texts)


def _collect(container: Json, texts: list[str]) -> None:
    is_vector = (
        type(container) is list and len(container) > 16 and type(container[0]) is type(container[-1]) is float
    )
    if is_vector:
        return
    role = container.get("role") if type(container) is dict and "content" in container else None
    for item in container.values() if type(container) is dict else container:
        kind = type(item)
        if kind is str:
            if len(item) >= _SHORTEST_MEDIA:
                if not _MEDIA.fullmatch(item):
                    texts.append(item)
            elif item != role and (len(item) != _REFERENCE_LENGTH or item[0] != MARK):
                texts.append(item)
        elif kind is dict or kind is list:
            _collect(item, texts)
        elif kind is int or kind is float:
            texts.append(str(item))


def match_in(run: RunEntry, word: str) -> Match:
    """The stretch of a whole run's text around a word that it has."""
    text = text_of(searched(run))
    folded = comparable(text)
    place = max(folded.find(word), 0)
    if len(folded) != len(text):  # some letters fold to two
        place = bisect_left(range(len(text)), place, key=lambda end: len(text[:end].casefold()))
    start, end = max(place - _BEFORE, 0), place + len(word) + _AFTER
    stretch = " ".join(text[start:end].split())
    return Match(run.span_id, run.name or "", "…" * (start > 0) + stretch + "…" * (end < len(text)))
