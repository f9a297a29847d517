"""Entries for the server's tests."""

import time
import uuid
from datetime import UTC, datetime

import httpx

from runtree.model.entries import RunEntry
from runtree.server.access import digest_of, new_token
from runtree.store.results import Token
from runtree.wire import records


def root(name="answer", **fields):
    """A finished run that is a trace of its own."""
    run_id, now = uuid.uuid7(), time.time_ns() // 1000
    given = {"id": str(run_id), "name": name, "run_type": "chain", "start_us": now, "end_us": now + 1500}
    return RunEntry(str(run_id), run_id.hex[16:], **given | fields)


def child(parent, name="step", **fields):
    run = root(name, parent_span_id=parent.span_id, project=parent.project, **fields)
    run.trace_id = parent.trace_id
    return run


def body_of(*entries):
    return records.body_of(map(records.encode, entries))


def send(server, *entries, **options):
    response = server.http.post("/api/entries", content=body_of(*entries), **options)
    assert (response.status_code, response.json()) == (200, {"refused": []})


def names(server, **query):
    return [trace["name"] for trace in server.get("/api/traces", **query)["traces"]]


def client_of(app, address="127.0.0.1"):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(app, client=(address, 1)), base_url="http://localhost"
    )


def add_token(store, name, **rights):
    secret = new_token()
    store.set_token(name, Token(name=name, digest=digest_of(secret), created=datetime.now(UTC), **rights))
    return secret


def own_project():
    """Keeps a test apart from the others that share its server."""
    return f"project-{uuid.uuid4().hex[:12]}"
