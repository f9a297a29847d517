"""The part of runtree's API that writes and deletes."""

import codecs
import uuid
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model import ids
from runtree.model.entries import Entry, FeedbackEntry, RunEntry
from runtree.model.fields import Json
from runtree.model.options import check_run_id, check_trace_id
from runtree.server import limits
from runtree.server.operations import FilterOptions, Operations, Options, filter_of, options_of
from runtree.server.queries import no_trace, trace_id_in
from runtree.server.replies import json_reply
from runtree.server.routing import access_of, off_loop, read, read_body, write
from runtree.store import api_bodies
from runtree.store.filters import Filter
from runtree.store.results import Feedback, Refusal
from runtree.wire import records
lazy from runtree.model.foreign import adopt

OPERATIONS = Operations()


class EntriesOptions(Options):
    project: str | None = None
    mask: bool = False


class DeleteOptions(FilterOptions):
    all: bool = False


class NewFeedback(Struct, kw_only=True):
    """Sent again with the same id, it replaces the first."""

    run_id: str
    key: Annotated[str, Meta(min_length=1)]
    score: float | None = None
    value: Json = None
    comment: str | None = None
    correction: Json = None
    id: uuid.UUID = msgspec.field(default_factory=uuid.uuid7)
    trace_id: str | None = None
    project: str | None = None


class _Header(Struct):
    kind: str
    version: int


@OPERATIONS.add(
    "POST",
    "/api/entries",
    f"Store entries: the line {records.HEADER.decode().strip()}, then one a line",
    reply=api_bodies.Written,
    options=EntriesOptions,
    body=Entry,
    body_type=records.CONTENT_TYPE,
    needs="write",
)
async def post_entries(request: Request) -> Response:
    asked = options_of(request, EntriesOptions)
    entries, unreadable = await off_loop(request, _decode_entries, await read_body(request), asked.mask)
    indexes = list(entries)
    refusals = await write(request, list(entries.values()), project=asked.project)
    refused = unreadable + [Refusal(indexes[refusal.index], refusal.reason) for refusal in refusals]
    return json_reply(api_bodies.Written(sorted(refused, key=lambda refusal: refusal.index)))


@OPERATIONS.add("POST", "/api/feedback", "Judge a run", reply=Feedback, body=NewFeedback, needs="write")
async def post_feedback(request: Request) -> Response:
    entry = await off_loop(request, _decode_feedback, await read_body(request))
    for refusal in await write(request, [entry]):
        raise HTTPException(422, refusal.reason)
    fields = {name: getattr(entry, name) for name in Feedback.__struct_fields__ if name != "time"}
    return json_reply(Feedback(**fields, time=ids.to_datetime(entry.time_us)))


@OPERATIONS.add("DELETE", "/api/traces/{trace_id}", "Erase a trace", reply=api_bodies.Deleted)
async def delete_trace(request: Request) -> Response:
    trace_id = trace_id_in(request)
    where = access_of(request).within(Filter(trace_id=(trace_id,)))
    if not await read(request, lambda store: store.delete(where)):
        raise no_trace(trace_id)
    return json_reply(api_bodies.Deleted(1))


@OPERATIONS.add(
    "DELETE", "/api/traces", "Erase the traces that match", reply=api_bodies.Deleted, options=DeleteOptions
)
async def delete_traces(request: Request) -> Response:
    where, asked = filter_of(request, DeleteOptions), options_of(request, DeleteOptions)
    # A script's unset variable must not widen what is erased.
    for name, value in request.query_params.multi_items():
        if not value.strip():
            raise ValueError(f"{name}= is empty, which every trace would match; give it a value")
    if not asked.all and set(request.query_params) <= {"all"}:
        raise ValueError("give a filter, or all=true to erase every trace")
    return json_reply(api_bodies.Deleted(await read(request, lambda store: store.delete(where))))


@OPERATIONS.add(
    "POST",
    "/api/prune",
    "Erase traces by age or total size",
    reply=api_bodies.Deleted,
    body=api_bodies.Pruning,
    needs="own",
)
async def prune(request: Request) -> Response:
    pruning = msgspec.structs.asdict(msgspec.json.decode(await read_body(request), type=api_bodies.Pruning))
    return json_reply(api_bodies.Deleted(await read(request, lambda store: store.prune(**pruning))))


@OPERATIONS.add("GET", "/api/tokens", "List further tokens", reply=api_bodies.TokenList, needs="own")
async def list_tokens(request: Request) -> Response:
    return json_reply(api_bodies.TokenList(await read(request, lambda store: store.tokens())))


@OPERATIONS.add(
    "POST",
    "/api/tokens",
    "Keep a token's SHA-256 digest, or with null revoke it",
    reply=api_bodies.TokenList,
    body=api_bodies.TokenChange,
    needs="own",
)
async def set_token(request: Request) -> Response:
    change = msgspec.json.decode(await read_body(request), type=api_bodies.TokenChange)
    await read(request, lambda store: store.set_token(change.name, change.token))
    return await list_tokens(request)


def _decode_entries(body: bytes, mask: bool) -> tuple[dict[int, Entry], list[Refusal]]:
    """By index. A tracer has masked its own, as far as its program wanted."""
    header, _, rest = body.removeprefix(codecs.BOM_UTF8).lstrip().partition(b"\n")
    _check_header(header)
    limits.check_length(rest.count(b"\n"))
    entries, unreadable = {}, []
    for index, line in enumerate(line for line in rest.split(b"\n") if line and not line.isspace()):
        limits.check_nesting(line)
        try:
            entry = records.decode(line)
        except ValueError as error:
            unreadable.append(Refusal(index, str(error)))
            continue
        if mask and isinstance(entry, RunEntry | FeedbackEntry):
            entry = adopt(entry)  # type: ignore[type-var]
        entries[index] = entry
    return entries, unreadable


def _check_header(line: bytes) -> None:
    header = None
    with suppress(ValueError):
        header = msgspec.json.decode(line, type=_Header)
    if header is None or header.kind != "runtree":
        raise ValueError(f"the body must start with the line {records.HEADER.decode().strip()}")
    if header.version != records.VERSION:
        # No 400, at which a tracer would drop its runs instead of keeping them for a newer server.
        raise HTTPException(415, f"this server reads version {records.VERSION} of the format; upgrade it")


def _decode_feedback(body: bytes) -> FeedbackEntry:
    limits.check_nesting(body)
    given = msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=NewFeedback)
    entry = FeedbackEntry(**msgspec.to_builtins(given), time_us=ids.now_us())
    entry.run_id = check_run_id(entry.run_id)
    entry.trace_id = check_trace_id(entry.trace_id) if entry.trace_id else None
    return adopt(entry)
