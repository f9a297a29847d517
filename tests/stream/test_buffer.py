import asyncio
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import runtree
from tests.stream.reading import chunks, close, read, take

MB = 1_000_000


class Producer:
    """Makes chunks for as long as it is let, in each of the ways that a program can."""

    def __init__(self, size, count=10**9):
        self.size, self.count, self.made = size, count, 0

    def generator(self):
        while self.made < self.count:
            self.made += 1
            yield "x" * self.size

    async def async_generator(self):
        for chunk in self.generator():
            yield chunk

    def emits(self):
        for chunk in self.generator():
            runtree.emit(chunk)

    def custom_events(self):
        for chunk in self.generator():
            runtree.event("data", chunk)

    async def calls(self):
        @runtree.trace
        async def echo(chunk):
            return chunk

        for chunk in self.generator():
            await echo(chunk)

    async def thread(self):
        await asyncio.to_thread(self.emits)

    async def stalled(self):
        """Waiting gives no signal, so look until nothing more is made."""
        last = 0
        while not last or last != self.made:
            last = self.made
            await asyncio.sleep(0.03)
        return last


@pytest.mark.parametrize("size", [1, 2 * MB])
@pytest.mark.parametrize("way", ["generator", "async_generator", "emits", "custom_events", "calls", "thread"])
async def test_producers_wait_for_a_stalled_reader(way, size, reader):
    producer = Producer(size)
    stream = runtree.stream_events(getattr(producer, way))
    await take(stream, reader)
    assert await producer.stalled() <= (2000 if size == 1 else 2)  # a call waits with its argument made
    await close(stream, reader)


@pytest.mark.parametrize("size", [1, 100_000, 60 * MB])
@pytest.mark.parametrize("make", [runtree.stream_events, runtree.stream_log])
async def test_a_stalled_reader_holds_under_50_mb_and_one_chunk(make, size):
    producer = Producer(size)
    tracemalloc.start()
    try:
        async with make(producer.async_generator) as stream:
            await anext(stream)
            await producer.stalled()
            held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 50 * MB + size


async def test_sync_code_that_overflows_stays_under_that_too():
    async def root():
        Producer(MB).emits()

    tracemalloc.start()
    try:
        async with runtree.stream_events(root) as stream:
            await anext(stream)
            await asyncio.sleep(0.01)
            _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 30 * MB < peak < 51 * MB


@pytest.mark.parametrize("way", ["generator", "async_generator", "emits", "thread"])
async def test_nothing_is_lost_across_many_waits(way, reader):
    stream = runtree.stream_events(getattr(Producer(30_000, 300), way))
    assert len(chunks(await read(stream, reader))) == 300


async def test_many_threads_lose_nothing_and_keep_their_order(reader):
    @runtree.trace
    def count(thread):
        for number in range(1500):
            runtree.emit([thread, number])

    def root():
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(count, range(6)))

    pairs = chunks(await read(runtree.stream_events(root), reader), "count")
    assert sorted(pairs, key=lambda pair: pair[0]) == [[t, n] for t in range(6) for n in range(1500)]


async def test_a_chunk_of_any_size_arrives_whole():
    async def root():
        runtree.emit("x" * 60 * MB)
        runtree.emit("end")

    assert list(map(len, chunks(await read(runtree.stream_events(root))))) == [60 * MB, 3]


async def test_sync_code_on_the_readers_loop_may_run_ahead():
    async def root():
        Producer(4, 50_000).emits()

    assert len(chunks(await read(runtree.stream_events(root)))) == 50_000


def on_the_loop(work):
    work()


def in_a_pool(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def in_a_sync_stream(work):
    for _ in runtree.stream_events(work):
        pass


def on_another_loop(work):
    async def relay():
        for _ in range(work.__self__.count):
            yield "x" * work.__self__.size

    in_a_sync_stream(relay)


BLOCKING = [on_the_loop, in_a_pool, in_a_sync_stream, on_another_loop]


@pytest.mark.parametrize("block", BLOCKING)
async def test_work_that_blocks_the_readers_loop_does_not_deadlock(block):
    async def root():
        block(Producer(100_000, 30).emits)

    sent = chunks(await read(runtree.stream_events(root)))
    assert sent.count("x" * 100_000) == 30


@pytest.mark.parametrize("in_task", [False, True])
@pytest.mark.parametrize("block", BLOCKING)
async def test_work_that_blocks_the_readers_loop_overflows_at_last(block, in_task, collector):
    async def blocker():
        block(Producer(MB).emits)

    async def root():
        await (asyncio.create_task(blocker()) if in_task else blocker())

    stream, events = runtree.stream_events(root), []
    with pytest.raises(runtree.StreamOverflowError, match=r"32 MiB.*thread"):
        await read(stream, into=events)
    assert 30 < len(chunks(events)) < 45
    assert collector.traced_runs[0].status == "cancelled"
    with pytest.raises(runtree.StreamOverflowError):
        _ = stream.result


async def test_a_reader_that_blocks_its_own_loop_still_holds_threads_back():
    producer = Producer(MB)
    async with runtree.stream_events(producer.emits) as stream:
        await anext(stream)
        time.sleep(0.5)  # long enough for a waiting thread to find that the loop is stuck
        assert producer.made <= 1


async def test_a_second_reader_is_refused():
    go = asyncio.Event()
    stream = runtree.stream_events(go.wait)
    await anext(stream)
    first = asyncio.create_task(read(stream))
    await asyncio.sleep(0)
    with pytest.raises(RuntimeError, match="already being read"):
        await anext(stream)
    go.set()
    assert len(await first) == 2


async def test_a_sync_read_of_work_on_the_same_loop_is_refused():
    async with runtree.stream_events(asyncio.Event().wait) as stream:
        await anext(stream)
        with pytest.raises(RuntimeError, match="async for"):
            next(stream)


def test_a_sync_reader_may_change_threads():
    stream, events = runtree.stream_events(Producer(100_000, 20).generator), []
    for _ in range(22):
        thread = threading.Thread(target=lambda: events.append(next(stream)))
        thread.start()
        thread.join()
    assert [event["seq"] for event in events] == list(range(22))


async def test_an_eager_task_factory_changes_nothing():
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    try:
        events = await read(runtree.stream_events(Producer(100_000, 500).async_generator))
    finally:
        asyncio.get_running_loop().set_task_factory(None)
    assert len(chunks(events)) == 500


@pytest.mark.parametrize("awaits", [False, True])
async def test_the_end_of_a_burst_arrives_while_its_producer_is_silent(awaits):
    async def burst():
        for number in range(3000):
            if awaits:
                await asyncio.sleep(0)
            yield number
        await asyncio.Event().wait()

    async with runtree.stream_events(burst) as stream, asyncio.timeout(30):
        events = [await anext(stream) for _ in range(3001)]
    assert [event["data"]["chunk"] for event in events[1:]] == list(range(3000))
