"""LangSmith's feedback routes."""

from functools import partial
from itertools import islice

from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from runtree.model import ids
from runtree.model.entries import FeedbackEntry
from runtree.model.fields import Json
from runtree.server.langsmith.bodies import object_in
from runtree.server.langsmith.parameters import window
from runtree.server.replies import json_reply
from runtree.server.routing import access_of, off_loop, read, read_body, write
from runtree.store import paging
from runtree.store.base import Store
from runtree.store.filters import Filter
from runtree.store.results import Feedback
from runtree.store.transfer import feedback_entry
from runtree.wire.langsmith_decoding import read_feedback
from runtree.wire.langsmith_values import read_id

_CHANGEABLE = ("score", "value", "comment", "correction")


async def post(request: Request) -> Response:
    body = await read_body(request)
    return await _save(request, await off_loop(request, lambda: read_feedback(object_in(body))))


async def patch(request: Request) -> Response:
    changes = await off_loop(request, object_in, await read_body(request))
    fields = asdict(await _named(request)) | {key: changes[key] for key in _CHANGEABLE if key in changes}
    fields["modified_at"] = ids.to_iso(max(ids.now_us(), ids.from_datetime(fields["time"]) + 1))
    return await _save(request, await off_loop(request, read_feedback, fields))


async def delete(request: Request) -> Response:
    found = await _named(request)
    await read(request, lambda store: store.delete_feedback(found.id))
    return json_reply({})


async def get(request: Request) -> Response:
    return json_reply(_shown(feedback_entry(await _named(request))))


async def get_list(request: Request) -> Response:
    query, page = request.query_params, window(request)
    run_ids, keys = [read_id("run", run_id) for run_id in query.getlist("run")], query.getlist("key")
    if "source" in query:
        raise ValueError("feedback cannot be listed by its source, which is not kept")

    def listed(store: Store) -> list[Json]:
        where = access_of(request).within(Filter(feedback=keys[0] if len(keys) == 1 else None))
        found = paging.items(partial(store.feedback, run_ids, where))
        matching = (each for each in found if not keys or each.key in keys)
        return [_shown(feedback_entry(each)) for each in islice(matching, page.start, page.stop)]

    return json_reply(await read(request, listed))


async def _named(request: Request) -> Feedback:
    own_id = read_id("id", request.path_params["id"])
    found = await read(request, lambda store: store.find_feedback(own_id, project=access_of(request).project))
    if found is None:
        raise HTTPException(404, f"no feedback has the id {own_id}")
    return found


async def _save(request: Request, entry: FeedbackEntry) -> Response:
    for refusal in await write(request, [entry]):
        raise ValueError(refusal.reason)
    return json_reply(_shown(entry))


def _shown(entry: FeedbackEntry) -> dict[str, Json]:
    time = ids.to_iso(entry.time_us)
    kept = {name: getattr(entry, name) for name in ("id", "run_id", "trace_id", "key", *_CHANGEABLE)}
    # The SDKs take a correction only as text or an object.
    if not isinstance(entry.correction, str | dict | None):
        kept["correction"] = {"value": entry.correction}
    return kept | {"created_at": time, "modified_at": time, "feedback_source": {"type": "api"}}
