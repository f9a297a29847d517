"""What queries return. The server's API sends these as they are."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from runtree.model.fields import Json
from runtree.model.run_types import RunType

type ShownStatus = Literal["running", "ok", "error", "cancelled", "interrupted", "abandoned"]


class Page[T](Struct):
    items: list[T]
    next: str | None = None  # the cursor of the next page


class Match(Struct):
    """Where a search found its words: a stretch of one run's text around the first."""

    span_id: str
    name: str
    text: str


class Trace(Struct, kw_only=True, gc=False):
    """Described by its root, or by its earliest run while that has not arrived."""

    trace_id: str
    name: str
    status: ShownStatus
    project: str
    start_time: datetime
    duration_ms: float | None = None
    run_count: int
    error_count: int = 0  # of runs that failed
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None
    unpriced_calls: int = 0
    time_to_first_token_ms: float | None = None
    thread_id: str | None = None
    user_id: str | None = None
    input_preview: str = ""  # a chat's last user message, or else the start of the value as text
    output_preview: str = ""  # or its error, where there is no output
    feedback: dict[str, float | None] = {}  # each key's mean score
    match: Match | None = None


class RunRow(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A run without its inputs, outputs, metadata, events and traceback."""

    trace_id: str
    span_id: str
    id: str  # for a run known by its span id alone, the trace id's first half and then that
    parent_span_id: str | None = None
    name: str
    run_type: RunType
    status: ShownStatus
    project: str
    start_time: datetime
    duration_ms: float | None = None
    time_to_first_token_ms: float | None = None
    model: str | None = None
    tags: list[str] = []
    usage: dict[str, Any] | None = None
    error: str | None = None  # its type and the start of its message
    # Only in a tree:
    depth: int = 0
    is_error_origin: bool = False
    total_usage: dict[str, Any] | None = None
    # Only in a search:
    match: Match | None = None


class Feedback(Struct, kw_only=True):
    id: str
    run_id: str
    trace_id: str | None = None  # None until its run has arrived
    key: str
    time: datetime
    score: float | None = None
    value: Json = None
    comment: str | None = None
    correction: Json = None


class Tree(Struct):
    trace: Trace
    runs: list[RunRow]  # depth first, and siblings by start time and id
    feedback: list[Feedback]


class Located(Struct, frozen=True):
    trace_id: str
    span_id: str | None  # None where the id is the trace's own
    project: str


class Group(Struct, kw_only=True):
    """Statistics of the traces or runs that share `keys`, which has a value for each of `by`."""

    keys: list[str | None]  # a time is the ISO 8601 start of its interval
    count: int
    errors: int
    error_rate: float
    p50_ms: float | None = None
    p95_ms: float | None = None
    first_token_p50_ms: float | None = None
    first_token_p95_ms: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    unpriced_calls: int = 0


class Thread(Struct, kw_only=True):
    thread_id: str
    project: str
    user_id: str | None = None
    trace_count: int
    error_count: int = 0  # of traces that contain an error
    start_time: datetime
    last_time: datetime
    total_tokens: int | None = None
    cost: float | None = None
    input_preview: str = ""  # of its latest trace


class Project(Struct):
    name: str
    trace_count: int
    last_time: datetime


class Changes(Struct):
    """What was written or deleted since a cursor, by any process."""

    cursor: str
    traces: list[Trace] = []  # whose runs or feedback changed, as they are now
    deleted: list[Located] = []
    speaking: list[Located] = []  # open runs whose text has grown


class Refusal(Struct):
    index: int  # in the batch
    reason: str


class Token(Struct, kw_only=True):
    """A server's further token. Only its digest is kept."""

    name: str
    digest: str
    can_read: bool = True
    project: str | None = None
    created: datetime
