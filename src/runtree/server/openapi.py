"""Describes runtree's API, from the structs that it reads and sends."""

import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from runtree.server.operations import FilterOptions, Operation
from runtree.store.api_bodies import Failure
from runtree.store.filters import REPEATABLE, Filter

type Schema = dict[str, Any]

_TEXT = {"type": "string"}
_TIME = _TEXT | {"description": "An ISO 8601 time, or an age such as 2h"}


def describe(operations: Sequence[Operation]) -> Schema:
    """An OpenAPI 3.1 document."""
    components: Schema = {}

    def content(media_type: str, kind: Any) -> Schema:
        # msgspec takes a union only of tagged structs.
        kinds = get_args(kind) if media_type == "text/event-stream" else [kind]
        schemas, named = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
        components.update(named)
        return {"content": {media_type: {"schema": {"anyOf": list(schemas)} if schemas[1:] else schemas[0]}}}

    failure = {"description": "The cause. A 429 or 503 has Retry-After."} | content(
        "application/json", Failure
    )
    paths: dict[str, Schema] = defaultdict(dict)
    for operation in operations:
        described = paths[operation.path][operation.method.lower()] = {
            "operationId": operation.handler.__name__,
            "summary": operation.summary,
            "parameters": _parameters(operation),
            "responses": {
                "200": {"description": "Done"} | content(operation.reply_type, operation.reply),
                "default": failure,
            },
            "security": [] if operation.needs == "nothing" else [{"key": []}, {"bearer": []}],
        }
        if operation.body:
            described["requestBody"] = {"required": True} | content(operation.body_type, operation.body)
    schemes = {
        "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
        "bearer": {"type": "http", "scheme": "bearer"},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "runtree", "version": version("runtree")},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
    }


def _parameters(operation: Operation) -> list[Schema]:
    query = _properties(operation.options)
    if issubclass(operation.options, FilterOptions):
        query |= _properties(Filter) | {"since": _TIME, "until": _TIME}
        query |= {name: {"type": "array", "items": _TEXT} for name in REPEATABLE}  # metadata as KEY=VALUE
    in_path = re.findall(r"\{(\w+)\}", operation.path)
    return [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in in_path] + [
        {"name": name, "in": "query", "schema": schema} for name, schema in query.items()
    ]


def _properties(struct: type) -> Schema:
    properties: Schema = msgspec.json.schema(struct)["$defs"][struct.__name__]["properties"]
    return properties
