"""`EventSourceResponse` among a framework's other parts, and under servers that behave otherwise."""

import asyncio

import pytest
from fastapi import BackgroundTasks, Depends, FastAPI

import runtree
from runtree.sse import EventSourceResponse, Streams
from tests.sse.frames import chunks_of, read_frames
from tests.stream.reading import statuses, until


class Request:
    def __init__(self, app, last_id=None):
        self.sent, self.left = [], asyncio.Event()
        headers = [] if last_id is None else [(b"last-event-id", last_id.encode())]
        scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": headers}
        self.task = asyncio.create_task(app(scope, self.receive, self.send))

    async def receive(self):
        await self.left.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        self.sent.append(message)

    @property
    def frames(self):
        return list(read_frames(message["body"] for message in self.sent[1:]))


async def gated(release):
    yield "before"
    await release.wait()
    yield "after"


async def under_way(app):
    request = Request(app)
    await until(lambda: chunks_of(request.frames) == ["before"])
    return request


async def test_dependencies_outlive_a_dropped_connection_and_background_tasks_run_once():
    app, streams, release, log = FastAPI(), Streams(), asyncio.Event(), []

    async def session():
        yield (state := {"open": True})
        state["open"] = False

    async def answer(state):
        yield "before"
        await release.wait()
        yield f"open: {state['open']}"

    @app.get("/", response_class=EventSourceResponse)
    async def route(tasks: BackgroundTasks, state=Depends(session)):  # noqa: B008
        stream = runtree.stream_events(lambda: answer(state))
        tasks.add_task(lambda: log.append(stream.result))
        return EventSourceResponse(stream, resume=streams)

    first = await under_way(app)
    first.left.set()
    await until(lambda: streams._deadlines)
    second = Request(app, first.frames[-1].id)
    release.set()
    await asyncio.gather(first.task, second.task)
    await Request(app, second.frames[-1].id).task

    assert chunks_of(second.frames) == ["open: True"]
    assert log == ["beforeopen: True"]
    assert "text/event-stream" in app.openapi()["paths"]["/"]["get"]["responses"]["200"]["content"]


@pytest.mark.parametrize(("on_disconnect", "status"), [("cancel", "cancelled"), ("finish", "ok")])
async def test_a_server_that_cancels_the_request(collector, on_disconnect, status):
    stream = runtree.stream_events(gated, release := asyncio.Event())
    request = await under_way(EventSourceResponse(stream, on_disconnect=on_disconnect))
    request.task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await request.task
    release.set()
    await until(lambda: statuses(collector) == {"gated": status})


async def test_work_that_must_finish_runs_even_if_no_byte_could_be_sent():
    class Broken(Request):
        async def send(self, message):
            raise ConnectionResetError

    stream = runtree.stream_events(lambda: "saved")
    await Broken(EventSourceResponse(stream, on_disconnect="finish")).task
    assert stream.result == "saved"


async def test_the_program_can_cancel_a_stream_that_is_being_sent(collector):
    stream = runtree.stream_events(gated, asyncio.Event())
    request = await under_way(EventSourceResponse(stream))
    stream.cancel()
    await request.task
    assert request.frames[-1][:2] == ("end", {"status": "cancelled"})
    assert statuses(collector) == {"gated": "cancelled"}
    await until(lambda: len(asyncio.all_tasks()) == 1)


@pytest.mark.parametrize(("last_id", "status"), [(None, 201), ("A" * 22 + ":end", 204), ("late", 410)])
async def test_the_programs_headers_and_cookies_go_with_every_answer(last_id, status):
    response = EventSourceResponse(runtree.stream_events(int), status_code=201, headers={"X-Tenant": "a"})
    response.set_cookie("seen", "1")
    await (request := Request(response, last_id)).task
    start, *_, last = request.sent
    assert (start["status"], last["more_body"]) == (status, False)
    assert {b"x-tenant", b"set-cookie", b"cache-control"} <= dict(start["headers"]).keys()


async def test_hundreds_of_streams_at_once_keep_to_their_own_clients():
    barrier = asyncio.Barrier(300)

    async def echo(word):
        yield word
        await barrier.wait()
        yield word

    words = list(map(str, range(barrier.parties)))
    requests = [Request(EventSourceResponse(runtree.stream_events(echo, word))) for word in words]
    await asyncio.gather(*[request.task for request in requests])
    assert [chunks_of(request.frames) for request in requests] == [[word, word] for word in words]
