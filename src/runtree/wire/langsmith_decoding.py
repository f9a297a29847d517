"""LangSmith's runs and feedback as entries, masked and priced. What cannot be read is a `ValueError`."""

import re
from contextlib import suppress
from typing import get_args

from msgspec.json import encode

from runtree.model import ids
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.errors import Status
from runtree.model.fields import Json
from runtree.model.foreign import adopt
from runtree.model.parents import span_id_of
from runtree.model.providers.api import Object, text_of
from runtree.model.redaction import DEFAULT_REDACTOR
from runtree.model.snapshot import snapshot
from runtree.model.state import MODEL_TYPES, RUN_TYPES, RunType
from runtree.model.usage import Usage
from runtree.wire.langsmith_errors import interrupts_in, read_error
from runtree.wire.langsmith_messages import without_langchain_forms
from runtree.wire.langsmith_models import read_reply, read_request, read_usage
from runtree.wire.langsmith_values import UUID_FORM, quoted, read_id, read_time

_SEGMENT = rf"[0-9]{{8}}T[0-9]{{12}}Z{UUID_FORM}"
_is_dotted_order = re.compile(rf"{_SEGMENT}(?:\.{_SEGMENT})*+").fullmatch
_SEGMENT_LENGTH = len(ids.dotted_segment(0, ids.NIL_ID))
_TIME_LENGTH = _SEGMENT_LENGTH - len(ids.NIL_ID)
_RUN_TYPES: dict[str, RunType] = {run_type: run_type for run_type in RUN_TYPES}
_STATUSES: dict[str, Status] = {
    status: status for status in get_args(Status.__value__) if status not in ("ok", "running")
}
_INTERRUPT = "__interrupt__"
_SYNONYMS = (("thread_id", "session_id"), ("thread_id", "conversation_id"), ("user_id", "ls_user_id"))
_EXPORTED_COUNTS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "prompt_token_details": "input_token_details",
    "completion_token_details": "output_token_details",
}


def run_entries(run: Json) -> list[RunEntry]:
    """The entries of one exported run, and of the runs in its `child_runs`."""
    entries: list[RunEntry] = []
    waiting: list[tuple[Json, RunEntry | None]] = [(run, None)]
    while waiting:
        fields, parent = waiting.pop()
        if parent and type(fields) is dict:
            fields = fields | {"trace_id": parent.trace_id, "parent_run_id": parent.id}
        entries += (read := read_run(fields))
        if type(children := fields.get("child_runs")) is list:
            waiting += [(child, read[0]) for child in reversed(children)]
    return entries


def names_its_trace(run: Object) -> bool:
    return bool(run.get("trace_id") or _dotted_order(run))


def read_run(
    run: Json, *, is_patch: bool = False, known: RunEntry | None = None, attachments: Object | None = None
) -> list[RunEntry]:
    """The run's entry, and for a node that paused, one that marks its graph.

    `known` is the run as it was posted, for a patch that does not say what it patches. A run that
    names no trace is put in its parent's, as though that were a root.
    """
    if type(run) is not dict:
        raise ValueError(f"a run is a JSON object, not {quoted(run)}")
    entry = _placed(run)
    _read_times(entry, run, is_patch)
    extra = _object(run.get("extra"))
    entry.name, entry.project = _label(run.get("name")), _label(run.get("session_name"))
    if tags := run.get("tags"):
        entry.tags = [tag for tag in map(_label, tags if type(tags) is list else [tags]) if tag]
    if example := run.get("reference_example_id"):
        entry.reference_example_id = read_id("reference_example_id", example)
    entry.metadata = _metadata(run, extra)
    if events := run.get("events"):
        _read_events(entry, events)
    _read_outcome(entry, run)
    if attachments and (time_us := entry.end_us or entry.start_us):
        noted = {"name": "attachments", "time": ids.to_iso(time_us), "data": attachments}
        entry.events = [*(entry.events or ()), noted]
    _read_values(entry, run, extra, is_patch, known)
    entries = [adopt(entry)]
    # LangGraph reports a pause as an error of the node, and its graph as a success.
    if entry.status == "interrupted" and entry.parent_span_id and _is_node(entry):
        graph = RunEntry(entry.trace_id, entry.parent_span_id, entry.parent_run_id, status="interrupted")
        graph.project = entries[0].project
        entries.append(graph)
    return entries


def read_feedback(fields: Json) -> FeedbackEntry:
    if type(fields) is not dict:
        raise ValueError(f"feedback is a JSON object, not {quoted(fields)}")
    key, score, trace_id = fields.get("key"), fields.get("score"), fields.get("trace_id")
    if not key or type(key) is not str:
        raise ValueError("feedback needs a key")
    if not (score is None or type(score) in (float, bool) or (type(score) is int and abs(score) < 1e300)):
        raise ValueError(f"score={quoted(score)} is no number")
    time_us = read_time("created_at", fields.get("modified_at") or fields.get("created_at")) or ids.now_us()
    feedback = FeedbackEntry(
        id=read_id("id", fields.get("id") or ids.new_id(time_us)),
        run_id=read_id("run_id", fields.get("run_id") or trace_id),
        key=key,
        time_us=time_us,
        score=None if score is None else float(score),
        value=fields.get("value"),
        comment=_label(fields.get("comment")),
        correction=fields.get("correction"),
        trace_id=read_id("trace_id", trace_id) if trace_id else None,
    )
    return adopt(feedback)


def _placed(run: Object) -> RunEntry:
    run_id, order = read_id("id", run.get("id")), _dotted_order(run)
    if order and not order.endswith(run_id):
        order = None
    parent_id = run.get("parent_run_id")
    if not parent_id and order:
        parent_id = order[: -_SEGMENT_LENGTH - 1][-len(run_id) :]
    if not parent_id and type(ancestors := run.get("parent_run_ids")) is list and ancestors:
        parent_id = ancestors[-1]
    parent_id = read_id("parent_run_id", parent_id) if parent_id else None
    if parent_id == run_id:
        raise ValueError("it names itself as its parent")
    trace_id = run.get("trace_id") or (order and order[_TIME_LENGTH:_SEGMENT_LENGTH]) or parent_id or run_id
    if trace_id != run_id and trace_id != parent_id:
        trace_id = read_id("trace_id", trace_id)
    entry = RunEntry(trace_id, span_id_of(run_id), run_id, dotted_order=order)
    if parent_id:
        entry.parent_span_id, entry.parent_run_id = span_id_of(parent_id), parent_id
    return entry


def _dotted_order(run: Object) -> str | None:
    order = run.get("dotted_order")
    return order if type(order) is str and _is_dotted_order(order) else None


def _read_times(entry: RunEntry, run: Object, is_patch: bool) -> None:
    entry.start_us = start_us = read_time("start_time", run.get("start_time"))
    if start_us is None and (order := entry.dotted_order):
        digits = order[-_SEGMENT_LENGTH:][: _TIME_LENGTH - 1]
        start_us = read_time("dotted_order", f"{digits[:-6]}.{digits[-6:]}")
        entry.start_us = None if is_patch else start_us
    end_us = read_time("end_time", run.get("end_time"))
    # JavaScript gives the end in whole milliseconds, so it can be before the start.
    entry.end_us = end_us and max(end_us, start_us or 0)
    if first_token := run.get("first_token_time"):
        entry.first_token_us = read_time("first_token_time", first_token)


def _metadata(run: Object, extra: Object) -> Object:
    metadata = dict(_object(extra.get("metadata") or run.get("metadata")))
    for ours, theirs in _SYNONYMS:
        if theirs in metadata and metadata.get(ours) is None:
            metadata[ours] = metadata[theirs]
    return metadata


def _read_events(entry: RunEntry, events: Json) -> None:
    kept = []
    for event in events if type(events) is list else ():
        name = _label(_object(event).get("name"))
        if not name or (name in ("start", "end", "error") and not event.get("kwargs")):
            continue
        if name == "new_token" and entry.first_token_us:
            continue
        time_us = entry.start_us
        with suppress(ValueError):
            time_us = read_time("time", event.get("time")) or time_us
        if name == "new_token":
            entry.first_token_us = time_us and max(time_us, entry.start_us or 0)
        elif time_us:
            data = event.get("kwargs", {k: v for k, v in event.items() if k not in ("name", "time")})
            if type(data) is dict and data.keys() == {"data"} and type(data["data"]) is not dict:
                data = data["data"]  # LangSmith takes only a dict
            kept.append({"name": name, "time": ids.to_iso(time_us), "data": data})
    entry.events = kept or None


def _read_outcome(entry: RunEntry, run: Object) -> None:
    """A success has no status of its own, so that a node's pause can mark its graph in either order."""
    stated = _STATUSES.get(given.lower()) if type(given := run.get("status")) is str else None
    if not (text := _label(run.get("error"))):
        entry.status = stated
        return
    status, error = read_error(text)
    entry.status = status = stated if stated and stated != "error" else status
    if status == "error":
        entry.error = error
    elif status == "interrupted" and not entry.events and (time_us := entry.end_us or entry.start_us):
        pause = {"name": _INTERRUPT, "time": ids.to_iso(time_us)}
        entry.events = [pause | {"data": data} for data in interrupts_in(error["message"])]


def _read_values(entry: RunEntry, run: Object, extra: Object, is_patch: bool, known: RunEntry | None) -> None:
    metadata = entry.metadata or {}
    inputs, outputs = _wrapped(run.get("inputs"), "input"), _wrapped(run.get("outputs"), "output")
    if is_patch and not inputs:
        inputs = None
    if (not outputs and entry.end_us is None) or (entry.status and outputs in ({}, {"output": None})):
        outputs = None  # the SDKs' placeholders
    stated = text_of(run.get("run_type")).lower()
    run_type = _RUN_TYPES.get(stated, "chain") if stated else known.run_type if known else None
    usage, model = metadata.pop("usage_metadata", None), text_of(metadata.get("ls_model_name"))
    is_own = "runtime" in extra and _object(extra["runtime"]).get("sdk") == "runtree"
    if run_type in MODEL_TYPES:
        parameters = _object(extra.get("invocation_params"))
        for source in (inputs or {}, parameters):
            model = model or text_of(source.get("model") or source.get("model_name"))
        usage = usage or (outputs and outputs.get("usage_metadata")) or _exported_usage(run)
    if run_type == "llm" or run_type == "chat_model":
        is_chat = run_type == "chat_model" or metadata.get("ls_model_type") == "chat"
        asked = answered = None
        if inputs:
            request, asked = read_request(inputs, parameters, is_chat)
            inputs = inputs if is_own else request
        if outputs:
            reply = read_reply(outputs)
            outputs, answered = outputs if is_own else reply.outputs, reply.run_type
            usage, model = usage or (None if is_own else reply.usage), model or text_of(reply.model)
        # A patch may show no sign of a chat, and must not undo what its post showed.
        run_type = "chat_model" if is_chat else asked or answered or (None if is_patch else "llm")
    elif run_type == "embedding":
        usage = usage or (outputs and outputs.get("usage"))
    else:
        model = model if usage else ""  # metadata is inherited, so it may name an ancestor's model
        if not is_own:
            inputs = inputs and without_langchain_forms(inputs)
            outputs = outputs and _unwrapped(without_langchain_forms(outputs))
    entry.run_type, entry.inputs, entry.outputs = run_type, inputs, outputs
    entry.model, entry.metadata = (known and known.model) or model or None, metadata or None
    entry.usage = read_usage(usage) if usage else None


def _exported_usage(run: Object) -> Usage | None:
    """Only a model run's own: those of a chain are the sums of its children's."""
    if not (run.get("prompt_tokens") or run.get("completion_tokens")):
        return None
    usage = {ours: run.get(theirs) for theirs, ours in _EXPORTED_COUNTS.items()}
    for name in ("input_tokens", "output_tokens"):
        with suppress(TypeError, ValueError, OverflowError):  # a data frame writes 5 as 5.0 or "5"
            usage[name] = int(float(usage[name]))  # type: ignore[arg-type]
    for name in ("input_token_details", "output_token_details"):
        usage[name] = _object(usage[name]).get("raw", usage[name])
    with suppress(TypeError, ValueError, OverflowError):
        usage["cost"] = float(run.get("total_cost"))  # type: ignore[arg-type]
    return usage


def _unwrapped(outputs: Object) -> Object:
    """A message is a dict to runtree, and so is a run's outputs by itself."""
    inner = outputs.get("output")
    return inner if len(outputs) == 1 and isinstance(inner, dict) and type(inner) is not dict else outputs


def _is_node(entry: RunEntry) -> bool:
    return any(tag.startswith("graph:step:") for tag in entry.tags or ())


def _wrapped(value: Json, key: str) -> Object | None:
    return value if value is None or type(value) is dict else {key: value}


def _object(value: Json) -> Object:
    return value if type(value) is dict else {}


def _label(value: Json) -> str | None:
    """A name or a message, which a program may have given as another type."""
    if type(value) is str or value is None:
        return value or None
    return str(value) if type(value) in (int, float, bool) else _json_text(value)


def _json_text(value: Json) -> str:
    return encode(DEFAULT_REDACTOR.view(snapshot(value))).decode()
