"""The one redactor: what a run shows of a snapshot."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from runtree.model.faults import contain
from runtree.model.fields import DICT_TYPES, Json, Message, duplicate
from runtree.model.named_values import Range
from runtree.model.secret_names import LONGEST_NAME, is_secret_header, is_secret_name
from runtree.model.secrets import (
    REDACTED,
    any_secret,
    find_secrets,
    find_unfinished_secret,
    mask_ranges,
    mask_text,
)
from runtree.model.snapshot import Snapshot, unique_key, valid_text

type Rule = Callable[[str], str]


class Redactor:
    """Masks secrets by name and by form, then applies the user's `rules` to every string value."""

    def __init__(self, rules: tuple[Rule, ...] = ()) -> None:
        self._rules = rules

    def view(self, snapshot: Snapshot) -> Json:
        """The masked data. It may be the snapshot's own, so copy it before handing it out."""
        if snapshot.texts:
            if any_secret(snapshot.texts):
                snapshot.suspect = True
            snapshot.texts = []
        in_part = snapshot.in_pieces or snapshot.unfinished
        if not (snapshot.suspect or self._rules or in_part):
            return snapshot.data
        masked = snapshot.masked
        if masked is None or masked[0] is not self:
            data = _mask_across_pieces(snapshot) if in_part else snapshot.data
            masked = snapshot.masked = self, self._mask(data, snapshot.suspect)
        return masked[1]

    def name(self, name: str) -> str:
        """Names are left out of the user's rules: filters and searches depend on them."""
        return mask_text(name)

    def tag(self, tag: str) -> str:
        return self._apply_rules(mask_text(tag))

    def _mask(self, data: Json, suspect: bool) -> Json:
        kind = type(data)
        if kind is str:
            return self._apply_rules(mask_text(data) if suspect else data)
        if kind is list:
            if len(data) == 2 and type(data[0]) is type(data[1]) is str and is_secret_header(data[0]):
                return [mask_text(data[0]), REDACTED]
            return [self._mask(item, suspect) for item in data]
        if kind not in DICT_TYPES:
            return data
        masked = kind()
        for key, item in data.items():
            if suspect and _is_secret_field(key, item):
                item = REDACTED
            elif not (kind is Message and key == "role"):
                item = self._mask(item, suspect)
            masked[unique_key(self._key(key), masked)] = item
        return masked

    def _key(self, key: str) -> str:
        """A field's name is left out of the user's rules; a key that is data, such as an address, is not."""
        return mask_text(key) if key.isidentifier() else self.tag(key)

    def _apply_rules(self, text: str) -> str:
        for rule in self._rules:
            try:
                text = rule(text)
                if not isinstance(text, str):
                    raise TypeError(f"a redact function must return text, not {type(text).__name__}")
            except Exception as error:
                # The exception's own message may quote the value, so only its type is logged.
                contain(
                    error,
                    f"a redact function raised {type(error).__name__}; the value was dropped",
                    quote=False,
                )
                return REDACTED
            text = text if type(text) is str and text.isascii() else valid_text(text)
        return text


class _Unmasked(Redactor):
    def view(self, snapshot: Snapshot) -> Json:
        return snapshot.data

    def name(self, name: str) -> str:
        return name

    def tag(self, tag: str) -> str:
        return tag


DEFAULT_REDACTOR = Redactor()
NO_REDACTOR = _Unmasked()


def _is_secret_field(key: str, value: Json) -> bool:
    if len(key) > LONGEST_NAME or not is_secret_name(key):
        return False
    if value is None or type(value) is bool or value == "":
        return False
    return type(value) not in (int, float) or not key.lower().endswith("token")


def _mask_across_pieces(snapshot: Snapshot) -> Json:
    """Mask what shows only once chunks are read as one text, or only as the start of a key.

    Chunks of one shape carry their text in the same place, so strings are joined by their path.
    """
    holder = duplicate([snapshot.data])
    places: defaultdict[tuple[Any, ...], list[tuple[Any, Any]]] = defaultdict(list)

    def collect(container: Any, key: Any, path: tuple[Any, ...]) -> None:
        item = container[key]
        if type(item) is str:
            places[path].append((container, key))
        elif type(item) is list:
            for index in range(len(item)):
                collect(item, index, path)
        elif type(item) in DICT_TYPES:
            for name in item:
                collect(item, name, (*path, name))

    collect(holder, 0, ())
    for pieces in places.values():
        texts = [container[key] for container, key in pieces]
        joined = "".join(texts)
        ranges = find_secrets(joined) if len(texts) > 1 else []
        if snapshot.unfinished:
            ranges += find_unfinished_secret(joined)
        for index, local in _ranges_by_piece(texts, ranges).items():
            container, key = pieces[index]
            container[key] = mask_ranges(texts[index], local)
    return holder[0]


def _ranges_by_piece(texts: list[str], ranges: list[Range]) -> dict[int, list[Range]]:
    offsets = list(accumulate(map(len, texts), initial=0)) if ranges else []
    by_piece = defaultdict(list)
    for start, end in ranges:
        for index in range(bisect_right(offsets, start) - 1, bisect_left(offsets, end)):
            if texts[index]:
                by_piece[index].append((max(0, start - offsets[index]), end - offsets[index]))
    return by_piece
