"""Finds secrets in text.

One regular expression over all text would cost more than the rest of tracing together. So cheap
byte searches find the few places where a secret could be, and patterns run only there.
"""

import re
import string
from collections.abc import Iterator
from itertools import filterfalse

from runtree.model.named_values import find_flag_values, find_named_values
from runtree.model.value_ranges import Range, compiled

REDACTED = "[REDACTED]"

# Each vendor's prefix, and the rest of its keys.
_KEY_FORMS = {
    "sk-": r"(?:(?:proj|ant|or|lf|svcacct|admin)-[\w-]{8,}|(?=[a-z_-]{0,64}[A-Z0-9])[\w-]{13,})",
    "sk_": r"(?:(?:live|test)_\w{8,}|[A-Za-z0-9]{32,})",
    "rk_": r"(?:live|test)_\w{8,}",
    "whsec_": r"[\w+/]{20,}",
    "lsv2_": r"\w{11,}",
    "ls__": r"\w{20,}",
    "hf_": r"[A-Za-z0-9]{30,}",
    "gsk_": r"[A-Za-z0-9]{20,}",
    "r8_": r"[A-Za-z0-9]{30,}",
    "pcsk_": r"\w{30,}",
    "npm_": r"[A-Za-z0-9]{30,}",
    "xai-": r"[A-Za-z0-9]{30,}",
    "pplx-": r"[A-Za-z0-9]{30,}",
    "tvly-": r"[\w-]{20,}",
    "nvapi-": r"[\w-]{30,}",
    "pypi-": r"AgE[\w-]{30,}",
    "glpat-": r"[\w-]{16,}",
    "github_pat_": r"\w{20,}",
    **dict.fromkeys(("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"[A-Za-z0-9]{20,}"),
    **dict.fromkeys(("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"), r"[\w-]{11,}"),
    **dict.fromkeys(("AKIA", "ASIA"), r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
    "AIza": r"[\w-]{30,}",
    "GOCSPX-": r"[\w-]{20,}",
    "eyJ": r"[\w-]{12,512}+\.[\w-]{4,}+\.[\w-]*",  # a JSON Web Token
}
_KEY_PREFIX = re.compile("|".join(_KEY_FORMS))
_UNFINISHED_SECRET = re.compile(
    rf"(?:(?<![A-Za-z0-9])((?:{_KEY_PREFIX.pattern}|ya29\.)[\w.-]++)"
    r"|Bearer (?![a-z]+\Z)([\w.~+/-]++)"
    r"|://[^\s/:\[]{0,128}:(?!\d+\Z)([^\s/@]++))\Z",
    re.ASCII,
)
_UNMISTAKABLE_PREFIX = re.compile(r"sk-(?=(?:proj|ant)-)")
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-Fa-f]{2})\Z")
_GLUED_KEY = re.compile(r"sk-(?:proj|ant)-[\w-]{0,64}?(?=[A-Za-z]{0,19}\d)[A-Za-z0-9]{20}", re.ASCII)
_BEARER_TOKEN = re.compile(r"[\w.~+/-]+(?<!\.)=*", re.ASCII)
_DASHES = re.compile(rb"--[A-Za-z]")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:[^\0-]++|-(?!----END))*+(?:-----END [A-Z ]*-----)?"
)
# A password, or a token in the user's place: a name that is long, or has a digit and is not short.
_URL_SECRET = re.compile(
    r"://(?:((?=[\w.~%+=-]{16}|[A-Za-z_-]{0,15}\d)[\w.~%+=-]{8,}+)(?::(?:x-oauth-basic)?)?@(?![^\s/@\0]*+@)"
    r"|[^\s/:\[\0]{0,128}:(?!\d*/|\d+\?\w+=)([^\s/\0\"]+|[^\s@\0\"]{1,256})@)"
)
_GOOGLE_PREFIXES = ("ya29.", "ya29.c.")  # a full stop ends a word, so these stand before the long one
_LEADS = ("Bearer ", "bearer ", *_GOOGLE_PREFIXES)

_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-+/"
_WORDS_AS_W = bytes(ord("w" if chr(code) in _WORD_CHARACTERS else " ") for code in range(256))
_SHORTEST_KEY = b"w" * 16
LONGEST_KEY = 1024

# Hashes of texts with no secret in them. A conversation is recorded again at each step, and
# Python keeps a string's hash, so each message is scanned once and none is kept alive.
_clean: set[int] = set()
_MOST_REMEMBERED = 32_768


def find_secrets(text: str) -> list[Range]:
    """The ranges of `text` that hold secrets; they may overlap. NUL ends a secret of any kind."""
    data = text.encode("ascii", "replace")  # one byte a character, so positions carry over
    words = _long_words(data)
    found = list(_keys(text, words)) if words else []
    if b":" in data or b"=" in data:
        found += find_named_values(text, data, _outside_blobs(words, len(data)))
        if b"@" in data:
            found += (match.span(match.lastindex or 0) for match in _URL_SECRET.finditer(text))
    if b"-" in data and (dashes := _DASHES.search(data)):
        found += find_flag_values(text, dashes.start())
        if b"PRIVATE KEY" in data:
            found += (match.span() for match in _PRIVATE_KEY.finditer(text))
    return found


def find_unfinished_secret(text: str) -> list[Range]:
    """The start of a secret at the end of text that was broken off."""
    match = _UNFINISHED_SECRET.search(text, max(0, len(text) - LONGEST_KEY))
    return [match.span(match.lastindex or 0)] if match else []


def any_secret(texts: list[str]) -> bool:
    unseen = [text for text in texts if hash(text) not in _clean]
    if not unseen:
        return False
    # One wide character would make the joined text several times as slow to build and to encode.
    narrow, wide = "\0".join(filter(str.isascii, unseen)), "\0".join(filterfalse(str.isascii, unseen))
    if (narrow and find_secrets(narrow)) or (wide and find_secrets(wide)):
        return True
    _remember_clean(unseen[:_MOST_REMEMBERED])
    return False


def mask_ranges(text: str, ranges: list[Range]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(ranges):
        if start >= position:
            pieces += text[position:start], REDACTED
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def mask_text(text: str) -> str:
    if hash(text) in _clean:
        return text
    if ranges := find_secrets(text):
        return mask_ranges(text, ranges)
    _remember_clean([text])
    return text


def without_unfinished_word(text: str) -> str:
    """Drop a last ASCII word, which may be too little of a key to be recognised."""
    return text[:-LONGEST_KEY] + text[-LONGEST_KEY:].rstrip(_WORD_CHARACTERS)


def _remember_clean(texts: list[str]) -> None:
    if len(_clean) + len(texts) > _MOST_REMEMBERED:
        _clean.clear()
    _clean.update(map(hash, texts))


def _long_words(data: bytes) -> list[Range]:
    shape = data.translate(_WORDS_AS_W) + b" "
    words, end = [], 0
    while (start := shape.find(_SHORTEST_KEY, end)) >= 0:
        words.append((start, end := shape.find(b" ", start)))
    return words


def _outside_blobs(words: list[Range], size: int) -> Iterator[Range]:
    """All but the likes of an encoded image, of which only the end can be a name."""
    position = 0
    for start, end in words:
        if end - start > 2 * LONGEST_KEY:
            yield position, start
            position = end - LONGEST_KEY
    yield position, size


def _keys(text: str, words: list[Range]) -> Iterator[Range]:
    covered = 0
    for start, end in words:
        if start < covered:
            continue
        if text.endswith(_LEADS, 0, start) and (token := _BEARER_TOKEN.match(text, start)):
            if text.endswith(_GOOGLE_PREFIXES, 0, start):
                yield text.rindex("ya29.", 0, start), token.end()
            elif not (token[0].isalpha() and token[0].islower()):
                yield token.span()
            end = covered = max(end, token.end())
        if end - start <= LONGEST_KEY and not _KEY_PREFIX.search(text, start, end):
            continue
        # Short prefixes turn up by chance inside an encoded image, so they count only at its start.
        prefixes = _UNMISTAKABLE_PREFIX if end - start > LONGEST_KEY else _KEY_PREFIX
        position = start
        while prefix := _KEY_PREFIX.match(text, position, end) or prefixes.search(text, position, end):
            key = _key_at(text, prefix.start(), prefix[0])
            if key:
                yield key
            position = key[1] if key else prefix.start() + 1


def _key_at(text: str, start: int, prefix: str) -> Range | None:
    before = text[max(0, start - 3) : start]
    inside_word = before[-1:].isascii() and before[-1:].isalnum() and not _ESCAPE.search(before)
    # Inside a word, as in "task-proj-...", a prefix counts only before something that looks random.
    if inside_word and not _GLUED_KEY.match(text, start):
        return None
    match = compiled(prefix + _KEY_FORMS[prefix]).match(text, start)
    return match.span() if match else None
