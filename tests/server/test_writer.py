"""Shared commits and refusals under load, on a real store whose writes can be held up."""

import asyncio
import threading
import time

import httpx
import pytest

from runtree.server import create_app, limits
from runtree.server.writer import Writer
from runtree.store.errors import StoreBusyError
from runtree.store.opening import open_store
from tests.server.samples import body_of, root


class Gate:
    """Holds each write until it is opened, and notes the size of each."""

    def __init__(self, store):
        self.store, self._write = store, store.write
        self.reached, self.opened = threading.Event(), threading.Event()
        self.sizes = []

    def __call__(self, entries, *, project):
        self.reached.set()
        assert self.opened.wait(60)
        self.sizes.append(len(entries))
        if any(entry.name == "poison" for entry in entries):
            raise OverflowError("a fault in the store")
        return self._write(entries, project=project)

    async def hold(self, request):
        task = asyncio.create_task(request)
        await asyncio.to_thread(self.reached.wait, 60)
        return task

    def names(self):
        return sorted(trace.name for trace in self.store.traces().items)


@pytest.fixture
def gate(tmp_path, monkeypatch):
    with open_store(tmp_path / "traces.db") as store:
        monkeypatch.setattr(store, "write", gate := Gate(store))
        yield gate
        gate.opened.set()


async def write_during_a_commit(gate, batches):
    writer = Writer(gate.store)
    first = await gate.hold(writer.write([root("first")], None))
    tasks = [asyncio.create_task(writer.write(*batch), eager_start=True) for batch in batches]
    assert not any(task.done() for task in [first, *tasks])
    gate.opened.set()
    return (await asyncio.gather(first, *tasks, return_exceptions=True))[1:]


async def test_waiting_requests_share_a_commit_and_get_their_own_refusals(gate):
    bad = root()
    bad.trace_id = "no id"
    batches = [([root("a"), bad], None), ([root("b")], "other"), ([bad, root("c"), bad], None)]
    results = await write_during_a_commit(gate, batches)
    assert [[refusal.index for refusal in refusals] for refusals in results] == [[1], [], [0, 2]]
    assert (gate.sizes, gate.names()) == ([1, 5, 1], ["a", "b", "c", "first"])


async def test_one_requests_fault_spares_those_that_shared_its_commit(gate):
    results = await write_during_a_commit(gate, [([root(name)], None) for name in ("a", "poison", "b")])
    assert (results[0], type(results[1]), results[2]) == ([], OverflowError, [])
    assert gate.names() == ["a", "b", "first"]


@pytest.fixture
async def client(gate):
    transport = httpx.ASGITransport(create_app(gate.store))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        yield client


def post(client, name, padding=0):
    return client.post("/api/entries", content=body_of(root(name)) + b" " * padding)


async def test_a_stalled_store_gives_429_while_reading_goes_on(gate, client, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 1.0)
    taken = [await gate.hold(post(client, "taken"))]
    while not (await asyncio.wait([last := asyncio.create_task(post(client, "taken"))], timeout=0.6))[0]:
        taken.append(last)
    assert (last.result().status_code, last.result().headers["retry-after"]) == (429, "1")
    monkeypatch.setattr(limits, "WAIT_SECONDS", 60.0)
    assert (await client.get("/api/traces")).json()["traces"] == []
    gate.opened.set()
    statuses = [response.status_code for response in await asyncio.gather(*taken)]
    assert gate.names() == ["taken"] * statuses.count(200) != []


async def test_decoding_waits_until_the_queue_for_writing_has_room(gate, monkeypatch):
    writer = Writer(gate.store)
    first = await gate.hold(writer.write([root()], None))
    queued = asyncio.create_task(writer.write([root()] * 2000, None), eager_start=True)
    with pytest.raises(StoreBusyError):
        writer.wait_for_room(time.monotonic() - limits.WAIT_SECONDS + 0.05)
    monkeypatch.setattr(limits, "WAIT_SECONDS", 1000.0)
    gate.opened.set()
    writer.wait_for_room(time.monotonic())
    assert await asyncio.gather(first, queued) == [[], []]


async def test_bodies_in_memory_are_bounded_and_released(gate, client, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 10_000)
    first = await gate.hold(post(client, "first", 6000))
    assert (await post(client, "refused", 6000)).status_code == 429
    gate.opened.set()
    assert [(await first).status_code, (await post(client, "later", 9000)).status_code] == [200, 200]
    assert gate.names() == ["first", "later"]


async def test_an_unexpected_fault_is_logged_and_never_acknowledged(gate, client, caplog):
    gate.opened.set()
    assert (await post(client, "poison")).status_code == 500
    assert "a fault in the store" in caplog.text
