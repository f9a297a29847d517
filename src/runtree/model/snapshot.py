"""The one serialiser: plain JSON data of a value as it is now."""

import math
import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any

from runtree.model import limits
from runtree.model.converters import converter_for
from runtree.model.faults import belongs_to_program, contain
from runtree.model.fields import Fields, Json, Keyed, Message
from runtree.model.plain import MOST_ITEMS, NotPlain, copy_plain, plain_keys
from runtree.model.reading import Items, Pairs, placeholder
from runtree.model.secret_names import LONGEST_NAME, is_secret_label, is_secret_name
from runtree.model.secret_places import secret_indexes, secret_label
from runtree.model.secrets import find_secrets, without_unfinished_word

_SHORT_TEXT = 64  # not worth replacing with a mark, up to this many bytes of them:
_SHORT_TEXT_OVERDRAFT = 65_536
_LONG_CONTAINER = 32
_MOST_MERGED_TEXTS = 1024
_MOST_QUICK_TEXT = limits.TEXT_BYTES // 8  # half of the limit, at four bytes a character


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
        data, size = self.data | other.data, self.size + other.size
        if len(texts) > _MOST_MERGED_TEXTS or size > limits.TEXT_BYTES:  # they count replaced values too
            return snapshot(data)
        return Snapshot(data, size, texts, self.suspect or other.suspect)


NO_FIELDS = Snapshot({}, 0, [], False)


def snapshot(value: object, text_bytes: int = limits.TEXT_BYTES) -> Snapshot:
    """Copy the containers and share the strings. Never raises, and runs none of the program's code."""
    if type(value) is str and value.isascii() and len(value) <= text_bytes and "\0" not in value:
        return Snapshot(value, len(value), [value], False)
    texts: list[str] = []
    room = [MOST_ITEMS]
    try:
        data = copy_plain(value, texts, room)
        if (size := size_if_clean(texts)) is not None and size <= text_bytes:
            return Snapshot(data, size + (MOST_ITEMS - room[0]) * limits.ITEM_BYTES, texts, False)
    except NotPlain, RecursionError:
        pass
    except Exception as error:  # the full copy meets it again, and reports it
        if belongs_to_program(error):
            raise
    return full_snapshot(value, text_bytes)


def size_if_clean(texts: list[str]) -> int | None:
    """Their bytes, where none needs mending and they are short enough to check all at once."""
    if sum(map(len, texts)) > _MOST_QUICK_TEXT:
        return None
    try:
        joined = b"".join(map(str.encode, texts))
    except UnicodeEncodeError:
        return None
    return None if 0 in joined else len(joined)


def full_snapshot(value: object, text_bytes: int) -> Snapshot:
    copier = _Copier(text_bytes)
    data = copier.copy(value)
    size = (
        copier.text_granted
        - copier.text_left
        + (copier.items_granted - copier.items_left) * limits.ITEM_BYTES
    )
    return Snapshot(data, size, copier.texts, copier.suspect)


def whole_snapshot(value: object) -> Snapshot:
    """A snapshot with no limit on text, for what a stream's reader is waiting for."""
    return snapshot(value, sys.maxsize)


def valid_text(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which no encoder accepts."""
    return str.encode(text, "utf-16", "surrogatepass").decode("utf-16", "replace")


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
        "spares",
        "suspect",
        "text_granted",
        "text_left",
        "texts",
    )

    def __init__(self, text_bytes: int) -> None:
        self.text_left = self.text_granted = text_bytes
        self.items_left = self.items_granted = limits.ITEMS
        self.cuts = 0
        self.spares: dict[int, int] = {}  # by depth, how often spare room was given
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
                return self._dict(value.items(), len(value), kind())
            if kind is list or kind is tuple:
                return self._list(value, len(value))
            return self._convert(converter_for(kind)(value))
        except RecursionError:
            return "<cut: nested too deeply>"
        except Exception as error:
            contain(error, f"a value could not be recorded and shows as {placeholder(value)}")
            return self._text(placeholder(value))
        finally:
            path.remove(identity)

    def _convert(self, plainer: Any) -> Json:
        """What a converter made takes the place, and the depth, of the value that it was made of."""
        kind = type(plainer)
        if kind is Message or kind is dict or kind is Fields:
            return self._dict(plainer.items(), len(plainer), kind())
        if kind is Pairs:
            return self._dict(plainer.source, plainer.size, {})
        if kind is Items:
            return self._list(plainer.source, plainer.size)
        return self.copy(plainer)

    def _text(self, text: str) -> str:
        size = len(text)
        if not text.isascii() and (size <= self.text_left or size <= _SHORT_TEXT):
            try:
                size = len(text.encode())
            except UnicodeEncodeError:
                return self._text(valid_text(text))
        if size > self.text_left and (size > _SHORT_TEXT or self.text_left < -_SHORT_TEXT_OVERDRAFT):
            size = max(self.text_left, 0)
            text = cut_text(text, size)
            self.cuts += 1
        if "\0" in text:
            text = text.replace("\0", "\N{SYMBOL FOR NULL}")
        self.text_left -= size
        self.texts.append(text)
        return text

    def _dict(self, pairs: Iterable[tuple[Any, Any]], count: int, copy: dict[str, Json]) -> Json:
        cuts = cuts_before = self.cuts
        for key, item in self._admit(pairs, count):
            if type(key) is not str or key not in plain_keys or key in copy:
                key = self._key(key, copy)
            copy[key] = self._text(item) if type(item) is str else self.copy(item)
            if self.cuts != cuts:
                if not self._goes_on(count, is_first_cut=cuts == cuts_before):
                    break
                cuts = self.cuts
        if len(copy) < count:
            copy[unique_key("<cut>", copy)] = self._mark(count - len(copy))
        if ("value" in copy or "Value" in copy) and secret_label(copy):
            self.suspect = True
        return copy

    def _list(self, items: Iterable[Any], count: int) -> Json:
        cuts = cuts_before = self.cuts
        copy = []
        admitted = self._admit(items, count)
        if len(admitted) == 2 and type(admitted[0]) is bytes:
            admitted[0] = _readable_name(admitted[0])
        for item in admitted:
            copy.append(self.copy(item))
            if self.cuts != cuts:
                if not self._goes_on(count, is_first_cut=cuts == cuts_before):
                    break
                cuts = self.cuts
        if len(copy) < count:
            copy.append(self._mark(count - len(copy)))
        if copy and type(copy[0]) is str and secret_indexes(copy):
            self.suspect = True
        return copy

    def _admit[T](self, source: Iterable[T], count: int) -> list[T]:
        """A container gets at most half of the items that are left; what it holds needs the rest.

        The list is made in one step, so another thread may go on changing the source.
        """
        room = self.items_left >> 1
        admitted = list(source if count <= room else islice(source, max(room, 0)))
        self.items_left -= len(admitted)
        return admitted

    def _mark(self, left_out: int) -> str:
        self.cuts += 1
        return f"<cut: {left_out} more items>"

    def _goes_on(self, count: int, *, is_first_cut: bool) -> bool:
        """After an item that was cut, make some room for the next, or end a long container.

        The room halves with each level and each use, so that the total stays bounded, and so that
        nothing inside one value can use up what is kept for the values beside it.
        """
        if count > _LONG_CONTAINER and not is_first_cut:
            return False
        depth = len(self.path)
        uses = self.spares.get(depth, 0)
        self.spares[depth] = uses + 1
        text, items = limits.SPARE_TEXT_BYTES >> depth + uses, limits.SPARE_ITEMS >> depth + uses
        self.text_left += text
        self.text_granted += text
        self.items_left += items
        self.items_granted += items
        return True

    def _key(self, key: object, taken: dict[str, Json]) -> str:
        data = self.copy(_readable_name(key) if type(key) is bytes else key)
        text = data if type(data) is str else self._text(str(data))
        if len(text) <= LONGEST_NAME:
            if is_secret_name(text):
                self.suspect = True
            elif text is key and not find_secrets(text):
                if len(plain_keys) > 8192:
                    plain_keys.clear()
                plain_keys.add(text)
        return unique_key(text, taken)


def _readable_name(name: bytes) -> bytes | str:
    """Bytes show only their size, but a secret's name has to be read for its value to be masked."""
    text = name[: LONGEST_NAME + 1].decode("latin-1")
    return text if is_secret_label(text) else name


def unique_key(key: str, taken: dict[str, Json]) -> str:
    """Keys that differ in the program, such as 1 and "1", must not replace each other."""
    while key in taken:
        key = f"{key} ({len(taken) + 1})"
    return key
