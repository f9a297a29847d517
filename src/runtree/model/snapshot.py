"""The one serialiser: plain JSON data of a value as it is now."""

import math
import sys
from itertools import islice
from typing import Any

from runtree.model import limits
from runtree.model.converters import converter_for
from runtree.model.faults import contain
from runtree.model.fields import Fields, Json, Keyed, Message
from runtree.model.reading import placeholder
from runtree.model.secrets import find_secrets, is_secret_header, is_secret_name, without_unfinished_word

_ITEM_BYTES = 64  # roughly what an item costs in memory beside its text
_SHORT_TEXT = 64  # never worth replacing with a mark
_LONG_CONTAINER = 32

# Keys that need no cleaning or masking. Most programs use the same few over and over.
_plain_keys: set[str] = set()


class Snapshot:
    """Unmasked data that nothing else refers to or changes, and what masking needs to know of it.

    `texts` are its strings that have not been scanned yet. `suspect` says that it has to be
    masked whatever they hold. `in_pieces` marks a list of chunks, and `unfinished` text that was
    broken off; either may hold part of a secret.
    """

    __slots__ = ("data", "in_pieces", "masked", "size", "suspect", "texts", "unfinished")

    def __init__(self, data: Json, size: int, texts: list[str], suspect: bool) -> None:
        self.data = data
        self.size = size
        self.texts = texts
        self.suspect = suspect
        self.in_pieces = self.unfinished = False
        self.masked: tuple[object, Json] | None = None

    def __or__(self, other: Snapshot) -> Snapshot:
        """Merge two snapshots of dicts."""
        if not (self.data and other.data):
            return self if self.data else other
        texts = self.texts + other.texts  # read before `suspect`, which a scan sets first
        return Snapshot(self.data | other.data, self.size + other.size, texts, self.suspect or other.suspect)


NO_FIELDS = Snapshot({}, 0, [], False)


def snapshot(value: object, text_bytes: int = limits.TEXT_BYTES) -> Snapshot:
    """Copy the containers and share the strings. Never raises, and runs none of the program's code."""
    copier = _Copier(text_bytes)
    data = copier.copy(value)
    size = copier.text_granted - copier.text_left + (copier.items_granted - copier.items_left) * _ITEM_BYTES
    return Snapshot(data, size, copier.texts, copier.suspect)


def whole_snapshot(value: object) -> Snapshot:
    """A snapshot with no limit on text, for what a stream's reader is waiting for."""
    return snapshot(value, sys.maxsize)


def valid_text(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which no encoder accepts."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cut_text(text: str, keep_bytes: int, more_bytes: int = 0) -> str:
    """The start of `text` and a mark that counts the rest, with `more_bytes` that are already gone."""
    encoded = text[:keep_bytes].encode(errors="surrogatepass")
    kept = without_unfinished_word(encoded[:keep_bytes].decode(errors="ignore"))
    return f"{kept}<cut: {byte_size(text) - byte_size(kept) + more_bytes} more bytes>"


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


class _Copier:
    __slots__ = (
        "cuts",
        "items_granted",
        "items_left",
        "path",
        "suspect",
        "text_granted",
        "text_left",
        "texts",
    )

    def __init__(self, text_bytes: int) -> None:
        self.text_left = self.text_granted = text_bytes
        self.items_left = self.items_granted = limits.ITEMS
        self.cuts = 0
        self.path: set[int] = set()
        self.texts: list[str] = []
        self.suspect = False

    def copy(self, value: Any) -> Json:
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool:
            return value
        if kind is int:
            if -(1 << 63) <= value < 1 << 64:
                return value
            return str(value) if value.bit_length() < 2000 else f"<int: {value.bit_length()} bits>"
        if kind is float:
            if math.isfinite(value):
                return value
            return "NaN" if value != value else "Infinity" if value > 0 else "-Infinity"
        identity, path = id(value), self.path
        if identity in path:
            return "<cycle>"
        if len(path) >= limits.DEPTH:
            return "<cut: nested too deeply>"
        path.add(identity)
        try:
            if kind is dict or kind is Message or kind is Fields or kind is Keyed:
                return self._dict(value, kind())
            if kind is list or kind is tuple:
                return self._list(value)
            return self.copy(converter_for(kind)(value))
        except RecursionError:
            return "<cut: nested too deeply>"
        except Exception as error:
            contain(error, f"a value could not be recorded and shows as {placeholder(value)}")
            return placeholder(value)
        finally:
            path.remove(identity)

    def _text(self, text: str) -> str:
        size = len(text)
        if size <= self.text_left and not text.isascii():
            try:
                size = len(text.encode())
            except UnicodeEncodeError:
                return self._text(valid_text(text))
        if size > self.text_left and size > _SHORT_TEXT:
            text = cut_text(text, max(self.text_left, 0))
            self.text_left = size = 0
            self._note_cut()
        if "\0" in text:
            text = text.replace("\0", "\N{SYMBOL FOR NULL}")
        self.text_left -= size
        self.texts.append(text)
        return text

    def _dict(self, source: dict[Any, Any], copy: dict[str, Json]) -> Json:
        count, cuts = len(source), self.cuts
        # The list is made in one step, so another thread may go on changing the source.
        for key, item in list(islice(source.items(), self._admit(count))):
            if type(key) is not str or key not in _plain_keys or key in copy:
                key = self._key(key, copy)
            if type(item) is str:
                copy[key] = self._text(item)
            else:
                copy[key] = self.copy(item)
            if self.cuts != cuts and count > _LONG_CONTAINER:
                break
        if len(copy) < count:
            copy["<cut>"] = f"<cut: {count - len(copy)} more items>"
            self._note_cut()
        return copy

    def _list(self, source: list[Any] | tuple[Any, ...]) -> Json:
        count, cuts = len(source), self.cuts
        copy = []
        for item in source[: self._admit(count)]:
            copy.append(self.copy(item))
            if self.cuts != cuts and count > _LONG_CONTAINER:
                break
        if len(copy) < count:
            copy.append(f"<cut: {count - len(copy)} more items>")
            self._note_cut()
        elif count == 2 and type(copy[0]) is str and is_secret_header(copy[0]):
            self.suspect = True
        return copy

    def _admit(self, count: int) -> int:
        """A container gets at most half of the items that are left; what it holds needs the rest."""
        if count > self.items_left >> 1:
            count = self.items_left >> 1
        self.items_left -= count
        return count

    def _note_cut(self) -> None:
        self.cuts += 1
        text, items = limits.SPARE_TEXT_BYTES >> self.cuts, limits.SPARE_ITEMS >> self.cuts
        self.text_left += text
        self.text_granted += text
        self.items_left += items
        self.items_granted += items

    def _key(self, key: object, taken: dict[str, Json]) -> str:
        data = self.copy(key)
        text = data if type(data) is str else str(data)
        if len(text) <= _SHORT_TEXT:
            if is_secret_name(text):
                self.suspect = True
            elif type(key) is str and key == text and not find_secrets(text):
                if len(_plain_keys) > 8192:
                    _plain_keys.clear()
                _plain_keys.add(text)
        return unique_key(text, taken)


def unique_key(key: str, taken: dict[str, Json]) -> str:
    """Keys that differ in the program, such as 1 and "1", must not replace each other."""
    return f"{key} ({len(taken) + 1})" if key in taken else key
