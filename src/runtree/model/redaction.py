"""The one redactor: what a run shows of a snapshot."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import accumulate, batched
from typing import Any

from runtree.model.faults import contain
from runtree.model.fields import DICT_TYPES, Json, Message, duplicate
from runtree.model.secret_names import LONGEST_NAME, is_count, is_secret_name, is_working_folder
from runtree.model.secret_places import is_schema, secret_indexes, secret_label
from runtree.model.secrets import (
    REDACTED,
    any_secret,
    find_secrets,
    find_unfinished_secret,
    mask_ranges,
    mask_text,
)
from runtree.model.snapshot import Snapshot, unique_key, valid_text
from runtree.model.value_ranges import Range

type Rule = Callable[[str], str]

# What a JSON schema says of a secret without giving one away, as `default` or `examples` might.
_SCHEMA_WORDS = frozenset(
    {"type", "title", "description", "format", "pattern", "minLength", "maxLength", "$ref"}
)
_SMALL_BYTES, _GROUP = 4096, 64


class Redactor:
    """Masks secrets by name and by form, then applies the user's `rules` to every string value."""

    def __init__(self, rules: tuple[Rule, ...] = ()) -> None:
        self._rules = rules

    @property
    def has_rules(self) -> bool:
        return bool(self._rules)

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
            items = [self._mask(item, suspect) for item in data]
            for index in secret_indexes(data):
                items[index] = self._mask_secret(data[index - 1], data[index])
            return items
        if kind not in DICT_TYPES:
            return data
        masked = kind()
        label = secret_label(data) if suspect else None
        for key, item in data.items():
            if suspect and len(key) <= LONGEST_NAME and is_secret_name(key):
                item = self._mask_secret(key, item)
            elif label and key in ("value", "Value"):
                item = self._mask_secret(label, item)
            elif key == "required" and _lists_properties(item, data):
                item = [self._key(name) for name in item]
            elif not (kind is Message and key == "role"):
                item = self._mask(item, suspect)
            masked[unique_key(self._key(key), masked)] = item
        return masked

    def _mask_secret(self, name: str, value: Json) -> Json:
        """What shows of a value whose name is a secret's."""
        if _is_no_secret(name, value):
            return self._mask(value, True)
        if not is_schema(value):
            return REDACTED
        masked: dict[str, Json] = {}
        for key, item in value.items():
            if key in _SCHEMA_WORDS:
                item = self._mask(item, True)
            elif key in ("anyOf", "oneOf", "allOf") and type(item) is list:
                item = [self._mask_secret(name, option) for option in item]
            else:
                item = self._mask_secret(name, item)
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


def scan_together(snapshots: Iterable[Snapshot]) -> None:
    """Spare small snapshots the fixed cost of a scan each. Those beside a secret are left as they are."""
    small = [snapshot for snapshot in snapshots if snapshot.size < _SMALL_BYTES]
    for group in batched(small, _GROUP, strict=False):
        texts = []
        for snapshot in group:
            texts += snapshot.texts
        if not any_secret(texts):
            for snapshot in group:
                snapshot.texts = []


def _is_no_secret(name: str, value: Json) -> bool:
    if type(value) is str:
        return not value or is_working_folder(name, value)
    return value is None or type(value) is bool or (type(value) in (int, float) and is_count(name, value))


def _lists_properties(names: Json, schema: dict[str, Json]) -> bool:
    properties = schema.get("properties")
    if type(names) is not list or type(properties) is not dict:
        return False
    return all(type(name) is str and name in properties for name in names)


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
