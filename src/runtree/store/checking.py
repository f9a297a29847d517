"""Which entries a store takes, and in what shape."""

import re

import msgspec

from runtree.model.entries import Entry, FeedbackEntry, Heartbeat, RunEntry, TextEntry
from runtree.model.options import shown
from runtree.model.parents import span_id_of
from runtree.model.usage import UNPRICED
from runtree.wire.records import decode, encode

MOST_DEPTH = 200
TOO_DEEP = f"it is nested more than {MOST_DEPTH} levels deep"
DELETED = "its trace was deleted"
FOREIGN = "it belongs to another project"

_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"), "UUID in lower case"
_SPAN_ID = re.compile(r"[0-9a-f]{16}"), "span id of 16 hex digits in lower case"
_YEAR_9999_US = 253_370_764_800_000_000

# For each kind, its ids and its numbers.
_CHECKED = {
    RunEntry: (
        {
            "trace_id": _UUID,
            "id": _UUID,
            "parent_run_id": _UUID,
            "span_id": _SPAN_ID,
            "parent_span_id": _SPAN_ID,
        },
        ("start_us", "end_us", "first_token_us", "written_us"),
    ),
    FeedbackEntry: ({"run_id": _UUID, "trace_id": _UUID}, ("time_us",)),
    TextEntry: ({"trace_id": _UUID, "span_id": _SPAN_ID}, ("number", "offset")),
}


def checked(given: Entry, project: str | None) -> tuple[Entry, bytes]:
    """A copy that is plain JSON data, and the given entry's line. A `ValueError` says why it is refused."""
    try:
        line = encode(given)
        entry = decode(line)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except (msgspec.MsgspecError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"it is no valid entry: {error}") from None
    ids, numbers = _CHECKED.get(type(entry), ({}, ()))
    for name, (pattern, wanted) in ids.items():
        if (text := getattr(entry, name)) is not None and not pattern.fullmatch(text):
            raise ValueError(f"{name}={shown(text)} is no {wanted}")
    for name in numbers:
        if not 0 <= (getattr(entry, name) or 0) < _YEAR_9999_US:
            raise ValueError(f"{name}={shown(getattr(entry, name))} is out of range")
    if isinstance(entry, RunEntry):
        _check_run(entry)
    elif isinstance(entry, FeedbackEntry):
        _check_feedback(entry)
    if not isinstance(entry, Heartbeat):
        entry.project = project or entry.project or None
    return entry, line


def _check_run(run: RunEntry) -> None:
    if run.id is not None and span_id_of(run.id) != run.span_id:
        raise ValueError(f"span_id={run.span_id} is not the last eight bytes of id={run.id}")
    if run.parent_span_id is None and run.parent_run_id is not None:
        run.parent_span_id = span_id_of(run.parent_run_id)
    if run.usage:
        run.usage.pop(UNPRICED, None)  # totals derive it, and would count it twice


def _check_feedback(feedback: FeedbackEntry) -> None:
    if not (feedback.id and feedback.key):
        raise ValueError("feedback needs an id and a key")
    level = [feedback.value, feedback.correction]
    for _ in range(MOST_DEPTH):
        containers = [item for item in level if isinstance(item, dict | list)]
        level = [item for held in containers for item in (held.values() if isinstance(held, dict) else held)]
        if not level:
            return
    raise ValueError(TOO_DEEP)
