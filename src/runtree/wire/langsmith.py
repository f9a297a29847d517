"""LangSmith's ingest format.

An item is the multipart parts of one operation, so a request's body is its items joined. One
boundary serves them all: a delimiter starts a line, and compact JSON has no line breaks.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import decode, encode

from runtree.model import ids
from runtree.model.feedback import Feedback
from runtree.model.fields import Json
from runtree.model.run import RunFields
from runtree.model.snapshot import NO_FIELDS, Snapshot
from runtree.model.state import MODEL_TYPES
from runtree.model.usage import itemised_cache_writes
from runtree.wire.cutting import cut_down

type Hider = Callable[[str, Json], Json]
"""Takes "inputs", "outputs", "metadata" or "error" and its value, and leaves that value unchanged."""

_BOUNDARY = "runtree-langsmith-part"
MULTIPART_TYPE = f"multipart/form-data; boundary={_BOUNDARY}"
CUT_MARK = "runtree_cut"  # in the metadata of a run that was too large

_OPENING = f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="'.encode()
_HEAD = _OPENING + b'%b%b"\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n'
_CLOSING = f"--{_BOUNDARY}--\r\n".encode()
_FEEDBACK = _OPENING + b"feedback."
_RUNTIME = Raw(encode({"sdk": "runtree", "runtime": "python", "runtime_version": sys.version.split()[0]}))
_ID_LENGTH = 36
_SEGMENT_LENGTH = len(ids.dotted_segment(0, ids.NIL_ID))
_KEPT_PARTS = (b"", b".extra", b".sending")  # a cut run still has these, in their shape
_SCORE_DECIMALS = 4  # LangSmith refuses more
_SMALLEST_SHARE = 64  # bytes: a value this short is not worth a mark


class _Run(Struct, omit_defaults=True, gc=False):
    id: str
    trace_id: str
    dotted_order: str
    name: str
    run_type: str
    session_name: str
    start_time: str
    tags: list[str]
    parent_run_id: str | None = None
    end_time: str | None = None
    status: str | None = None
    reference_example_id: str | None = None


def trace_id_of(dotted_order: str) -> str:
    return dotted_order[_SEGMENT_LENGTH - _ID_LENGTH : _SEGMENT_LENGTH]


def run_id_of(dotted_order: str) -> str:
    return dotted_order[-_ID_LENGTH:]


def start_of(dotted_order: str) -> str:
    """The last run's time, as text that sorts."""
    return dotted_order[-_SEGMENT_LENGTH:-_ID_LENGTH]


def order_under(parent_order: str | None, own_order: str) -> str:
    """The last run of `own_order` as a root, or as a child, which LangSmith never lets start first."""
    own = own_order[-_SEGMENT_LENGTH:]
    if parent_order is None:
        return own
    time = max(start_of(own), start_of(parent_order))
    return f"{parent_order}.{time}{run_id_of(own)}"


@dataclass(slots=True)
class RunEncoder:
    """Makes the items of runs that share a project, and what is hidden of them."""

    project: str
    hiders: tuple[Hider, ...] = ()
    example_id: str | None = None
    dotted_order: str | None = None  # in place of the run's own
    metadata: Snapshot = NO_FIELDS  # beneath the run's own
    tags: tuple[str, ...] = ()

    def encode(self, run: RunFields, phase: str) -> bytes:
        """A post for the phases "whole" and "start", and a patch for "end" and "end_with_inputs"."""
        state, is_open = run._state, phase == "start"
        fields: dict[bytes, Any] = {b"": self._main_fields(run, is_open)}
        if phase != "end":
            fields[b".inputs"] = run._view_of(state.inputs) or {}
        if not is_open:
            if state.outputs is not None:
                fields[b".outputs"] = run._view_of(state.outputs)
            if state.error is not None and (error := run.error):
                fields[b".error"] = f"{error.type}({error.message!r})\n\n{error.traceback}"
            if state.events or state.events_cut or state.first_chunk_us is not None:
                fields[b".events"] = _events(run)
        fields[b".extra"] = {"metadata": self._metadata(run), "runtime": _RUNTIME}
        for hider in self.hiders:
            _hide(fields, hider)
        return _item((b"post." if is_open or phase == "whole" else b"patch.") + state.id.encode(), fields)

    def _main_fields(self, run: RunFields, is_open: bool) -> _Run:
        state = run._state
        order, tags = self.dotted_order or state.dotted_order(), self.tags + state.tags
        fields = _Run(
            state.id,
            trace_id_of(order),
            order,
            run.name,
            "llm" if state.run_type == "chat_model" else state.run_type,
            state.redactor.name(self.project),
            ids.to_iso(state.start_us),
            list(map(state.redactor.tag, dict.fromkeys(tags))) if tags else [],
        )
        if len(order) > _SEGMENT_LENGTH:
            fields.parent_run_id = run_id_of(order[: -_SEGMENT_LENGTH - 1])
        else:
            fields.reference_example_id = self.example_id
        if state.end_us is not None and not is_open:
            fields.end_time = ids.to_iso(state.end_us)
            fields.status = state.status if state.status in ("cancelled", "interrupted") else None
        return fields

    def _metadata(self, run: RunFields) -> dict[str, Json]:
        state = run._state
        metadata: dict[str, Json] = state.redactor.view(state.metadata)
        if self.metadata.data:
            metadata = state.redactor.view(self.metadata) | metadata
        if state.model is not None:
            metadata = {"ls_model_name": run.model} | metadata
        # LangSmith adds up every run's usage, and prices what comes without a cost.
        if (usage := state.reported_usage) is not None and state.usage_below is None:
            counts = {"total_cost" if name == "cost" else name: count for name, count in usage.items()}
            if itemised_cache_writes(usage):  # it would charge for them twice
                counts["input_token_details"] = usage["input_token_details"] | {"cache_creation": 0}
            metadata = metadata | {"usage_metadata": counts}
        return metadata


def _events(run: RunFields) -> list[dict[str, Json]]:
    events = []
    for event in run.events[1:-1]:  # the start and the end are the run's own times
        entry = {"name": event.name, "time": event.time}
        if "data" in event:
            entry["kwargs"] = event.data if isinstance(event.data, dict) else {"data": event.data}
        if "data" in event or event.name != "new_token" or run.run_type in MODEL_TYPES:
            events.append(entry)
    return events


def _hide(fields: dict[bytes, Any], hider: Hider) -> None:
    for key in (b".inputs", b".outputs", b".error"):
        if key in fields:
            fields[key] = hider(key[1:].decode(), fields[key])
    fields[b".extra"]["metadata"] = hider("metadata", fields[b".extra"]["metadata"])
    for event in fields.get(b".events", ()):
        if "kwargs" in event:
            event["kwargs"] = hider("outputs", event["kwargs"])


def encode_feedback(feedback: Feedback, default_project: str, *, expects_run: bool) -> bytes:
    """Its `sending` field is for the sender, and never for the server."""
    time, score = ids.to_iso(feedback.time_us), feedback.score
    fields = {
        "id": feedback.id,
        "run_id": feedback.run_id,
        "key": feedback.key,
        "score": round(score, _SCORE_DECIMALS) if isinstance(score, float) else score,
        "value": feedback.value,
        "comment": feedback.comment,
        "correction": feedback.correction,
        "created_at": time,
        "modified_at": time,
        "feedback_source": {"type": "api", "metadata": {}},
    }
    sending = {
        "project": feedback.project or default_project,
        "is_project_certain": feedback.project is not None,
        "expects_run": expects_run,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    return _item(f"feedback.{feedback.id}".encode(), {b"": given, b".sending": sending})


def is_feedback(item: bytes) -> bool:
    return item.startswith(_FEEDBACK)


def read_item(item: bytes) -> tuple[str, dict[str, Json]]:
    """Its operation, which is "post", "patch" or "feedback", and all of its fields."""
    name, fields = _read(item)
    main = fields.pop(b"")
    return name.partition(b".")[0].decode(), main | {key[1:].decode(): value for key, value in fields.items()}


def multipart_body(items: Iterable[bytes]) -> bytes:
    return b"".join([*items, _CLOSING])


def batch_body(items: Iterable[bytes]) -> bytes:
    """For /runs/batch, which servers without the multipart route have."""
    batch: dict[str, list[Json]] = {}
    for operation, fields in map(read_item, items):
        batch.setdefault(operation, []).append(fields)
    return encode(batch)


def shrink(item: bytes, most_bytes: int) -> bytes:
    """Cut the largest values first. Ids and times stay whole."""
    name, fields = _read(item)
    main = fields[b""]
    places: list[tuple[Json, str | bytes]] = [(fields, key) for key in fields if key not in _KEPT_PARTS]
    places += [(main, key) for key in ("tags", "name", "value", "comment", "correction") if key in main]
    if extra := fields.get(b".extra"):
        places.append((extra, "metadata"))
    sized = sorted(((len(encode(holder[key])), holder, key) for holder, key in places), key=lambda it: it[0])
    room = most_bytes - len(item) + sum(size for size, _, _ in sized)
    usage = extra and extra["metadata"].get("usage_metadata")
    for index, (size, holder, key) in enumerate(sized):
        share = max(room // (len(sized) - index), _SMALLEST_SHARE)
        holder[key] = cut_down(holder[key], share)
        room -= min(size, share)
    if events := fields.get(b".events"):  # a mark of a cut is no event
        fields[b".events"] = [event for event in events if isinstance(event, dict) and "time" in event]
    if extra:
        extra["metadata"] |= {CUT_MARK: True} | ({"usage_metadata": usage} if usage else {})
    return _item(name, fields)


def _item(name: bytes, fields: dict[bytes, Any]) -> bytes:
    pieces: list[bytes] = []
    for suffix, value in fields.items():
        data = encode(value)
        pieces += _HEAD % (name, suffix, len(data)), data, b"\r\n"
    return b"".join(pieces)


def _read(item: bytes) -> tuple[bytes, dict[Any, Json]]:
    parts = dict(_parts(item))
    name = next(iter(parts))
    return name, {part_name.removeprefix(name): decode(data) for part_name, data in parts.items()}


def _parts(item: bytes) -> Iterator[tuple[bytes, bytes]]:
    for part in (b"\r\n" + item).split(b"\r\n" + _OPENING)[1:]:
        head, _, data = part.partition(b"\r\n\r\n")
        yield head.partition(b'"')[0], data
