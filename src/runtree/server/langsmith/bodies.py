"""The operations in each kind of request body."""

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from multipart import MultipartError, ParserLimitReached, PushMultipartParser, parse_options_header
from starlette.exceptions import HTTPException

from runtree.model.fields import Json
from runtree.server import limits
from runtree.wire.langsmith_values import quoted, read_json

_KINDS = ("post", "patch", "feedback")
_MOST_PARTS_EACH = 8
_UNUSED_FIELDS = ("serialized",)


class Operation(Struct, gc=False):
    kind: str  # "post", "patch" or "feedback"
    name: str  # as a refusal gives it
    fields: Json
    fault: str | None = None
    attachments: dict[str, str] = {}


def json_of(data: bytes) -> Json:
    limits.check_nesting(data)
    return read_json(data)


def object_in(body: bytes) -> dict[str, Any]:
    if type(fields := json_of(body)) is not dict:
        raise ValueError(f"the body must be a JSON object, not {quoted(fields)}")
    return fields


def batch_operations(body: bytes) -> list[Operation]:
    batch = read_json(body)
    lists = {kind: batch.get(kind) or [] for kind in _KINDS} if type(batch) is dict else None
    if not lists or any(type(items) is not list for items in lists.values()):
        raise ValueError('a batch is a JSON object with the lists "post" and "patch"')
    limits.check_length(sum(map(len, lists.values())))
    operations = [
        Operation(kind, f"{kind}[{index}]", fields)
        for kind, items in lists.items()
        for index, fields in enumerate(items)
    ]
    if _nesting_fault(body):
        for operation in operations:
            operation.fault = _nesting_fault(json.dumps(operation.fields).encode())
    return operations


def multipart_operations(body: bytes, content_type: str) -> list[Operation]:
    """A run is a part such as `post.ID`, and a part such as `post.ID.inputs` for each large field."""
    operations: dict[tuple[str, str], Operation] = {}
    attachments = []
    for name, media_type, data in _parts(body, content_type):
        kind, _, rest = name.partition(".")
        own_id, _, key = rest.partition(".")
        if kind == "attachment":
            attachments.append((own_id, key, f"<{media_type or 'bytes'}: {len(data)} bytes>"))
            continue
        if key in _UNUSED_FIELDS:
            continue
        if kind == "feedback":  # the name may be that of its run, which other feedback shares
            operation = operations[kind, f"{len(operations)}"] = Operation(kind, name, {})
        elif known := operations.get((kind, own_id)):
            operation = known
        else:
            operation = operations[kind, own_id] = Operation(kind, f"{kind}.{own_id}", {"id": own_id})
            if kind not in _KINDS:
                operation.fault = "a part's name starts with post, patch, feedback or attachment"
        try:
            if key:
                operation.fields[key] = json_of(data)
            else:
                main = object_in(data)
                main.update(operation.fields)
                operation.fields = main
        except ValueError as error:
            operation.fault = operation.fault or f"{key or 'its main part'}: {error}"
    limits.check_length(len(operations))
    for own_id, key, description in attachments:
        if owner := operations.get(("patch", own_id)) or operations.get(("post", own_id)):
            owner.attachments[key] = description
    return list(operations.values())


def _parts(body: bytes, content_type: str) -> Iterator[tuple[str, str | None, bytes]]:
    media_type, options = parse_options_header(content_type)
    if media_type != "multipart/form-data" or not options.get("boundary"):
        raise HTTPException(415, "the Content-Type must be multipart/form-data, with a boundary")
    most_parts = limits.BATCH_ITEMS * _MOST_PARTS_EACH
    try:
        with PushMultipartParser(options["boundary"], max_segment_count=most_parts) as parser:
            name, part_type, data = "", None, b""
            for event in parser.parse(body):
                if event is None:
                    yield name, part_type, data
                elif isinstance(event, bytes):
                    data += event  # the body is whole, so a part is one piece
                else:
                    name, part_type, data = event.name or "", event.content_type, b""
    except MultipartError as error:
        status = 413 if isinstance(error, ParserLimitReached) else 400
        raise HTTPException(status, f"the multipart body cannot be read: {error}") from None


def _nesting_fault(data: bytes) -> str | None:
    try:
        limits.check_nesting(data)
    except ValueError as error:
        return str(error)
    return None
