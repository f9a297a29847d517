"""Seeded traces as the requests that other SDKs would make of them."""

import json
from itertools import batched

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from runtree.model import ids

BOUNDARY = "benchmark"
KINDS = {"chain": "CHAIN", "chat_model": "LLM", "tool": "TOOL", "retriever": "RETRIEVER"}


def otlp(traces, project):
    """Paths, headers and bodies, with OpenInference's attributes, in batches of OpenTelemetry's size."""
    for runs in batched((run for trace in traces for run in trace), 512, strict=False):
        request = ExportTraceServiceRequest()
        group = request.resource_spans.add()
        group.resource.attributes.extend(_attributes({"openinference.project.name": project}))
        group.scope_spans.add().spans.extend(map(_span, runs))
        yield "/v1/traces", {"Content-Type": "application/x-protobuf"}, request.SerializeToString()


def langsmith(traces, project):
    """The same as multipart bodies, in batches of the size that LangSmith's SDK sends."""
    posts = (post for trace in traces for post in _posts(trace, project))
    for parts in batched(posts, 100, strict=False):
        headers = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
        yield "/runs/multipart", headers, "".join([*parts, f"--{BOUNDARY}--\r\n"]).encode()


def _span(run):
    values = {
        "openinference.span.kind": KINDS[run.run_type],
        "session.id": run.metadata.get("thread_id"),
        "user.id": run.metadata.get("user_id"),
        "metadata": json.dumps({"tenant": run.metadata["tenant"]}),
    }
    if run.run_type == "chat_model":
        values |= _messages("llm.input_messages", run.inputs["messages"])
        values |= _messages("llm.output_messages", [run.outputs])
        values["llm.model_name"] = run.model
        for ours, theirs in [("input", "prompt"), ("output", "completion"), ("total", "total")]:
            values[f"llm.token_count.{theirs}"] = run.usage[f"{ours}_tokens"]
    for side, value in [("input", run.inputs), ("output", run.outputs)]:
        if value is not None and (run.run_type, side) != ("chat_model", "input"):
            values |= {f"{side}.value": json.dumps(value), f"{side}.mime_type": "application/json"}
    span = Span(
        trace_id=bytes.fromhex(run.trace_id.replace("-", "")),
        span_id=bytes.fromhex(run.span_id),
        parent_span_id=bytes.fromhex(run.parent_span_id or ""),
        name=run.name,
        start_time_unix_nano=run.start_us * 1000,
        end_time_unix_nano=run.end_us * 1000,
        attributes=_attributes(values),
        status=Status(code=Status.STATUS_CODE_ERROR if run.error else Status.STATUS_CODE_OK),
    )
    if run.error:
        facts = {
            "type": run.error["type"],
            "message": run.error["message"],
            "stacktrace": run.error["traceback"],
        }
        attributes = _attributes({f"exception.{key}": value for key, value in facts.items()})
        span.events.add(name="exception", time_unix_nano=run.end_us * 1000, attributes=attributes)
    return span


def _messages(prefix, messages):
    values = {}
    for index, message in enumerate(messages):
        here = f"{prefix}.{index}.message"
        values |= {f"{here}.{key}": message.get(key) or None for key in ("role", "content", "tool_call_id")}
        for number, image in enumerate(message.get("parts", ())):
            there = f"{here}.contents.{number}.message_content"
            values |= {f"{there}.type": "image", f"{there}.image.image.url": image["url"]}
        for number, call in enumerate(message.get("tool_calls", ())):
            there = f"{here}.tool_calls.{number}.tool_call"
            values |= {f"{there}.id": call["id"], f"{there}.function.name": call["name"]}
            values[f"{there}.function.arguments"] = json.dumps(call["arguments"])
    return values


def _attributes(values):
    return [
        KeyValue(
            key=key, value=AnyValue(int_value=value) if type(value) is int else AnyValue(string_value=value)
        )
        for key, value in values.items()
        if value is not None
    ]


def _posts(trace, project):
    orders = {None: []}
    for run in sorted(trace, key=lambda run: run.start_us):
        orders[run.id] = [*orders[run.parent_run_id], ids.dotted_segment(run.start_us, run.id)]
    for run in trace:
        metadata = run.metadata | ({"ls_model_name": run.model} if run.model else {})
        if run.usage:
            metadata["usage_metadata"] = {key: count for key, count in run.usage.items() if key != "cost"}
        parts = {
            "": {
                "id": run.id,
                "trace_id": run.trace_id,
                "parent_run_id": run.parent_run_id,
                "dotted_order": ".".join(orders[run.id]),
                "name": run.name,
                "run_type": "llm" if run.run_type == "chat_model" else run.run_type,
                "session_name": project,
                "start_time": ids.to_iso(run.start_us),
                "end_time": ids.to_iso(run.end_us),
                "tags": run.tags,
            },
            ".inputs": run.inputs,
            ".outputs": run.outputs,
            ".extra": {"metadata": metadata},
            ".error": run.error
            and f"{run.error['type']}({run.error['message']!r})\n\n{run.error['traceback']}",
        }
        yield "".join(
            f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="post.{run.id}{name}"\r\n'
            f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n{text}\r\n"
            for name, value in parts.items()
            if value is not None and (text := json.dumps(value))
        )
