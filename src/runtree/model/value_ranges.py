"""Reads what follows a secret's name in text, and tells a value from prose and source code."""

import re
from functools import cache

from runtree.model.secret_names import is_count, is_secret_name, is_working_folder

type Range = tuple[int, int]

# In prose these precede a colon too often to give away the next word.
_EVERYDAY_NAMES = frozenset(
    {"token", "secret", "secrets", "auth", "credential", "credentials", "cookies", "pass"}
)
# And these start a sentence about a secret, far more often than they are one.
_EVERYDAY_WORDS = frozenset(
    {"a", "an", "the", "your", "this", "it", "is", "to", "and", "or", "if", "for", "with", "not", "no"}
    | {"click", "enter", "use", "see", "please", "must", "contact", "follow", "option", "flag", "argument"}
    | {"required", "optional", "needed", "pending", "approved", "denied", "missing", "invalid", "expired"}
)

_GAP = r"[ \t]{0,64}+"
_BARE = r"[!#-%(-+\--:<>-\[\]-~][!#-%(-+\--:<-\[\]-~]*+"
_PARAMETER = r"""[\w-]{1,64}+=(?:\\{0,7}"(?![\s,}])[^"\0\n]*+"|[^\s,"'\\\0]++)"""
# What source code puts between a name and its text: `: str = `, `SecretStr(`.
_DECLARATION = rf"""(?x){_GAP}(?:(?:Optional\[|Final\[|&)?(?:str|[Ss]tring|bytes|SecretStr|Final|Any)\]?
        (?:[ ]?\|[ ]?(?:None|null|undefined))?{_GAP}={_GAP})?
    (?:SecretStr\(|Field\((?:default=)?)?(?=b?\\{{0,7}}["'])"""
_QUOTED_VALUE = r"""b?(\\{0,7}["'])((?:(?!\1)(?:\\[^\0]|[^\0\n]))++)"""
_BARE_VALUE = rf"{_GAP}((?:(?i:bearer|basic|token|digest|api-?key) ++(?!--))?{_BARE})"
_AUTHORIZATION = (
    rf"{_GAP}([A-Za-z][\w-]{{0,31}}+ {{1,64}}+(?:{_PARAMETER}(?:, ?{_PARAMETER})*+|{_BARE})|{_BARE})"
)
_COOKIES = rf"{_GAP}([^\s\0\"'=]{{1,256}}=[^\0\r\n\"'\\]*)"
# Ruled out before a value is read: reading on to its end for each of many names is quadratic.
_NO_VALUE = r"""(?x)[ \t]{0,64}+(?:
        (?:None|null|[Tt]rue|[Ff]alse|str|string|bytes|SecretStr|await|lambda|The|%s|\.\.\.|\*++|`)
        (?=[\s\0,;)}\]"'`\\]|[.:](?!\S)|\Z)
        # A call or a subscript, if what it is given reads as code. `Summer(2024)` is a password.
        | (?![A-Z][a-z]++\([^\s"')]) [A-Za-z_][A-Za-z_.]{0,64}+
          (?: \[-?\d{1,2}[\]:]
            | [(\[] (?: [\s\0)\]\\{\[] | f?["'] | \*{0,2}[A-Za-z_.]{1,64}+[\s,=()\[\]] | \Z ) )
        | [a-z]{1,32}+[_.][a-z_.]{1,64}+\(\w{1,32}+[,)]
        | [\[{(<] | \$[{(] | \$[A-Z_]{1,64}+(?!\w) | f["']  # a structure, a placeholder or a template
        | ["'](?:[ ][+%][ ] | ,[ ] | \)+:?(?![^\s\0]))  # the end of the string that the name is in
    )"""
_VARIABLE = r"[A-Za-z_][A-Za-z_.]{0,63}"
_NEXT_WORD = r" [A-Za-z]"


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled when first needed: all the patterns for secrets would add to every program's start."""
    return re.compile(pattern, re.ASCII)


def value_range(text: str, start: int, name: str, separator: str, *, is_quoted: bool) -> Range | None:
    """`is_quoted` is said of the name."""
    if declared := compiled(_DECLARATION).match(text, start):
        start = declared.end()
    if compiled(_NO_VALUE).match(text, start) or is_working_folder(
        name, text[start : start + 4].lstrip(" \\\"'")
    ):
        return None
    if quoted := compiled(_QUOTED_VALUE).match(text, start):
        return quoted.span(2)
    if name.endswith("cookie"):
        cookies = compiled(_COOKIES).match(text, start)
        return cookies.span(1) if cookies else None
    bare = compiled(_AUTHORIZATION if name.endswith("authorization") else _BARE_VALUE).match(text, start)
    if not bare:
        return None
    value = _without_closers(bare[1])
    end = bare.start(1) + len(value)
    if value.isdigit() and len(value) < 12 and is_count(name, int(value)):
        return None
    if _is_variable(name, value, is_quoted=is_quoted):
        return None
    if separator != "=" and _is_prose(
        name, value, separator, goes_on=bool(compiled(_NEXT_WORD).match(text, end))
    ):
        return None
    return bare.start(1), end


def _without_closers(value: str) -> str:
    """A last full stop or bracket belongs to the text around the value, unless the value opened it."""
    kept = value.rstrip(").]}") or value
    closer = value[len(kept) : len(kept) + 1]
    return kept + closer if (closer == ")" and "(" in kept) or (closer == "]" and "[" in kept) else kept


def _is_variable(name: str, value: str, *, is_quoted: bool) -> bool:
    """Source code that passes a secret on, as in `api_key=self.api_key` or `{"token": found}`."""
    if not compiled(_VARIABLE).fullmatch(value):
        return False
    if is_quoted or value.startswith(("self.", "cls.")) or value == name.lstrip("_"):
        return True
    if "." in value:
        return is_secret_name(value)
    return "pass" not in name and value.endswith(f"_{name}")  # people do choose "my_password"


def _is_prose(name: str, value: str, separator: str, *, goes_on: bool) -> bool:
    if len(value) >= 20 or any(map(str.isdigit, value)):
        return False
    if value.partition(" ")[0].lower() in _EVERYDAY_WORDS:
        return True
    if separator != ":":
        return False
    return name in _EVERYDAY_NAMES or (goes_on and name.endswith(("key", "token")) and value.isalpha())
