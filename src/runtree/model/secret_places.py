"""Finds the items of a list or dict that a neighbour names as secret."""

import re

from runtree.model.fields import Json
from runtree.model.secret_names import is_secret_flag, is_secret_label

LABEL_KEYS = ("name", "key", "header", "Name", "Key")

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
# Where the second of two strings is one of these, they list fields and are no name with its value.
_FIELD_NAME = re.compile(
    r"(?:[a-z]+_)*(?:model|username|email|name|id|url|host|port|endpoint|region|timeout|temperature)"
)


def secret_indexes(items: list[Json]) -> list[int]:
    """The value of a pair such as `("password", ...)`, and those of flags such as `"--password", ...`."""
    if len(items) < 2 or type(items[0]) is not str:
        return []
    if len(items) == 2 and not items[0].startswith("--"):
        if not is_secret_label(items[0]) or (type(items[1]) is str and _FIELD_NAME.fullmatch(items[1])):
            return []
        return [1]
    return [
        index
        for index, item in enumerate(items[:-1], 1)
        if type(item) is str and "--" in item and is_secret_flag(item) and not _is_flag(items[index])
    ]


def secret_label(fields: dict[str, Json]) -> str | None:
    """The name in a record such as `{"name": "Authorization", "value": ...}`, if it is a secret's."""
    for key in LABEL_KEYS:
        if type(label := fields.get(key)) is str and is_secret_label(label):
            return label
    return None


def is_schema(value: Json) -> bool:
    """Whether this describes a value, as a tool's JSON schema does, rather than being one."""
    if type(value) is not dict:
        return False
    kind = value.get("type")
    first = kind[0] if type(kind) is list and kind else kind
    return first in _JSON_TYPES or not value.keys().isdisjoint(("anyOf", "oneOf", "allOf", "$ref"))


def _is_flag(item: Json) -> bool:
    return type(item) is str and item.startswith("--")
