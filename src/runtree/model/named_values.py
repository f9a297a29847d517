"""Finds values that text gives away by name: `password=...`, `"api_key": "..."`, `--token ...`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby

from runtree.model.secret_names import (
    NAME_ENDINGS,
    QUALIFIERS,
    is_secret_flag,
    is_secret_name,
)
from runtree.model.secret_places import LABEL_KEYS
from runtree.model.value_ranges import Range, compiled, value_range

_QUERY_NAMES = frozenset({"key", "sig", "signature", "x-amz-signature", "x-goog-signature"})

# Words are spelt backwards here, as the text that they are sought in is.
_ENDINGS = [name[::-1] for name in (*NAME_ENDINGS, "sig", "signature")]
_ENDING = "|".join(_ENDINGS)
_STEM = "(?i:{})".format("key|token|secret|password|pass|pwd"[::-1])
_NAME = r"([\w-]++)(?:[\s,\"'\\\]]++((?i:value)))?"
_LABEL = rf"(?:{'|'.join(LABEL_KEYS)})[\\\"']*[:=] ?[\\\"']*\Z"
_WORD_BEFORE = r"(?<![A-Za-z])[A-Za-z]++ \Z"
_FLAG = r"""(--[A-Za-z][\w-]{1,63}+)(?: {1,64}+(?!-)|\\{0,7}["'], ?(?=\\{0,7}["'](?!--)))"""


def find_named_values(text: str, data: bytes, stretches: Iterable[Range]) -> Iterator[Range]:
    """`data` is `text` at one byte a character, and names are sought in these `stretches` of it."""
    covered = 0
    for name_start, value_start in _possible_names(data, stretches):
        if value_start <= covered or not (named := compiled(_NAME).match(text, name_start, value_start)):
            continue
        separator = text[value_start - 1]
        if not _names_secret(text, named, separator):
            continue
        if text.startswith(("=>", ":="), value_start - 1):
            value_start += 1
        is_quoted = text.startswith(("'", '"'), named.end())
        if value := value_range(text, value_start, named[1].lower(), separator, is_quoted=is_quoted):
            covered = value[1]
            yield value


def find_flag_values(text: str, start: int) -> Iterator[Range]:
    """Values on a command line, or in the `repr` of its list of arguments."""
    covered = 0
    for flag in compiled(_FLAG).finditer(text, start):
        if flag.end() > covered and is_secret_flag(flag[1]):
            name = flag[1][2:].lower().replace("-", "_")
            value = value_range(text, flag.end(), name, " ", is_quoted=False)
            if value and text[slice(*value)] != name.upper():  # as in a usage line
                covered = value[1]
                yield value


def _possible_names(data: bytes, stretches: Iterable[Range]) -> Iterator[Range]:
    """Each with its separator."""
    for start, end in stretches:
        backwards = data[start:end].replace(b"=", b":")[::-1]
        for match in reversed(list(_reversed_name().finditer(backwards))):
            yield end - match.end(), end - match.start()


def _names_secret(text: str, named: re.Match[str], separator: str) -> bool:
    name, start = named[1], named.start()
    if named[2] and not compiled(_LABEL).search(text, max(0, start - 24), start):
        return False
    if is_secret_name(name):
        return True
    if separator == "=" and text.endswith(("?", "&", ";"), 0, start):
        return name.lower() in _QUERY_NAMES
    before = name.lower() == "key" and compiled(_WORD_BEFORE).search(text, max(0, start - 16), start)
    return bool(before and is_secret_name(before[0] + name))


@cache
def _reversed_name() -> re.Pattern[bytes]:
    """Searched in reversed text, where the rare separator comes first and the engine can skip to it.

    A name in capitals may go on in any way after its stem, as `API_KEY_ACME_2` does. Allowing that
    for every name would double the time that JSON takes.
    """
    pattern = rf""":[ \t"'\\\]]*+(?:{_lower_case_endings()}
        | [A-Z] (?: (?<=(?=(?i:{_ENDING})).) | [A-Z0-9]{{0,15}}+_(?:[A-Z0-9]{{1,16}}+_)??{_STEM} )
        | [0-9][0-9vV_]{{0,3}}+ (?: {_STEM} | [A-Z]{{1,16}}+_{_STEM} )
    )[\w-]{{0,64}}+"""
    return re.compile(pattern.encode(), re.VERBOSE)


def _lower_case_endings() -> str:
    """Branches by last letter, then by the one before: the engine passes over a literal at little cost."""
    rests = dict.fromkeys(_ENDINGS, "")
    rests |= {word[::-1]: f"[_-]?{_STEM}" for word in QUALIFIERS if len(word) > 1}
    rests["value"[::-1]] = (
        rf"""(?:[_-]|[\s,"'\\]{{1,64}}+)?(?:{_ENDING})"""  # the field before may hold the name
    )
    branches = []
    for last, words in groupby(sorted(rests), key=lambda word: word[0]):
        ends = (f"{word[1]}(?i:{word[2:]}{rests[word]})" for word in words)
        branches.append(f"{last}(?:{'|'.join(ends)})")
    return "|".join(branches)
