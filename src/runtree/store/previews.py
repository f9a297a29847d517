"""One short line for a run's input or output."""

import re

from runtree.model.entries import RunEntry
from runtree.model.fields import Json
from runtree.model.messages import ROLES
from runtree.store.facts import Facts
from runtree.store.sharing import Lookup, unfolded
from runtree.wire.records import encode

CHARACTERS = 200

_DEEPEST = 4
# Code comes first, so that it is kept as it is. A preview may end inside a fence.
_MARKDOWN = r"""(?msx) (?=[`\#>!\[*]) (?:
    ^```[\w+-]*\n (?P<fenced>.*?) (?:^```|\Z)
  | (?<!`)` (?P<code>[^`\n]+) `(?!`)
  | ^(?:\#{1,6}|>)[ ]
  | (?<![\w\]]) !?\[ (?P<label>[^\[\]\n]+) \]\((?:https?|data):[^\s)]*(?:\)|\Z)
  | (?<![A-Za-z0-9*)\]/]) (?P<stars>\*{1,3}) (?P<stressed>[^\s*/.,][^*\n]*) (?<!\s)(?P=stars)(?![A-Za-z0-9*])
)"""


def previews_of(head: RunEntry, facts: Facts, lookup: Lookup) -> tuple[str, str]:
    """Of a trace's input, and of its output or else its error."""
    inputs, outputs = unfolded(head.inputs, lookup), unfolded(head.outputs, lookup)
    return preview(inputs, "user"), preview(outputs, "assistant") or facts.error or ""


def preview(value: dict[str, Json] | None, role: str) -> str:
    """A chat's last message in this role, or else the start of the value as text."""
    if not value:
        return ""
    shown: Json = _last_said(value, role, _DEEPEST)
    if shown is None:
        shown = next(iter(value.values())) if len(value) == 1 else value
    if isinstance(shown, str):
        text = _without_markdown(shown.lstrip()[: 2 * CHARACTERS])
    else:
        text = "" if shown is None else encode(shown)[: 8 * CHARACTERS].decode(errors="ignore")
    return " ".join(text.split())[:CHARACTERS]


def _without_markdown(text: str) -> str:
    """Only the common marks, since this runs at each write, where a parser is too slow."""
    return re.sub(_MARKDOWN, _inside_marks, text)


def _inside_marks(found: re.Match[str]) -> str:
    return found["fenced"] or found["code"] or _without_markdown(found["label"] or found["stressed"] or "")


def _last_said(value: Json, role: str, depth: int) -> str | None:
    if isinstance(value, dict):
        if "content" in value and ROLES.get(str(value.get("role") or value.get("type"))) == role:
            return _text(value["content"])
        value = list(value.values())
    elif not isinstance(value, list):
        return None
    elif len(value) == 2 and isinstance(value[0], str) and ROLES.get(value[0]) == role:
        return _text(value[1])
    for item in reversed(value) if depth else ():
        if said := _last_said(item, role, depth - 1):
            return said
    return None


def _text(content: Json) -> str | None:
    if isinstance(content, list):
        parts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = " ".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) and content else None
