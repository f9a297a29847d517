"""Responses of JSON or text."""

import msgspec
from starlette.responses import Response

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def json_reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, _HEADERS, "application/json")


def error_reply(status: int, message: str) -> Response:
    return json_reply({"error": message}, status)


def text_reply(text: str, media_type: str) -> Response:
    return Response(text, 200, _HEADERS, media_type)
