"""The text that a search looks in, and the words that it looks for."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.store.results import Match
from runtree.store.sharing import MARK

MOST_WORDS = 64

_REFERENCE_LENGTH = 17
_SHORTEST_VECTOR = 32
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
    values = [run.inputs, run.outputs, run.error, run.events, run.name, run.model, *(run.tags or ())]
    return [*filter(None, values), *(run.metadata or {}).values()]


def text_of(values: list[Json]) -> str:
    return "\n".join(texts_in(values))


def texts_in(values: list[Json]) -> list[str]:
    """Strings and numbers, without keys, messages' roles and usage, base64 media, vectors and references."""
    texts: list[str] = []
    _collect(values, None, texts)
    return texts


def _collect(items: Iterable[Json], role: Json, texts: list[str]) -> None:
    for item in items:
        kind = type(item)
        if kind is str:
            size = len(item)
            if size == _REFERENCE_LENGTH and item[0] == MARK:
                continue
            if item != role and (size < _SHORTEST_MEDIA or not _MEDIA.fullmatch(item)):
                texts.append(item)
        elif kind is dict:
            own_role = item.get("role") if "content" in item else None
            if own_role and type(usage := item.get("usage")) is dict:
                _collect([value for value in item.values() if value is not usage], own_role, texts)
            else:
                _collect(item.values(), own_role, texts)
        elif kind is list:
            if len(item) < _SHORTEST_VECTOR or not (type(item[0]) is type(item[-1]) is float):
                _collect(item, None, texts)
        elif kind is int or kind is float:
            texts.append(str(item))


def match_in(run: RunEntry, word: str) -> Match:
    """The stretch around a word of the first value that has it, in a whole run."""
    text = next((text for text in texts_in(searched(run)) if word in comparable(text)), "")
    folded = comparable(text)
    place = max(folded.find(word), 0)
    if len(folded) != len(text):  # some letters fold to two
        place = bisect_left(range(len(text)), place, key=lambda end: len(text[:end].casefold()))
    start, end = max(place - _BEFORE, 0), place + len(word) + _AFTER
    stretch = " ".join(text[start:end].split())
    return Match(run.span_id, run.name or "", "…" * (start > 0) + stretch + "…" * (end < len(text)))
