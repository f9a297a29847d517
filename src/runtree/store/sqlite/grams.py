"""The search index's terms: short stretches of words, so that any part of a word can be found.

Erasing a text from the index takes the very same terms, so a change here needs a migration.
"""

import re
import sys
from array import array
from collections.abc import Iterable
from itertools import batched, filterfalse

_CJK_START = "\u2e80"
_PART = r"[a-z0-9]+|[\x80-\u2e7f]+|[^\x00-\u2e7f]+"  # slow to compile, so that waits for its first use
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()
_MOST_REMEMBERED = 30_000
_LONGEST_REMEMBERED = 24
_MOST_ASKED = 32
_MANY_WORDS_BYTES = 100_000
_MOST_TERMS = 60_000
_ANYTHING = "anything"  # longer than any real term


def _size(part: str) -> int:
    """Long English texts have most trigrams, while two Chinese characters already make a word."""
    return 4 if part.isascii() else 3 if part < _CJK_START else 2


def _terms_of_part(part: str) -> str:
    """Fills in all first letters at once, then all second ones: a Chinese part is a whole sentence."""
    size, count = _size(part), len(part) - part.isascii()
    letters, terms = array("w", part + " " * size), array("w", " ") * (count * (size + 1))
    for place in range(size):
        terms[place :: size + 1] = letters[place : place + count]
    return terms.tounicode().rstrip(" ")


class _TermsByWord(dict[bytes, str]):
    def __missing__(self, word: bytes) -> str:
        text = word.decode().casefold()
        joined = " ".join(map(_terms_of_part, [text] if word.isascii() else re.findall(_PART, text)))
        if len(word) <= _LONGEST_REMEMBERED:
            if len(self) >= _MOST_REMEMBERED:
                self.clear()
            self[word] = joined
        return joined


_terms = _TermsByWord()


def terms_of(texts: Iterable[str]) -> str:
    """One starts at each letter, but for the last of an ASCII word."""
    spaced = " ".join(texts).encode().translate(_SPACED)
    words = set(spaced.split())
    if len(spaced) < _MANY_WORDS_BYTES:
        return " ".join(map(_terms.__getitem__, words))
    return _distinct_terms(words)


def _distinct_terms(words: set[bytes]) -> str:
    """A text with too many terms is not worth indexing, so every search reads it."""
    stretches: set[int] = set()
    others: set[str] = set()
    for some in batched(words, 1000, strict=False):
        # Read as 32-bit numbers, the stretches of ASCII words are gathered without a loop in Python.
        # None spans two words, whose order differs from process to process.
        plain = memoryview(b"   ".join([b"", *filter(bytes.isascii, some), b""]))
        for start in range(4):
            stretches.update(plain[start : start + (len(plain) - start) // 4 * 4].cast("I"))
        others.update(*(_terms[word].split() for word in filterfalse(bytes.isascii, some)))
        if len(stretches) + len(others) > _MOST_TERMS:
            return _ANYTHING
    starts = (stretch.to_bytes(4, sys.byteorder).decode().partition(" ")[0] for stretch in stretches)
    return " ".join(others.union(term for term in starts if len(term) > 1))


def expression_for(word: str, *, at_any_cost: bool) -> str | None:
    """A query that every text with this folded word matches, or None if the index is no help.

    Two or three ASCII letters start so many terms that it is often quicker to read the newest traces.
    """
    parts = re.findall(_PART, word)
    terms = [
        f'"{part[start : start + _size(part)]}"'
        for part in parts
        for start in range(len(part) - _size(part) + 1)
    ] or [f'"{part}"*' for part in parts if not part.isascii() or (at_any_cost and len(part) > 1)]
    asked = " AND ".join(terms[:: len(terms) // _MOST_ASKED + 1])
    return f"({asked}) OR {_ANYTHING}" if asked else None
