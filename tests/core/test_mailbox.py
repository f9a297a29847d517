import asyncio
import re
import threading
import time

import pytest

import runtree
from runtree import CallbackHandler, trace, tracing
from runtree.core import mailbox
from tests.core.recording import STORY, AsyncHooks, Background, leaf, story

CHUNK = "x" * 1_000


@pytest.fixture
def small_queue(monkeypatch):
    """Producers wait at about 10 chunks, and calls are dropped at about 20."""
    monkeypatch.setattr(mailbox, "WAIT_BYTES", 20_000)
    monkeypatch.setattr(mailbox, "DROP_BYTES", 40_000)
    monkeypatch.setattr(mailbox, "STALL_SECONDS", 600)


class Slow(CallbackHandler):
    background = True
    chunks = 0

    def on_chunk(self, run, chunk):
        time.sleep(0.0002)
        self.chunks += 1


class AsyncSlow(CallbackHandler):
    chunks = 0

    async def on_chunk(self, run, chunk):
        await asyncio.sleep(0)
        self.chunks += 1


class Held(CallbackHandler):
    background = True

    def __init__(self):
        self.release = threading.Event()
        self.chunks = 0

    def on_chunk(self, run, chunk):
        self.release.wait()
        self.chunks += 1


@trace
def flood(chunks):
    yield from [CHUNK] * chunks


@trace
async def aflood(chunks):
    for _ in range(chunks):
        yield CHUNK


def dropped_in(caplog):
    return sum(int(count.replace(",", "")) for count in re.findall(r"dropped ([\d,]+) call", caplog.text))


@pytest.mark.parametrize("kind", [Slow, AsyncSlow])
def test_a_producer_waits_for_a_handler_that_is_getting_on(kind, small_queue):
    handler = kind()
    with tracing(handlers=[handler]):
        leads = [number - handler.chunks for number, _ in enumerate(flood(200))]
    assert runtree.flush()
    assert handler.chunks == 200
    assert max(leads) < 15


@pytest.mark.parametrize("kind", [Slow, AsyncSlow])
async def test_an_async_producer_waits_too(kind, small_queue):
    handler = kind()
    with tracing(handlers=[handler]):
        assert len([chunk async for chunk in aflood(200)]) == 200
    assert await runtree.aflush()
    assert handler.chunks == 200


def test_a_coroutine_that_asyncio_does_not_drive_waits_without_it(small_queue):
    async def read():
        return len([chunk async for chunk in aflood(200)])

    handler = Slow()
    with tracing(handlers=[handler]), pytest.raises(StopIteration, match="200"):
        read().send(None)
    assert runtree.flush()
    assert handler.chunks == 200


def test_calls_to_a_stalled_handler_are_dropped_and_counted(small_queue, monkeypatch, caplog):
    monkeypatch.setattr(mailbox, "STALL_SECONDS", 0.01)
    handler = Held()
    with tracing(handlers=[handler]):
        assert len(list(flood(200))) == 200
    assert "Held is not keeping up" in caplog.text
    handler.release.set()
    assert not runtree.flush()
    assert handler.chunks < 25
    assert handler.chunks + dropped_in(caplog) == 200
    assert runtree.flush()


async def test_sync_code_on_the_hooks_own_loop_cannot_wait_so_drops_are_counted(small_queue, caplog):
    handler = AsyncSlow()
    with tracing(handlers=[handler]):
        list(flood(200))
    assert not await runtree.aflush()
    assert 0 < handler.chunks == 200 - dropped_in(caplog)


def test_a_held_handler_holds_up_no_other():
    held, heard = Held(), threading.Event()
    other = runtree.RootListenersTracer(on_end=lambda run: heard.set())
    other.background = True
    with tracing(handlers=[held, other]):
        story()
    assert heard.wait(60)
    held.release.set()
    assert runtree.flush()


@pytest.mark.parametrize("kind", [Background, AsyncHooks])
def test_many_threads_lose_no_call(kind):
    handler = kind()
    runtree.configure(handlers=[handler])

    def work():
        for _ in range(10):
            story()
            flushed.append(runtree.flush(60))

    flushed = []
    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(handler.calls) == sorted(STORY * 80)
    assert flushed == [True] * 80


def test_a_handler_for_each_request_leaves_no_thread_behind():
    before = set(threading.enumerate())
    handlers = [Background() for _ in range(20)]
    for handler in handlers:
        with tracing(handlers=[handler]):
            story()
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert set(threading.enumerate()) <= before
    with tracing(handlers=handlers[:1]):
        story()
    assert runtree.flush()
    assert [handler.calls for handler in handlers] == [STORY * 2] + [STORY] * 19


def test_calls_are_counted_where_no_thread_can_start(monkeypatch, caplog):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with tracing(handlers=[Background()]):
        assert leaf(1) == 1
    assert not runtree.flush()
    assert dropped_in(caplog) == 2
