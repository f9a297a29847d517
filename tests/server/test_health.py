"""Readiness, metrics and draining, and a store that stops answering."""

import asyncio
import socket
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from runtree.server import access, create_app, readiness
from runtree.store.errors import StoreError
from runtree.store.opening import open_store
from tests.server.live import listening
from tests.server.samples import add_token, body_of, client_of, root, send
from tests.server.serving import eventually, serving
from tests.support import run_python


def metrics_in(text):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "traces.db") as store:
        yield store


def fail(*arguments, **options):
    raise StoreError("db.internal does not answer")


def test_metrics(tmp_path):
    with serving(tmp_path / "traces.db", token="own") as server, listening(server) as listener:
        send(server, run := root(), root())
        assert listener.next_names()
        server.http.post("/api/entries", content=body_of(root(start_us=-1)))
        server.get(f"/api/traces/{run.id}")
        assert server.http.get("/metrics", headers={"x-api-key": "wrong"}).status_code == 401
        eventually(lambda: metrics_in(server.http.get("/metrics").text)["runtree_live_viewers",] == 1)
        text = server.http.get("/metrics").text
    expected = {
        ("runtree_entries_total", "stored"): 2,
        ("runtree_entries_total", "refused"): 1,
        ("runtree_requests_total", "POST", "/api/entries", "200"): 2,
        ("runtree_requests_total", "GET", "/metrics", "401"): 1,
        ("runtree_request_duration_seconds_count", "GET", "/api/traces/{trace_id}"): 1,
        ("runtree_waiting_entries",): 0,
        ("runtree_held_bytes",): 0,
    }
    assert {key: metrics_in(text).get(key) for key in expected} == expected


def test_the_start_does_not_wait_for_the_metrics_library(tmp_path):
    program = "import sys, runtree.server as s; s.create_app(sys.argv[1]); print(*sys.modules)"
    assert "prometheus_client" not in run_python("-c", program, tmp_path / "traces.db").stdout.split()


async def test_with_the_store_down_it_is_alive_and_watched_but_not_ready(store, monkeypatch, caplog):
    monkeypatch.setattr(access, "REVOCATION_SECONDS", 0)
    key = {"x-api-key": add_token(store, "prometheus", can_read=False)}
    async with client_of(create_app(store, "own")) as client:

        async def statuses():
            paths = "/healthz", "/readyz", "/metrics"
            replies = [await client.get(path, headers=key) for path in paths]
            replies.append(await client.post("/api/entries", content=body_of(root()), headers=key))
            assert all(reply.headers["retry-after"] == "5" for reply in replies if reply.status_code == 503)
            assert "db.internal" not in replies[1].text
            return [reply.status_code for reply in replies]

        assert await statuses() == [200, 200, 200, 200]
        with monkeypatch.context() as outage:
            outage.setattr(store, "tokens", fail)
            assert await statuses() == [200, 503, 200, 503]
            assert "db.internal" in caplog.text
        assert await statuses() == [200, 200, 200, 200]
        store.set_token("prometheus", None)
        assert await statuses() == [200, 200, 401, 401]


async def test_a_store_that_hangs_is_asked_once_for_all_who_wait(store, monkeypatch):
    calls, given_up = [], threading.Event()
    monkeypatch.setattr(readiness, "_PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(store, "tokens", lambda: calls.append(1) or (given_up.wait(60) and fail()))
    async with client_of(create_app(store, "own")) as client:
        reads = asyncio.gather(*(client.get("/api/traces", headers={"x-api-key": "rt_a"}) for _ in range(5)))
        probes = [await client.get("/readyz") for _ in range(3)]
        given_up.set()
        assert {reply.status_code for reply in [*probes, *await reads]} == {503}
    assert len(calls) == 2


def test_sigterm_ends_live_feeds_and_finishes_an_upload(tmp_path):
    body = body_of(run := root())
    head = f"POST /api/entries HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    with (
        serving(tmp_path / "traces.db") as server,
        listening(server) as listener,
        socket.create_connection(("127.0.0.1", server.port)) as upload,
    ):
        upload.sendall(head.encode() + body[:10])
        eventually(lambda: metrics_in(server.http.get("/metrics").text)["runtree_held_bytes",])
        server.process.terminate()
        assert listener.next("changes") is None
        upload.sendall(body[10:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
        server.process.wait()
        assert server.log() == ""
    with open_store(server.db) as store:
        assert store.tree(run.id)


def test_while_it_drains_it_is_not_ready_and_still_takes_runs(tmp_path):
    with serving(tmp_path / "traces.db", "--drain", "10m") as server, listening(server) as listener:
        assert server.get("/readyz") == {"status": "ok"}
        server.process.terminate()
        assert listener.next("changes") is None
        for path in ("/readyz", "/api/live"):
            response = server.http.get(path)
            assert (response.status_code, response.json()) == (503, {"error": "the server is stopping"})
            assert response.headers["connection"] == "close"
        assert server.get("/healthz") == {"status": "ok"}
        send(server, root())
        server.kill()
