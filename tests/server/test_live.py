"""The live feed."""

import asyncio
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

import httpx
import pytest
import uvicorn

from runtree.model.entries import TextEntry
from runtree.server import create_app, running
from runtree.server.access import digest_of
from runtree.server.feed import POLL_SECONDS, Watcher
from runtree.store.opening import open_store
from runtree.store.results import Changes, Located, Token
from tests.server.live import listening
from tests.server.samples import child, own_project, root, send
from tests.server.serving import serving


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("live") / "traces.db", token="own") as server:
        yield server
        assert server.log() == ""


def test_each_viewer_hears_of_its_own_project_whoever_writes(server):
    one, two = root("one", project=own_project()), root("two", project=own_project())
    with listening(server, project=one.project) as first, listening(server, project=two.project) as second:
        assert first.first["cursor"] == first.last_id
        send(server, one)
        with open_store(server.db) as store:
            store.write([two])
        assert (first.next_names(), second.next_names()) == (["one"], ["two"])
        server.http.delete(f"/api/traces/{one.id}")
        assert [gone["trace_id"] for gone in first.next("changes", "deleted")["deleted"]] == [one.id]


def test_text_comes_whole_and_then_in_pieces(server):
    top = root(end_us=None)
    call = child(top, run_type="chat_model", end_us=None)
    send(server, top, call, TextEntry(top.id, call.span_id, 0, 0, "你好😀"))
    with listening(server, trace_id=top.id) as listener:
        assert listener.next("text") == {"span_id": call.span_id, "offset": 0, "text": "你好😀"}
        send(server, TextEntry(top.id, call.span_id, 1, 3, "\n\nevent: x\u2028"))
        assert listener.next("text") == {"span_id": call.span_id, "offset": 3, "text": "\n\nevent: x\u2028"}
        send(server, TextEntry(top.id, call.span_id, 2, 1, "[REDACTED]"))
        assert listener.next("text") == {"span_id": call.span_id, "offset": 0, "text": "你[REDACTED]"}


def test_a_token_hears_nothing_of_another_project(server):
    top, ours = root(project=own_project(), end_us=None), own_project()
    call = child(top, run_type="llm", end_us=None)
    with open_store(server.db) as store:
        token = Token(name="team", digest=digest_of("rt_team"), project=ours, created=datetime.now(UTC))
        store.set_token("team", token)
    with listening(server, {"x-api-key": "rt_team"}, trace_id=top.id) as listener:
        send(server, top, call, TextEntry(top.id, call.span_id, 0, 0, "private", top.project))
        for name in ("first", "second", "third"):
            send(server, root(name, project=ours))
            assert listener.next_names() == [name]


def test_a_server_stops_with_viewers_attached_and_they_resume_from_their_cursor(tmp_path):
    with serving(tmp_path / "traces.db") as server, listening(server) as listener:
        send(server, root("before"))
        assert listener.next_names() == ["before"]
        server.process.terminate()
        with suppress(httpx.RemoteProtocolError):
            listener.next("nothing more")
        server.process.wait(15)
        assert server.log() == ""
    with serving(tmp_path / "traces.db") as server:
        send(server, root("meanwhile"))
        with listening(server, {"last-event-id": listener.last_id}) as listener:
            assert [trace["name"] for trace in listener.first["traces"]] == ["meanwhile"]


def test_a_viewer_catches_up_on_more_than_one_answer_holds(server):
    project, cursor = own_project(), server.get("/api/changes")["cursor"]
    for number in range(3):
        send(server, *(root(project=project) for _ in range(600 + number)))
    with listening(server, project=project, cursor=cursor) as listener:
        heard = {trace["trace_id"] for trace in listener.first["traces"]}
        assert len(heard) < 1803
        while len(heard) < 1803:
            heard |= {trace["trace_id"] for trace in listener.next("changes")["traces"]}


async def test_viewers_share_one_poll_which_ends_when_they_leave(tmp_path):
    def polls():
        return [task for task in asyncio.all_tasks() if task.get_coro().__qualname__ == "Feed._poll"]

    async def until(count):
        while len(polls()) != count:
            await asyncio.sleep(POLL_SECONDS)

    with open_store(tmp_path / "traces.db") as store, running.listen("127.0.0.1", 0, has_token=False) as port:
        server = uvicorn.Server(uvicorn.Config(create_app(store), ws="none", log_config=None))
        url, serve = running.url_of(port), asyncio.create_task(server.serve([port]))
        async with httpx.AsyncClient(base_url=url) as client, AsyncExitStack() as viewers:
            for _ in range(5):
                await viewers.enter_async_context(client.stream("GET", "/api/live"))
            await client.get("/api/projects")
            assert len(polls()) == 1
        await until(0)
        server.should_exit = True
        await serve


def test_a_viewer_that_reads_nothing_is_dropped_instead_of_growing():
    watcher = Watcher(None, None)
    for _ in range(30_000):
        watcher.add(Changes("1", speaking=[Located("t", "s", "p")]), None)
    assert not watcher.is_dropped
    watcher.add(Changes("2", deleted=[Located(str(number), None, "p") for number in range(30_000)]), None)
    assert (watcher.is_dropped, watcher.take().deleted) == (True, [])
