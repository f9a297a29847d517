"""Finds values that text gives away by name: `password=...`, `"api_key": "..."`, signed URLs."""

import re
import string
from collections.abc import Iterator

from runtree.model.secret_names import NAME_ENDINGS, is_secret_name

type Range = tuple[int, int]

# In prose these precede a colon too often to give away the next word.
_EVERYDAY_NAMES = frozenset({"token", "secret", "secrets", "auth", "credential", "credentials", "cookies"})
_QUERY_NAMES = frozenset({"key", "sig", "signature", "x-amz-signature", "x-goog-signature"})

_FOLDED = bytes.maketrans(b"=" + string.ascii_uppercase.encode(), b":" + string.ascii_lowercase.encode())
# Searched in reversed text, where the rare separator comes first and the engine can skip to it.
_REVERSED_NAME = re.compile(
    rb":[ \t\"'\\]{0,4}+((?:%b)[\w-]{0,64})"
    % "|".join(name[::-1] for name in (*NAME_ENDINGS, *_QUERY_NAMES)).encode()
)
_QUOTED_VALUE = re.compile(r"""[ \t]{0,4}b?(\\{0,7}["'])((?:(?!\1)(?:\\[^\0]|[^\0\n]))++)""")
_BARE_VALUE = re.compile(
    r"[ \t]{0,4}((?i:(?:bearer|basic|token|digest) +)?[!#-%(-+\--:<>-\[\]-~][!#-%(-+\--:<-\[\]-~]*)"
)
_COOKIES = re.compile(r"[ \t]{0,4}([^\s\0\"'=]{1,256}=[^\0\r\n\"'\\]*)")
# Ruled out before a value is read: reading on to its end for each of many names is quadratic.
_NO_VALUE = re.compile(
    r"""[ \t]{0,4}(?:
        (?:None|null|[Tt]rue|[Ff]alse|str|string|bytes|SecretStr|await|lambda|The|%s|\.\.\.|\*++|`)
        (?=[\s\0,;)}\]"'`\\]|[.:](?!\S)|\Z)
        | [A-Za-z_][A-Za-z_.]{0,64}+[(\[]  # a call or a subscript
        | [\[{(<] | \$[{(] | \$[A-Z_]{1,64}+(?!\w) | f["']  # a structure, a placeholder or a template
        | ["'](?:[ ][+%][ ] | ,[ ] | \)+:?(?![^\s\0]))  # the end of the string that the name is in
    )""",
    re.VERBOSE,
)
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z_.]{0,63}")
_NEXT_WORD = re.compile(r" [A-Za-z]")


def find_named_values(text: str, data: bytes) -> Iterator[Range]:
    """`data` is `text` at one byte a character."""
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
    if _NO_VALUE.match(text, start):
        return None
    if quoted := _QUOTED_VALUE.match(text, start):
        return quoted.span(2)
    if name.endswith("cookie"):
        cookies = _COOKIES.match(text, start)
        return cookies.span(1) if cookies else None
    bare = _BARE_VALUE.match(text, start)
    if not bare:
        return None
    value = bare[1].rstrip(").]}") or bare[1]
    end = bare.start(1) + len(value)
    is_count = name.endswith("token") and value.isdigit() and len(value) < 12
    if is_count or _is_variable(name, value, text[start - 2]):
        return None
    if text[start - 1] == ":" and _is_prose(name, value, goes_on=bool(_NEXT_WORD.match(text, end))):
        return None
    return bare.start(1), end


def _is_variable(name: str, value: str, after_name: str) -> bool:
    """Source code that passes a secret on, as in `api_key=self.api_key` or `{"token": found}`."""
    if not _VARIABLE.fullmatch(value):
        return False
    if after_name in "\"'" or value.startswith(("self.", "cls.")) or value == name.lstrip("_"):
        return True
    if "." in value:
        return is_secret_name(value)
    return "pass" not in name and value.endswith(f"_{name}")  # people do choose "my_password"


def _is_prose(name: str, value: str, *, goes_on: bool) -> bool:
    if len(value) >= 20 or any(map(str.isdigit, value)):
        return False
    return name in _EVERYDAY_NAMES or (goes_on and name.endswith(("key", "token")) and value.isalpha())
