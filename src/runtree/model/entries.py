"""What is written to a store, whoever made it. Times are microseconds since the epoch.

These are also the lines of an exported file and the items of a spool, so they are a stored format.
"""

from typing import Any

from msgspec import Struct

from runtree.model.errors import Status
from runtree.model.fields import Json
from runtree.model.run_types import RunType


class _Entry(Struct, tag_field="kind", omit_defaults=True, gc=False):
    pass


class RunEntry(_Entry, tag="run"):
    """All or part of one run, masked already. A field that is None changes nothing."""

    trace_id: str  # a UUID in lower case
    span_id: str  # 16 hex digits: the last eight bytes of `id`, where there is one
    id: str | None = None
    parent_span_id: str | None = None
    parent_run_id: str | None = None
    name: str | None = None
    run_type: RunType | None = None
    status: Status | None = None  # without one, a run with an end is `error` or `ok` by its `error`
    start_us: int | None = None
    end_us: int | None = None
    first_token_us: int | None = None
    project: str | None = None
    inputs: dict[str, Json] | None = None
    outputs: dict[str, Json] | None = None
    error: dict[str, Json] | None = None  # `type`, `message`, `traceback`, and `origin` where known
    tags: list[str] | None = None
    metadata: dict[str, Json] | None = None  # with `thread_id` and `user_id`
    events: list[dict[str, Json]] | None = None  # custom ones and pauses: `name`, ISO `time` and `data`
    usage: dict[str, Any] | None = None
    model: str | None = None
    execution_order: int | None = None
    dotted_order: str | None = None
    reference_example_id: str | None = None
    writer: str | None = None  # whose heartbeat shows that an open run is alive
    written_us: int | None = None  # decides between two open, or two ended, entries of one run


class FeedbackEntry(_Entry, tag="feedback"):
    """It may come before its run. Of two with one id, the later stays."""

    id: str
    run_id: str
    key: str
    time_us: int
    score: float | None = None
    value: Json = None
    comment: str | None = None
    correction: Json = None
    project: str | None = None
    trace_id: str | None = None


class TextEntry(_Entry, tag="text"):
    """A piece of what an open model run has said. In `number` order, each replaces all from `offset`."""

    trace_id: str
    span_id: str
    number: int
    offset: int  # in characters
    text: str
    project: str | None = None


class Heartbeat(_Entry, tag="heartbeat"):
    """The store notes when it arrives, by its own clock. Any entry that names a writer counts as one."""

    writer: str


type Entry = RunEntry | FeedbackEntry | TextEntry | Heartbeat

DEFAULT_PROJECT = "default"
HEARTBEAT_SECONDS = 5.0
ABANDONED_SECONDS = 30.0
