"""Takes runs and feedback. One that cannot be read is reported, and the others are kept."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from runtree.model import ids
from runtree.model.entries import FeedbackEntry, RunEntry
from runtree.model.limits import MIB
from runtree.model.secrets import mask_text
from runtree.model.wording import shorten
from runtree.server.langsmith.bodies import Operation, batch_operations, multipart_operations, object_in
from runtree.server.langsmith.placing import Placer
from runtree.server.langsmith.projects import Projects
from runtree.server.replies import json_reply
from runtree.server.routing import off_loop, read_body
from runtree.wire.langsmith_decoding import read_feedback, read_run
from runtree.wire.langsmith_values import read_id

_INFO = {
    "version": "0.18.0",  # of the API that these routes follow: the SDKs choose what to call by it
    "instance_flags": {"zstd_compression_enabled": True, "gzip_body_enabled": True},
    "batch_ingest_config": {  # Python's sender needs all of these or none
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20 * MIB,
        "scale_up_qsize_trigger": 1000,
        "scale_up_nthreads_limit": 4,
        "scale_down_nempty_trigger": 4,
    },
}
_MOST_REPORTED = 100
_log = logging.getLogger("runtree.server")


class _Decoded(NamedTuple):
    entries: list[RunEntry | FeedbackEntry]
    sources: list[Operation]  # of each entry
    operations: list[Operation]


async def info(request: Request) -> Response:
    return json_reply(_INFO)


async def post_multipart(request: Request) -> Response:
    content_type = request.headers.get("content-type", "")
    return await _ingest(request, lambda body: multipart_operations(body, content_type))


async def post_batch(request: Request) -> Response:
    return await _ingest(request, batch_operations)


async def post_run(request: Request) -> Response:
    def operations(body: bytes) -> list[Operation]:
        fields = object_in(body)
        return [Operation("post", "the run", fields | {"id": fields.get("id") or ids.new_id(ids.now_us())})]

    return await _ingest(request, operations)


async def patch_run(request: Request) -> Response:
    named = {"id": read_id("id", request.path_params["id"])}
    return await _ingest(request, lambda body: [Operation("patch", "the run", object_in(body) | named)])


async def _ingest(request: Request, operations_in: Callable[[bytes], list[Operation]]) -> Response:
    body, placer, projects = await read_body(request), Placer(request), Projects(request)
    decoded = await off_loop(request, lambda: _decode(operations_in(body), placer, projects))
    for refusal in await placer.write(decoded.entries):
        decoded.sources[refusal.index].fault = refusal.reason
    refused = [operation for operation in decoded.operations if operation.fault]
    if not refused:
        return json_reply({"refused": []}, 202)
    reports = [
        {"name": shorten(mask_text(operation.name), 100), "reason": operation.fault}
        for operation in refused[:_MOST_REPORTED]
    ]
    count = len(decoded.operations)
    summary = "{name}: {reason}".format_map(reports[0])
    if count > 1:
        summary = f"{len(refused)} of {count} operations were refused, the first being {summary}"
    # The SDKs do not read the reply to a batch that was accepted.
    _log.warning("LangSmith ingest: %s", shorten(summary, 1000))
    if len(refused) == count:
        return json_reply({"error": summary, "refused": reports}, 400)
    return json_reply({"refused": reports}, 202)


def _decode(operations: list[Operation], placer: Placer, projects: Projects) -> _Decoded:
    decoded, now_us = _Decoded([], [], operations), ids.now_us()
    entries: Sequence[RunEntry | FeedbackEntry]
    for operation in sorted(operations, key=lambda each: each.kind != "post"):
        if operation.fault:
            continue
        try:
            if operation.kind == "feedback":
                entries = [read_feedback(operation.fields)]
            else:
                entries = _run_entries(operation, placer, projects, now_us)
        except ValueError as error:
            operation.fault = str(error)
        else:
            decoded.entries.extend(entries)
            decoded.sources.extend([operation] * len(entries))
    return decoded


def _run_entries(operation: Operation, placer: Placer, projects: Projects, now_us: int) -> list[RunEntry]:
    run, is_patch, known = operation.fields, operation.kind == "patch", None
    if type(run) is dict:
        known = placer.place(run, is_patch=is_patch)
        if run.get("session_id") and not run.get("session_name"):
            run["session_name"] = projects.name_of(read_id("session_id", run["session_id"]))
    entries = read_run(run, is_patch=is_patch, known=known, attachments=operation.attachments)
    entry = entries[0]
    if is_patch:
        entry.written_us = now_us  # so it outranks its post, and earlier patches
    else:
        entry.start_us = entry.start_us or entry.end_us or now_us
        placer.posted[entry.id or ""] = entry
    return entries
