"""OTLP over HTTP. Each reply, a refusal too, is in the encoding of its request."""

import logging
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model.options import shown
from runtree.server import limits
from runtree.server.replies import json_reply
from runtree.server.routing import off_loop, read_body, route, write
from runtree.wire.langsmith_values import read_json
from runtree.wire.otlp_fields import integer, nested
lazy from runtree.wire import otlp
lazy from runtree.wire.otlp_reading.entries import Decoded, TooManySpans

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
# LangSmith's SDK adds /otel/v1/traces to its endpoint, which may end in /api/v1.
_PATHS = ("/v1/traces", "/otel/v1/traces", "/api/v1/otel/v1/traces")
_MOST_REASONS = 5

# The numbers of the fields of ExportTraceServiceResponse, its partial success, and google.rpc.Status.
_PARTIAL_SUCCESS, _REJECTED_SPANS, _ERROR_MESSAGE, _CODE, _MESSAGE = 1, 1, 2, 1, 2
# google.rpc.Code by HTTP's status. Any other is INVALID_ARGUMENT.
_CODES, _INVALID_ARGUMENT = {401: 16, 403: 7, 413: 8, 429: 8, 500: 13, 503: 14}, 3

_log = logging.getLogger("runtree.server")


async def _export(request: Request) -> Response:
    kind = _media_type(request)
    if kind not in (_PROTOBUF, "application/protobuf", _JSON):
        raise HTTPException(415, f"Content-Type {shown(kind)} is not OTLP's; use {_PROTOBUF} or {_JSON}")
    project = unquote(request.headers.get("langsmith-project", "").encode("latin-1")).strip() or None
    entries, reasons = await off_loop(request, _decode, await read_body(request), kind == _JSON, project)
    for refusal in await write(request, entries):
        reasons.append(f"span {entries[refusal.index].span_id}: {refusal.reason}")
    if not reasons:
        return _reply(request, 200, {}, b"")
    message = "; ".join(reasons[:_MOST_REASONS]) + ("; and more" if len(reasons) > _MOST_REASONS else "")
    # Python's exporter, for one, tells its user nothing of a partial success.
    _log.warning("Refused %d of a request's spans: %s", len(reasons), message)
    return _reply(
        request,
        200,
        {"partialSuccess": {"rejectedSpans": str(len(reasons)), "errorMessage": message}},
        nested(
            _PARTIAL_SUCCESS, integer(_REJECTED_SPANS, len(reasons)), nested(_ERROR_MESSAGE, message.encode())
        ),
    )


def _decode(body: bytes, is_json: bool, project: str | None) -> Decoded:
    try:
        if not is_json:
            return otlp.decode(body, project=project, most_spans=limits.BATCH_ITEMS)
        limits.check_nesting(body)
        return otlp.decode_parsed(_parsed(body), project=project, most_spans=limits.BATCH_ITEMS)
    except TooManySpans as error:
        raise HTTPException(413, f"{error}; send smaller batches") from None


def _parsed(body: bytes) -> object:
    try:
        return read_json(body)
    except ValueError as error:
        raise ValueError(f"the body cannot be read: {error}") from None


def _refusal(request: Request, status: int, message: str) -> Response:
    code, text = _CODES.get(status, _INVALID_ARGUMENT), message.encode(errors="replace")
    as_json = {"code": code, "message": text.decode()}
    return _reply(request, status, as_json, integer(_CODE, code) + nested(_MESSAGE, text))


def _reply(request: Request, status: int, as_json: object, as_protobuf: bytes) -> Response:
    if _media_type(request).endswith("protobuf"):
        return Response(as_protobuf, status, media_type=_PROTOBUF)
    return json_reply(as_json, status)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


ROUTES = [route("POST", path, _export, needs="write", errors=_refusal) for path in _PATHS]
