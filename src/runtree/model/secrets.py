"""Finds secrets in text, and tells which names hold one.

One regular expression over all text would cost more than the rest of tracing together. So cheap
byte searches find the few places where a secret could be, and patterns run only there.
"""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

REDACTED = "[REDACTED]"

type Range = tuple[int, int]

_SECRET_WORDS = (
    *("password", "passwords", "passwd", "passphrase", "secret", "secrets", "apikey", "apikeys"),
    *("authorization", "credential", "credentials", "cookie", "cookies"),
)
_SECRET_WHOLE_WORDS = frozenset({"auth", "jwt", "bearer"})
_KEY_KINDS = frozenset(
    {"api", "secret", "access", "private", "auth", "app", "client", "account", "master", "admin"}
    | {"signing", "encryption", "license", "subscription", "service", "session", "ssh", "deploy"}
    | {"openai", "anthropic", "azure", "google", "gemini", "aws", "stripe", "cohere", "mistral"}
)
# A model's tokens and a listing's cursors are no credentials.
_HARMLESS_TOKEN_KINDS = frozenset(
    {"bos", "eos", "pad", "unk", "sep", "cls", "mask", "stop", "start", "end", "special", "top"}
    | {"first", "last", "next", "new", "per", "max", "min", "input", "output", "page", "continuation"}
)
_TRAILING_WORDS = frozenset({"value", "hash", "header", "confirm", "confirmation", "string", "str"})
# In prose these precede a colon too often to give away the next word.
_EVERYDAY_NAMES = frozenset({"token", "secret", "secrets", "auth", "credential", "credentials", "cookies"})
_QUERY_NAMES = frozenset({"key", "sig", "signature", "x-amz-signature", "x-goog-signature"})
_HEADER_NAME = re.compile(r"(?i:authorization|cookie)|[A-Za-z]+(?:[-_][A-Za-z]+)+")
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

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
    "eyJ": r"[\w-]{12,512}+\.[\w-]{4,}+\.[\w-]*",  # a JSON Web Token
}
_KEY = re.compile("|".join(prefix + rest for prefix, rest in _KEY_FORMS.items()), re.ASCII)
_KEY_PREFIX = re.compile("|".join(_KEY_FORMS))
_LONGEST_PREFIX = max(map(len, _KEY_FORMS))
_UNFINISHED_KEY = re.compile(rf"(?<![A-Za-z0-9])(?:{_KEY_PREFIX.pattern})[\w.-]+\Z", re.ASCII)
_ESCAPE = re.compile(r"(?:\\[nrt]|%[0-9A-Fa-f]{2})\Z")
_GLUED_KEY = re.compile(r"sk-(?:proj|ant)-[\w-]{0,64}?(?=[A-Za-z]{0,19}\d)[A-Za-z0-9]{20}", re.ASCII)
_BEARER_TOKEN = re.compile(r"[\w.~+/-]+(?<!\.)=*", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:[^\0-]++|-(?!----END))*+(?:-----END [A-Z ]*-----)?"
)
_URL_PASSWORD = re.compile(r"://[^\s/:\0]{0,128}:([^\s/\0\"]{1,256}|(?!\d*/)[^\s@\0\"]{1,256})@")

_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-+/"
_WORDS_AS_W = bytes(ord("w" if chr(code) in _WORD_CHARACTERS else " ") for code in range(256))
_SHORTEST_KEY = b"w" * 16
_LONGEST_KEY = 1024

_FOLDED = bytes.maketrans(b"=" + string.ascii_uppercase.encode(), b":" + string.ascii_lowercase.encode())
_NAME_ENDINGS = (*_SECRET_WORDS, *_SECRET_WHOLE_WORDS, *_QUERY_NAMES, "token")
# Searched in reversed text, where the rare separator comes first and the engine can skip to it.
_REVERSED_NAME = re.compile(
    rb":[ \t\"'\\]{0,4}+((?:%b)[\w-]{0,64})" % "|".join(name[::-1] for name in _NAME_ENDINGS).encode()
)
_QUOTED_VALUE = re.compile(r"""[ \t]{0,4}b?(\\*["'])((?:(?!\1)(?:\\.|[^\0\n])){1,8192}+)""")
_BARE_VALUE = re.compile(
    r"[ \t]{0,4}((?i:(?:bearer|basic|token|digest) +)?[!#-%(-+\--:<>-\[\]-~][!#-%(-+\--:<-\[\]-~]*)"
)
_REST_OF_LINE = re.compile(r"[ \t]{0,4}([^\s\0\"'=]{1,256}=[^\0\r\n\"'\\]*)")
_NO_VALUE = re.compile(r"(?:None|null|[Tt]rue|[Ff]alse|str|string)\W*\Z|[A-Za-z_][\w.]*[(\[]|[\[{(<*]")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a value under this key, header or argument name is a secret."""
    words = [word.lower() for word in _NAME_WORD.findall(name)]
    if len(words) > 1 and words[-1] in _TRAILING_WORDS:
        words.pop()
    if not words or len(words) > 8:
        return False
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last in ("key", "keys"):
        return before in _KEY_KINDS
    if last.endswith("token"):
        return (last.removesuffix("token") or before) not in _HARMLESS_TOKEN_KINDS
    return last in _SECRET_WHOLE_WORDS or last.endswith(_SECRET_WORDS)


def is_secret_header(name: str) -> bool:
    """Whether a pair that starts with `name` is a header, or a setting, whose value is a secret."""
    return len(name) <= 64 and _HEADER_NAME.fullmatch(name) is not None and is_secret_name(name)


def find_secrets(text: str) -> list[Range]:
    """The ranges of `text` that hold secrets; they may overlap. NUL ends a secret of any kind."""
    data = text.encode("ascii", "replace")  # one byte a character, so positions carry over
    found = list(_keys(text, data))
    if b":" in data or b"=" in data:
        found += _named_values(text, data)
        if b"@" in data:
            found += (match.span(1) for match in _URL_PASSWORD.finditer(text))
    if b"-" in data and b"PRIVATE KEY" in data:
        found += (match.span() for match in _PRIVATE_KEY.finditer(text))
    return found


def find_unfinished_key(text: str) -> list[Range]:
    """The start of a key at the end of text that was broken off."""
    match = _UNFINISHED_KEY.search(text, max(0, len(text) - _LONGEST_KEY))
    return [match.span()] if match else []


def mask_ranges(text: str, ranges: list[Range]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(ranges):
        if start >= position:
            pieces += text[position:start], REDACTED
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def mask_text(text: str) -> str:
    ranges = find_secrets(text)
    return mask_ranges(text, ranges) if ranges else text


def without_unfinished_word(text: str) -> str:
    """Drop a last ASCII word, which may be too little of a key to be recognised."""
    return text[:-_LONGEST_KEY] + text[-_LONGEST_KEY:].rstrip(_WORD_CHARACTERS)


def _keys(text: str, data: bytes) -> Iterator[Range]:
    shape = data.translate(_WORDS_AS_W) + b" "
    end = 0
    while (start := shape.find(_SHORTEST_KEY, end)) >= 0:
        end = shape.find(b" ", start)
        if text.endswith(("Bearer ", "bearer "), 0, start) and (token := _BEARER_TOKEN.match(text, start)):
            if not (token[0].isalpha() and token[0].islower()):
                yield token.span()
            end = max(end, token.end())
        # Prefixes turn up by chance inside an encoded image, so only its start is looked at.
        is_base64 = end - start > _LONGEST_KEY and not any(mark in data[start:end] for mark in b"-_")
        last = start + _LONGEST_PREFIX if is_base64 else end
        position = start
        while prefix := _KEY_PREFIX.search(text, position, last):
            key = _key_at(text, prefix.start())
            if key:
                yield key
            position = key[1] if key else prefix.start() + 1


def _key_at(text: str, start: int) -> Range | None:
    before = text[max(0, start - 3) : start]
    inside_word = before[-1:].isascii() and before[-1:].isalnum() and not _ESCAPE.search(before)
    # Inside a word, as in "task-proj-...", a prefix counts only before something that looks random.
    if inside_word and not _GLUED_KEY.match(text, start):
        return None
    match = _KEY.match(text, start)
    return match.span() if match else None


def _named_values(text: str, data: bytes) -> Iterator[Range]:
    """Values in `password=...`, `"api_key": "..."`, `Authorization: ...` and signed URLs."""
    size, covered = len(data), 0
    for match in reversed(list(_REVERSED_NAME.finditer(data.translate(_FOLDED)[::-1]))):
        name_start, value_start = size - match.end(1), size - match.start()
        if value_start <= covered:
            continue
        name = text[name_start : size - match.start(1)]
        in_query = text.endswith(("?", "&", ";"), 0, name_start) and text[value_start - 1] == "="
        if (is_secret_name(name) or (in_query and name.lower() in _QUERY_NAMES)) and (
            value := _value_range(text, value_start, name.lower())
        ):
            covered = value[1]
            yield value


def _value_range(text: str, start: int, name: str) -> Range | None:
    if quoted := _QUOTED_VALUE.match(text, start):
        return quoted.span(2)
    if name.endswith("cookie"):
        cookies = _REST_OF_LINE.match(text, start)
        return cookies.span(1) if cookies else None
    bare = _BARE_VALUE.match(text, start)
    if not bare or _NO_VALUE.match(bare[1]):
        return None
    value = bare[1].rstrip(").]}") or bare[1]
    if name.endswith("token") and value.isdigit() and len(value) < 12:
        return None
    in_prose = text[start - 1] == ":" and name in _EVERYDAY_NAMES
    if in_prose and len(value) < 20 and not any(map(str.isdigit, value)):
        return None
    return bare.start(1), bare.start(1) + len(value)
